package history

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
)

// View is the tables as they were at one time.
type View struct {
	reader *Reader
	at     time.Time
}

// At returns the tables as of a time. Each read judges whether that time is still kept.
func (r *Reader) At(at time.Time) View { return View{r, at} }

// Table resolves a name to its present definition. A table's key never changes.
func (v View) Table(ctx context.Context, name string) (*schema.Table, error) {
	return v.reader.router.Table(ctx, name)
}

// Get returns an item, or nil if there was none.
func (v View) Get(ctx context.Context, get op.Get) (item.Item, error) {
	page, err := v.Read(ctx, op.Read{Table: get.Table, Span: schema.Span{Start: get.Key, End: get.Key.Next()}})
	if err != nil || len(page.Items) == 0 {
		return nil, err
	}
	return page.Items[0], nil
}

// Read returns a page of a table, never of an index.
func (v View) Read(ctx context.Context, read op.Read) (op.Page, error) {
	r := v.reader
	table, err := r.catalog.Resolve(ctx, read.Table)
	if err != nil {
		return op.Page{}, err
	}
	if err := checkKept(r.catalog.Get(), table, read.Span, v.at); err != nil {
		return op.Page{}, err
	}
	done, err := r.takeTurn(ctx)
	if err != nil {
		return op.Page{}, err
	}
	defer done()
	if !r.undos.knows(v.at) {
		if err := r.settle(ctx, v.at); err != nil {
			return op.Page{}, err
		}
	}
	u, err := r.undos.acquire(table.ID, v.at, read.Span)
	if err != nil {
		return op.Page{}, err
	}
	defer r.undos.release(u)
	return r.fill(ctx, u, table, read)
}

// fill makes a page of the past from as many pages of the present as it takes.
func (r *Reader) fill(ctx context.Context, u *undo, table *schema.Table, read op.Read) (op.Page, error) {
	pager := op.NewPager(table, &read)
	present := op.Read{Table: read.Table, Span: read.Span, Reverse: read.Reverse, Limit: read.Limit, Consistent: true}
	for {
		page, err := r.router.Read(ctx, present)
		if err != nil {
			return op.Page{}, err
		}
		covered := present.Span
		if page.LastKey.Exists() {
			last := table.ItemKey(page.LastKey)
			if present.Span = present.Span.After(last, read.Reverse); read.Reverse {
				covered.Start = last
			} else {
				covered.End = last.Next()
			}
		}
		if err := r.extend(ctx, u, table, covered); err != nil {
			return op.Page{}, err
		}
		m := merger{table: table, present: page.Items, reverse: read.Reverse, pager: &pager}
		if err := m.run(u, covered); err != nil || pager.LastKey.Exists() || !page.LastKey.Exists() {
			return pager.Page, err
		}
		// Many of the rows may be younger than the time.
		present.Limit = min(4*present.Limit, op.MaxPageBytes)
	}
}

// merger feeds a pager the rows of the present, with those of an undo in their place.
type merger struct {
	table   *schema.Table
	present []item.Item
	reverse bool
	pager   *op.Pager
}

func (m *merger) run(u *undo, span schema.Span) error {
	err := u.db.Walk(u.space, span, m.reverse, func(key schema.Key, row []byte) error {
		if err := m.addPresentUpTo(key); err != nil {
			return err
		}
		return m.add(undoneItem(row))
	})
	if err != nil || m.pager.LastKey.Exists() {
		return err
	}
	if err := m.addPresentUpTo(nil); !errors.Is(err, store.Stop) {
		return err
	}
	return nil
}

// addPresentUpTo adds the rows that come before a key, or all if it is nil, and skips the one at it.
func (m *merger) addPresentUpTo(key schema.Key) error {
	for ; len(m.present) > 0; m.present = m.present[1:] {
		if key != nil {
			order := bytes.Compare(m.table.ItemKey(m.present[0]), key)
			if order == 0 {
				continue
			}
			if (order > 0) != m.reverse {
				return nil
			}
		}
		if err := m.add(m.present[0]); err != nil {
			return err
		}
	}
	return nil
}

func (m *merger) add(it item.Item) error {
	if it.Exists() && !m.pager.Add(it, nil) {
		return store.Stop
	}
	return nil
}
