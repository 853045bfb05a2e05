package cluster

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace-db/millrace/gsi"
	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/partition"
)

// Read returns one page of a Query or Scan.
func (r *Router) Read(ctx context.Context, read op.Read) (op.Page, error) {
	table, err := r.catalog.Resolve(ctx, read.Table)
	if err != nil {
		return op.Page{}, err
	}
	switch index := table.IndexByID(read.Index); {
	case index == nil && read.Index != 0:
		return op.Page{}, catalog.ErrNoTable
	case index == nil || index.Kind == schema.Local:
		return r.walk(ctx, read, r.readPartition)
	case index.Kind == schema.Scatter:
		return r.gather(ctx, table, index, read)
	}
	var after catalog.Cursors
	if read.Consistent {
		if after, err = r.heads.Ask(ctx); err != nil {
			return op.Page{}, err
		}
	}
	return r.walk(ctx, read, func(ctx context.Context, state *catalog.State, read op.Read) (op.Page, schema.Span, error) {
		return r.readIndexRange(ctx, state, read, after)
	})
}

// readStep reads the first partition or index range that a read reaches, and says which keys that covered.
type readStep func(context.Context, *catalog.State, op.Read) (op.Page, schema.Span, error)

// walk fills a page from one partition or index range after another.
func (r *Router) walk(ctx context.Context, read op.Read, step readStep) (page op.Page, err error) {
	for err == nil && !read.Span.Empty() && !page.LastKey.Exists() {
		err = r.hold(ctx, func(state *catalog.State) error {
			next, covered, err := step(ctx, state, read)
			if err != nil {
				return err
			}
			if page.Extend(next, &read); read.Reverse {
				read.Span.End = covered.Start
			} else {
				read.Span.Start = covered.End
			}
			return nil
		})
	}
	return page, err
}

// leads reports whether a span holds the keys that the read comes to first.
func leads(span schema.Span, read *op.Read) bool {
	if read.Reverse {
		return bytes.Compare(span.Start, read.Span.End) < 0 && bytes.Compare(read.Span.End, span.End) <= 0
	}
	return span.Contains(read.Span.Start)
}

func (r *Router) readPartition(ctx context.Context, state *catalog.State, read op.Read) (op.Page, schema.Span, error) {
	p := state.Locate(read.Span.Start)
	if p == nil || !leads(p.Span, &read) {
		i := slices.IndexFunc(state.Active(), func(p *catalog.Partition) bool { return leads(p.Span, &read) })
		if i < 0 {
			return op.Page{}, schema.Span{}, errNoService
		}
		p = state.Active()[i]
	}
	var page op.Page
	err := r.onReplica(p, read.Consistent, func(service catalog.ServiceID, fresh partition.Freshness) (err error) {
		page, err = r.call(ctx, service, readMethod, partition.ReadRequest{Freshness: fresh, Read: read})
		return err
	})
	return page, p.Span, err
}

func (r *Router) readIndexRange(ctx context.Context, state *catalog.State, read op.Read, after catalog.Cursors) (page op.Page, _ schema.Span, err error) {
	ranges := state.RangesOf(read.Index)
	if len(ranges) == 0 {
		return page, schema.Span{}, catalog.ErrNoTable
	}
	err = errNoService
	for _, candidate := range ranges {
		if !leads(candidate.Span, &read) {
			continue
		}
		if err = firstAnswer(r.nearestFirst(candidate.Holders), func(service catalog.ServiceID) (err error) {
			page, err = r.call(ctx, service, indexMethod, gsi.ReadRequest{Range: candidate.ID, Read: read, After: after})
			return err
		}); !op.Is(err, op.Moved) {
			return page, candidate.Span, err
		}
	}
	return page, schema.Span{}, err
}

// nearestFirst orders services: this one, the living, then the rest. Among the living each service
// has its own constant favourite, which spreads the load and keeps its reads from going back in time.
func (r *Router) nearestFirst(services []catalog.ServiceID) []catalog.ServiceID {
	if len(services) < 2 {
		return services
	}
	self := r.members.self.ID
	rank := func(id catalog.ServiceID) uint64 {
		switch {
		case id == self:
			return 0
		case !r.members.IsAlive(id):
			return math.MaxUint64
		}
		return xxhash.Sum64String(string(self + id))
	}
	return slices.SortedFunc(slices.Values(services), func(a, b catalog.ServiceID) int { return cmp.Compare(rank(a), rank(b)) })
}

// gather reads a scatter index. Each owner, or a replica for one that is down, sends one page of raw
// entries for all its partitions. The page that is merged from them fills up before it passes the end of any.
func (r *Router) gather(ctx context.Context, table *schema.Table, index *schema.Index, read op.Read) (op.Page, error) {
	raw := read
	raw.Filter, raw.Projection, raw.CountOnly = nil, nil, false
	var pages []op.Page
	if err := r.hold(ctx, func(state *catalog.State) error {
		if !state.Tiled() {
			return errNoService
		}
		shares := map[catalog.ServiceID][]partition.Freshness{}
		for _, p := range state.Active() {
			service, fresh := p.Owner, partition.Freshness{Partition: p.ID, Consistent: true}
			if holders := r.holdersOf(p); !r.members.IsAlive(service) && len(holders) > 0 {
				service, fresh.Consistent = holders[0], false
			}
			shares[service] = append(shares[service], fresh)
		}
		services := slices.Collect(maps.Keys(shares))
		pages = make([]op.Page, len(services))
		return cmp.Or(together(len(pages), func(i int) (err error) {
			share := shares[services[i]]
			pages[i], err = r.call(ctx, services[i], readMethod, partition.ReadRequest{Freshness: share[0], Also: share[1:], Read: raw})
			return repeatable(err)
		})...)
	}); err != nil {
		return op.Page{}, err
	}
	type row struct {
		key   schema.Key
		entry item.Item
	}
	var rows []row
	for _, page := range pages {
		for _, entry := range page.Items {
			rows = append(rows, row{table.RowKey(index, entry), entry})
		}
	}
	if slices.SortFunc(rows, func(a, b row) int { return bytes.Compare(a.key, b.key) }); read.Reverse {
		slices.Reverse(rows)
	}
	pager := op.NewPager(table, &read)
	for _, next := range rows {
		if !pager.Add(next.entry, nil) {
			break
		}
	}
	return pager.Page, nil
}
