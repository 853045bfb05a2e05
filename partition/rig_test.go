package partition_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/peer"
	"github.com/millrace-db/millrace/internal/placement"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/log/logtest"
	"github.com/millrace-db/millrace/partition"
)

const patience = time.Minute

// rig is a writer on a real log and a store whose unsynced data can be lost.
type rig struct {
	*cluster.Router
	t       *testing.T
	config  catalog.Config
	catalog *catalog.Catalog
	host    *partition.Host
	table   *schema.Table
	service catalog.ServiceID
	disk    *vfs.MemFS
	stop    func()
}

// newRig starts a database with one table, keyed on the string "k", whose partitions all belong to service "a".
func newRig(t *testing.T, partitions int, exclusive bool) *rig {
	config := catalog.Config{Logs: logtest.New(t), Partitions: partitions, Exclusive: exclusive, Logger: slog.New(slog.DiscardHandler)}
	r := &rig{t: t, config: config, service: "a", disk: vfs.NewCrashableMem()}
	r.start(true)
	require.NoError(t, r.catalog.OpenRoots(t.Context()))
	r.assign("a")
	var err error
	r.table, err = r.Create(t.Context(), &schema.Table{Name: "t", Key: schema.KeySchema{Hash: []schema.KeyAttribute{{Name: "k", Type: item.String}}}})
	require.NoError(t, err)
	return r
}

// rival starts another writer on the same log.
func (r *rig) rival(service catalog.ServiceID) *rig {
	other := &rig{t: r.t, config: r.config, table: r.table, service: service, disk: vfs.NewCrashableMem()}
	other.start(true)
	return other
}

func (r *rig) start(followCatalog bool) {
	t, logger := r.t, r.config.Logger
	var err error
	r.catalog, err = catalog.Open(t.Context(), r.config)
	require.NoError(t, err)
	db, err := store.Open(store.Config{Dir: "tables", FS: r.disk, MemTable: 64 << 10, Logger: logger})
	require.NoError(t, err)
	mux := peer.NewMux()
	r.Router = cluster.NewRouter(r.catalog, cluster.NewMembers(placement.Member{ID: r.service, Role: placement.Writer}, mux, "", nil), logger)
	r.host = partition.NewHost(partition.Config{
		Service: r.service, Catalog: r.catalog, DB: db, QueueBytes: 1 << 20, RecentBytes: 16 << 10, Recovery: r.Router, Logger: logger,
		Retention: partition.Retention{History: time.Hour, HistoryBytes: 1 << 30},
	})
	cluster.Serve(mux, r.catalog, r.host, nil)

	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	cat, host := r.catalog, r.host
	if followCatalog {
		running.Go(func() { assert.ErrorIs(t, cat.Run(ctx), context.Canceled) })
	}
	running.Go(func() { assert.ErrorIs(t, host.Run(ctx), context.Canceled) })
	r.stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		host.Close()
		assert.NoError(t, db.Close())
	})
	t.Cleanup(r.stop)
}

// crash restarts the writer on what a power cut would have left of its store.
func (r *rig) crash(random *rand.Rand) {
	left := r.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: random.IntN(100), RNG: random})
	r.stop()
	r.disk = left
	r.start(true)
}

func (r *rig) amend(change func(*catalog.State)) {
	require.NoError(r.t, r.catalog.Amend(r.t.Context(), change))
}

func (r *rig) assign(owner catalog.ServiceID) {
	r.amend(func(draft *catalog.State) {
		for _, p := range draft.Active() {
			draft.EditPartition(p.ID).Owner = owner
		}
	})
}

// plan orders a split or a merge into the given spans, and waits for it.
func (r *rig) plan(parents []catalog.PartitionID, spans ...schema.Span) {
	r.amend(func(draft *catalog.State) {
		for _, span := range spans {
			draft.Plan(span, parents...)
		}
	})
	child := r.catalog.Get().NextPartition - 1
	_, done := r.catalog.AwaitFor(r.t.Context(), patience, func(s *catalog.State) bool { return s.Partitions[child].Phase == catalog.Active })
	require.True(r.t, done)
}

func (r *rig) putOf(name, value string) op.Write {
	it := item.New(item.Attribute{Name: "k", Value: item.NewString(name)}, item.Attribute{Name: "v", Value: item.NewString(value)})
	return op.Write{Table: r.table.Ref(), Key: r.table.ItemKey(it), Action: op.Put, Item: it}
}

func (r *rig) getOf(name string) op.Get {
	return op.Get{Table: r.table.Ref(), Key: r.putOf(name, "").Key, Consistent: true}
}

func (r *rig) put(name, value string) {
	_, err := r.Write(r.t.Context(), r.putOf(name, value))
	require.NoError(r.t, err)
}

// contents reads the whole table consistently.
func (r *rig) contents() map[string]string {
	page, err := r.Read(r.t.Context(), op.Read{Table: r.table.Ref(), Span: schema.Everything(), Consistent: true, MaxBytes: 1 << 30})
	require.NoError(r.t, err)
	contents := map[string]string{}
	for _, it := range page.Items {
		contents[string(it.Get("k").Bytes())] = string(it.Get("v").Bytes())
	}
	require.Len(r.t, page.Items, len(contents))
	return contents
}

// nameIn returns the name of an item in a partition.
func (r *rig) nameIn(id catalog.PartitionID) string {
	for i := 0; ; i++ {
		if name := fmt.Sprint(i); r.catalog.Get().Locate(r.getOf(name).Key).ID == id {
			return name
		}
	}
}

// logged returns the changes to the table in all logs.
func (r *rig) logged() (changes []log.Change) {
	for _, p := range r.catalog.Get().Partitions {
		tail := r.config.Logs.Open(p.ID.LogName()).Tail(p.Origin)
		require.NoError(r.t, tail.CatchUp(r.t.Context(), func(frame log.Frame) error {
			for change := range log.Changes(frame.Body) {
				if change.Space == r.table.ID {
					changes = append(changes, change)
				}
			}
			return nil
		}))
		tail.Close()
	}
	return changes
}

// settle waits until the writer owns all its partitions.
func (r *rig) settle() {
	_, err := r.Sync(r.t.Context(), 0)
	require.NoError(r.t, err)
}
