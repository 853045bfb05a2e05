package cluster

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// Rows are counted by reading them, which costs writes nothing. What fits in quickPages is counted
// when asked. Anything larger is counted in the background, for at most a hundredth of the time.
const (
	quickPages  = 4
	restFactor  = 100
	leastRest   = 10 * time.Second
	countWithin = 2 * time.Second
)

type statsCache struct {
	mu     sync.Mutex
	counts map[schema.ID]*count
}

// count is the latest count of a large table or index.
type count struct {
	stats    op.Stats
	counting chan struct{} // closed when the count under way, or the last, has ended
	freshTo  time.Time     // zero while one is under way
}

// Stats counts the rows of a table or index.
func (r *Router) Stats(ctx context.Context, table *schema.Table, x *schema.Index) (op.Stats, error) {
	read := op.Read{Table: table.Ref(), Span: schema.Everything(), CountOnly: true}
	if x != nil {
		if x.Backfilling {
			return op.Stats{}, nil
		}
		read.Index = x.ID
	}
	id := cmp.Or(read.Index, table.ID)
	r.stats.mu.Lock()
	large := r.stats.counts[id] != nil
	r.stats.mu.Unlock()

	// A definition can be described while its rows cannot be read, so failing to count is no error.
	ctx, cancel := context.WithTimeout(ctx, countWithin)
	defer cancel()
	var stats op.Stats
	if !large {
		var whole bool
		if stats, whole = r.countRows(ctx, table, x, read, quickPages); whole || ctx.Err() != nil {
			return stats, nil
		}
	}
	counting, first := r.recount(id, stats, func(ctx context.Context) (op.Stats, bool) { return r.countRows(ctx, table, x, read, -1) })
	if first {
		select {
		case <-counting:
		case <-ctx.Done():
		}
	}
	r.stats.mu.Lock()
	defer r.stats.mu.Unlock()
	if latest := r.stats.counts[id]; latest != nil {
		stats = latest.stats
	}
	return stats, nil
}

// recount starts a count in the background unless the last is fresh, and reports whether it is the first.
func (r *Router) recount(id schema.ID, atLeast op.Stats, run func(context.Context) (op.Stats, bool)) (ended <-chan struct{}, first bool) {
	r.stats.mu.Lock()
	defer r.stats.mu.Unlock()
	c := r.stats.counts[id]
	if first = c == nil; first {
		c = &count{stats: atLeast}
		r.stats.counts[id] = c
	} else if c.freshTo.IsZero() || time.Now().Before(c.freshTo) {
		return c.counting, false
	}
	c.counting, c.freshTo = make(chan struct{}), time.Time{}
	r.background.Go(func() {
		began := time.Now()
		stats, whole := run(r.life)
		r.stats.mu.Lock()
		defer r.stats.mu.Unlock()
		if c.freshTo = time.Now().Add(max(leastRest, restFactor*time.Since(began))); whole {
			c.stats = stats
		}
		if !whole || stats.Bytes < quickPages*op.MaxPageBytes {
			delete(r.stats.counts, id)
		}
		close(c.counting)
	})
	return c.counting, first
}

// countRows reads up to the given number of pages, or all if that is negative.
func (r *Router) countRows(ctx context.Context, table *schema.Table, x *schema.Index, read op.Read, pages int) (stats op.Stats, whole bool) {
	for ; pages != 0 && ctx.Err() == nil; pages-- {
		page, err := r.Read(ctx, read)
		stats.Items, stats.Bytes = stats.Items+int64(page.Scanned), stats.Bytes+int64(page.Bytes)
		if err != nil || !page.LastKey.Exists() {
			return stats, err == nil
		}
		read.Span = read.Span.After(table.RowKey(x, page.LastKey), false)
	}
	return stats, false
}
