package partition

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
)

// lagPatience is how long a replica that is behind holds a read before it leaves it to the owner.
const lagPatience = 250 * time.Millisecond

// Freshness says which replicas may answer a read.
type Freshness struct {
	Partition  catalog.PartitionID
	Consistent bool   // only the owner
	After      uint64 // only one that has applied this position
}

// GetRequest reads items of one partition.
type GetRequest struct {
	Freshness
	Gets []op.Get
}

// ReadRequest reads a page of one partition.
type ReadRequest struct {
	Freshness
	Read op.Read
	// Also adds partitions to a read of a scatter index, whose entries they keep in one space.
	Also []Freshness
}

// Get returns one item, perhaps absent, for each get.
func (h *Host) Get(ctx context.Context, request GetRequest) ([]item.Item, error) {
	items := make([]item.Item, len(request.Gets))
	affects := func(held *intent) bool {
		return slices.ContainsFunc(request.Gets, func(get op.Get) bool { return held.row == rowID{get.Table.ID, string(get.Key)} })
	}
	return items, h.view(ctx, request.Freshness, affects, func(r *replica) (err error) {
		size := 0
		for i, get := range request.Gets {
			r.load.record(get.Table.ID, get.Key)
			if items[i], err = r.get(get.Table.ID, get.Key); err != nil {
				return err
			}
			before := size
			if size += len(items[i]); before < bulkyBytes && size >= bulkyBytes {
				if err := h.awaitBulkyTurn(); err != nil {
					return err
				}
				defer func() { <-h.bulky }()
			}
			// Resolved afterwards, so that a table that is being dropped does not look empty.
			if _, err := h.Catalog.Resolve(ctx, get.Table); err != nil {
				return err
			}
		}
		return nil
	})
}

// bulkyBytes is the size from which gets take turns. Nobody can account for their memory until they have been read.
const bulkyBytes = 1 << 20

func (h *Host) awaitBulkyTurn() error {
	select {
	case h.bulky <- struct{}{}:
		return nil
	case <-time.After(time.Second):
		return op.Errorf(op.Overloaded, "Too many large reads are in flight. Try again more slowly.")
	}
}

// Read returns a page of a table, a local index or this partition's part of a scatter index.
func (h *Host) Read(ctx context.Context, request ReadRequest) (page op.Page, err error) {
	read := &request.Read
	table, err := h.Catalog.Resolve(ctx, read.Table)
	if err != nil {
		return page, err
	}
	index := table.IndexByID(read.Index)
	affects := func(held *intent) bool {
		return held.row.space == table.ID && (index != nil || read.Span.Contains(schema.Key(held.row.key)))
	}
	err = h.view(ctx, request.Freshness, affects, func(r *replica) (err error) {
		if index != nil && index.Kind == schema.Scatter {
			page, err = h.readScattered(ctx, table, read, []schema.Span{r.span}, request.Also, affects)
		} else {
			read.Span = read.Span.Intersect(r.span)
			r.load.record(table.ID, read.Span.Start)
			page, err = h.DB.Page(cmp.Or(read.Index, table.ID), table, read, nil)
		}
		return err
	})
	if now := h.Catalog.Get().Tables[table.ID]; now == nil || read.Index != 0 && now.IndexByID(read.Index) == nil {
		return op.Page{}, catalog.ErrNoTable
	}
	return page, err
}

// readScattered reads the entries of the items in some spans, with a view open on each further partition.
func (h *Host) readScattered(ctx context.Context, table *schema.Table, read *op.Read, spans []schema.Span, further []Freshness,
	affects func(*intent) bool,
) (page op.Page, err error) {
	if len(further) > 0 {
		err = h.view(ctx, further[0], affects, func(r *replica) (err error) {
			page, err = h.readScattered(ctx, table, read, append(spans, r.span), further[1:], affects)
			return err
		})
		return page, err
	}
	return h.DB.Page(read.Index, table, read, func(entry item.Item) bool {
		key := table.ItemKey(entry)
		return slices.ContainsFunc(spans, func(span schema.Span) bool { return span.Contains(key) })
	})
}

// view runs read on a replica that is fresh enough, and afterwards makes sure that it still was.
// A consistent read first waits for the prepared transactions that affect it, which may have committed.
func (h *Host) view(ctx context.Context, fresh Freshness, affects func(*intent) bool, read func(*replica) error) error {
	r, now, err := h.serving(fresh.Partition)
	if err != nil {
		return err
	}
	if fresh.Consistent {
		if now.owner == nil {
			return errMoved
		}
		if err := now.owner.awaitWrites(affects); err != nil {
			return err
		}
	} else if _, ok := r.head.AwaitFor(ctx, lagPatience, func(head log.Head) bool { return head.Seq >= fresh.After }); !ok {
		return errMoved
	}
	if err := read(r); err != nil {
		return err
	}
	if fresh.Consistent {
		return now.owner.confirm()
	}
	return r.unbroken(now)
}
