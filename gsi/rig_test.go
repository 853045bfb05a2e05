package gsi_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/gsi"
	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/log/logtest"
)

const patience = 30 * time.Second

var silent = slog.New(slog.DiscardHandler)

// rig is an indexer on a real log and store. It plays the partitions' owners, with one table in a map.
type rig struct {
	*testing.T
	catalog *catalog.Catalog
	db      *store.DB
	indexer *gsi.Indexer
	stop    func()
	pins    *watch.Value[int]
	// dumping, if set, runs between the moment of a dump and its rows.
	dumping func(catalog.PartitionID)

	mu     sync.Mutex
	random *rand.Rand
	rows   map[string]item.Item // by key
	heads  catalog.Cursors
	dumped []catalog.PartitionID
}

func newRig(t *testing.T, partitions int) *rig {
	t.Parallel()
	r := &rig{T: t, pins: watch.NewValue(0), random: rand.New(rand.NewPCG(1, 2)), rows: map[string]item.Item{}, heads: catalog.Cursors{}}
	var err error
	r.catalog, err = catalog.Open(t.Context(), catalog.Config{Logs: logtest.New(t), Partitions: partitions, Exclusive: true, Logger: silent})
	require.NoError(t, err)
	r.run(r.catalog.Run)
	require.NoError(t, r.catalog.OpenRoots(t.Context()))
	r.change(func(draft *catalog.State) { draft.PutTable(&schema.Table{Name: "t", Key: keyedOn("k")}) })
	r.db, err = store.Open(store.Config{Dir: "indexes", FS: vfs.NewMem(), MemTable: 1 << 20, Logger: silent})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.db.Close()) })
	return r
}

func keyedOn(name string) schema.KeySchema {
	return schema.KeySchema{Hash: []schema.KeyAttribute{{Name: name, Type: item.Number}}}
}

func (r *rig) run(actor func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.ErrorIs(r, actor(ctx), context.Canceled) })
	stop = func() {
		cancel()
		running.Wait()
	}
	r.Cleanup(stop)
	return stop
}

func (r *rig) start() {
	var err error
	r.indexer, err = gsi.New(gsi.Config{Service: "x", Catalog: r.catalog, DB: r.db, Source: r, Logger: silent})
	require.NoError(r, err)
	r.stop = r.run(r.indexer.Run)
}

func (r *rig) change(edit func(*catalog.State)) {
	assert.NoError(r, r.catalog.Amend(r.Context(), edit))
}

func (r *rig) table() *schema.Table { return r.catalog.Get().Table("t") }

// addIndex indexes the attribute of that name.
func (r *rig) addIndex(name string) {
	r.change(func(draft *catalog.State) {
		table := r.table().Clone()
		table.Indexes = append(table.Indexes, schema.Index{Name: name, Kind: schema.Global, Key: keyedOn(name), Projection: schema.ProjectAll})
		draft.PutTable(table)
		for id := range draft.IndexRanges {
			draft.EditRange(id).Holders = []catalog.ServiceID{"x"}
		}
	})
}

// head needs the lock.
func (r *rig) head(id catalog.PartitionID) log.Head {
	if head, begun := r.heads[id]; begun {
		return head
	}
	return r.catalog.Get().Partitions[id].Origin
}

// append needs the lock.
func (r *rig) append(id catalog.PartitionID, frame log.Frame) {
	frame.Catalog = r.catalog.Get().Version
	head, err := r.catalog.Logs.Open(id.LogName()).Append(r.Context(), r.head(id), frame)
	assert.NoError(r, err)
	r.heads[id] = head
}

// write puts or deletes n of a few items, whose attributes "a" and "b" change each time.
func (r *rig) write(n int) {
	for range n {
		r.mu.Lock()
		number := func(name string) item.Attribute {
			return item.Attribute{Name: name, Value: item.NewInt(r.random.Int64N(40))}
		}
		it, table := item.New(number("a"), number("b"), number("k")), r.table()
		change := log.Change{Space: table.ID, Key: table.ItemKey(it), New: it}
		if change.Old = r.rows[string(change.Key)]; change.Old.Exists() && r.random.IntN(3) == 0 {
			change.New = nil
		}
		r.rows[string(change.Key)] = change.New
		r.append(r.catalog.Get().Locate(change.Key).ID, log.Frame{Body: change.Append(nil)})
		r.mu.Unlock()
	}
}

// reshape replaces partitions by children with the given spans.
func (r *rig) reshape(parents []catalog.PartitionID, spans ...schema.Span) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.change(func(draft *catalog.State) {
		for _, span := range spans {
			draft.Plan(span, parents...)
		}
	})
	for _, child := range r.catalog.Get().Partitions[parents[0]].Children {
		assert.NoError(r, r.catalog.Logs.Open(child.LogName()).Create(r.Context()))
	}
	for _, id := range parents {
		r.append(id, log.Frame{Mark: log.Final})
		r.change(func(draft *catalog.State) { draft.Close(id, r.heads[id]) })
	}
}

// trim empties the logs, unless they are pinned.
func (r *rig) trim() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pins.Get() > 0 {
		return
	}
	for id, head := range r.heads {
		r.change(func(draft *catalog.State) { draft.EditPartition(id).Trimmed = head })
		assert.NoError(r, r.catalog.Logs.Open(id.LogName()).Trim(r.Context(), head))
	}
}

func (r *rig) KeepLog(ctx context.Context) {
	count := func(by int) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.pins.Set(r.pins.Get() + by)
	}
	count(1)
	<-ctx.Done()
	count(-1)
}

func (r *rig) Dump(_ context.Context, id catalog.PartitionID, table schema.Ref, visit func([]byte) error) (log.Head, error) {
	r.mu.Lock()
	p, at := r.catalog.Get().Partitions[id], r.head(id)
	if p.Phase != catalog.Active {
		r.mu.Unlock()
		return log.Head{}, fmt.Errorf("partition %d has been split or merged", id)
	}
	var changes []byte
	for key, it := range r.rows {
		if it.Exists() && p.Span.Contains(schema.Key(key)) {
			changes = log.Change{Space: table.ID, Key: schema.Key(key), New: it}.Append(changes)
		}
	}
	r.dumped = append(r.dumped, id)
	r.mu.Unlock()
	if r.dumping != nil {
		r.dumping(id)
	}
	return at, visit(changes)
}

// requireMatch reads each index strongly, and requires exactly the table's items. No one may be writing.
func (r *rig) requireMatch() {
	r.Helper()
	require.Eventually(r, func() bool { // a test may write while it is dumped
		return len(r.indexer.Status().Live) == len(r.catalog.Get().IndexRanges)
	}, patience, time.Millisecond)
	r.mu.Lock()
	var want []item.Item
	for _, it := range r.rows {
		if it.Exists() {
			want = append(want, it)
		}
	}
	after := catalog.Cursors{}
	for _, p := range r.catalog.Get().Active() {
		after[p.ID] = r.head(p.ID)
	}
	r.mu.Unlock()
	require.NotEmpty(r, want)
	for _, held := range r.catalog.Get().IndexRanges {
		request := gsi.ReadRequest{Range: held.ID, After: after, Read: op.Read{Table: r.table().Ref(), Index: held.Index, Span: schema.Everything()}}
		var page op.Page
		var err error
		require.Eventually(r, func() bool {
			page, err = r.indexer.Read(r.Context(), request)
			return !op.Is(err, op.Moved)
		}, patience, time.Millisecond)
		require.NoError(r, err)
		require.ElementsMatch(r, want, page.Items)
	}
}

func (r *rig) dumps() []catalog.PartitionID {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.dumped)
}
