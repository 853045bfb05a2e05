// Package partition keeps base tables: it replays partitions' logs into Pebble, and for those that
// this service owns it decides writes and appends them.
//
// Invariants:
//  1. A write is acknowledged only after its frame is durable in the log and applied here. Reads see
//     only what has been applied.
//  2. Each key range has one applier per process, and its position is in the same batch as its rows.
//  3. The right to write comes from the partition's own log: an owner is whoever's append succeeds.
//     The catalog only says who should try.
//  4. A reply that appends nothing needs the lease, checked after the read that it reports.
//  5. Local indexes and the expiry index change in the same batch as their item.
//  6. A replica that is incomplete, or whose log is damaged, answers nothing and keeps its rows.
package partition

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

// flushEvery bounds what a quiet store replays after a crash.
const flushEvery = time.Minute

// Config is what a Host needs.
type Config struct {
	Service catalog.ServiceID
	Catalog *catalog.Catalog
	DB      *store.DB
	// FollowAll keeps a replica of every partition, as a reader does, not only of those assigned.
	FollowAll bool
	// QueueBytes bounds the changes that wait for each partition's next frame.
	QueueBytes int
	// RecentBytes bounds the items that owners keep at hand.
	RecentBytes int
	Retention   Retention
	Recovery    Recovery
	// Room, if set, returns why no more items may be written, or nil.
	Room func() error
	// Pace, if set, returns how long an owner rests after a frame of so many bytes.
	Pace   func(bytes int) time.Duration
	Logger *slog.Logger
}

// Host is the partitions that one process holds, all in one store.
type Host struct {
	Config
	replicas *watch.Value[map[catalog.PartitionID]*replica]
	recent   recentItems
	dumps    dumps
	bulky    chan struct{} // holds a token for each large read in progress
	expiry   expiryMarks

	applying sync.RWMutex // held shared around each batch, from reading the catalog to the commit
	cutting  sync.Mutex   // serializes changes to the boundaries of pieces
}

// NewHost returns a Host that holds nothing until it runs.
func NewHost(config Config) *Host {
	return &Host{
		Config:   config,
		replicas: watch.NewValue(map[catalog.PartitionID]*replica{}),
		recent:   recentItems{items: map[rowID]recentItem{}, room: config.RecentBytes},
		bulky:    make(chan struct{}, runtime.GOMAXPROCS(0)),
	}
}

// Run keeps the replicas that the catalog asks for. When the context ends it releases those it owns.
func (h *Host) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return h.obeyCatalog(ctx) })
	group.Go(func() error { return h.dropSpaces(ctx) })
	group.Go(func() error { return h.expire(ctx) })
	group.Go(func() error {
		for watch.Sleep(ctx, flushEvery) {
			if err := h.DB.Flush(); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

func (h *Host) obeyCatalog(ctx context.Context) error {
	defer h.hold(ctx, nil)
	// Rows also become unwanted when a replica claims only part of an ancestor's.
	untidy := time.After(0)
	for {
		state, changed := h.Catalog.Watch()
		if h.hold(ctx, h.wanted(state)) {
			untidy = time.After(0)
		}
		select {
		case <-changed:
		case <-untidy:
			if err := h.eraseUnwanted(); err != nil {
				return err
			}
			untidy = time.After(time.Minute)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (h *Host) wanted(state *catalog.State) map[catalog.PartitionID]*catalog.Partition {
	wanted := map[catalog.PartitionID]*catalog.Partition{}
	for id, p := range state.Partitions {
		if (h.FollowAll || p.HeldBy(h.Service)) && (p.Phase == catalog.Active || state.AwaitsMerge(p)) {
			wanted[id] = p
		}
	}
	return wanted
}

// hold stops the replicas that are not wanted, and only then starts those that may inherit their rows.
// It reports whether it stopped any.
func (h *Host) hold(ctx context.Context, wanted map[catalog.PartitionID]*catalog.Partition) (stopped bool) {
	running := h.replicas.Get()
	next := maps.Clone(running)
	for id, r := range running {
		if wanted[id] == nil {
			r.stop()
			delete(next, id)
		}
	}
	for id, r := range running {
		if next[id] == nil {
			<-r.stopped
			stopped = true
		}
	}
	for id, p := range wanted {
		if next[id] == nil {
			next[id] = h.startReplica(ctx, p)
		}
	}
	h.replicas.Set(next)
	return stopped
}

// dropSpaces deletes the rows of tables and indexes that have left the catalog.
func (h *Host) dropSpaces(ctx context.Context) error {
	for {
		state := h.settledCatalog()
		spaces, err := h.DB.Spaces()
		if err != nil {
			return err
		}
		live := map[schema.ID]bool{}
		for _, table := range state.Tables {
			for _, space := range table.Spaces() {
				live[space] = true
			}
		}
		batch := h.DB.NewBatch()
		for _, space := range spaces {
			if space >= schema.FirstUserID && space < state.NextID && !live[space] {
				batch.Drop(space)
			}
		}
		if err := batch.Commit(); err != nil {
			return err
		}
		if _, err := h.Catalog.Await(ctx, func(s *catalog.State) bool { return s.Drops > state.Drops }); err != nil {
			return err
		}
	}
}

// settledCatalog returns a state such that no batch built on an older one is still to come.
func (h *Host) settledCatalog() *catalog.State {
	h.applying.Lock()
	defer h.applying.Unlock()
	return h.Catalog.Get()
}

// Ready returns why the host cannot yet answer for every partition that it should, or nil.
func (h *Host) Ready() error {
	replicas := h.replicas.Get()
	for _, id := range slices.Sorted(maps.Keys(h.wanted(h.Catalog.Get()))) {
		if r := replicas[id]; r == nil {
			return fmt.Errorf("partition %d is starting", id)
		} else if err := r.condition.Get().fault; err != nil {
			return fmt.Errorf("partition %d: %w", id, err)
		}
	}
	return nil
}

var errMoved = op.Errorf(op.Moved, "This service does not serve the partition now")

// serving returns a partition's replica and its condition, if it can be read.
func (h *Host) serving(id catalog.PartitionID) (*replica, condition, error) {
	r := h.replicas.Get()[id]
	if r == nil {
		return nil, condition{}, errMoved
	}
	now := r.condition.Get()
	if errors.Is(now.fault, log.ErrDamaged) {
		return nil, now, op.Errorf(op.Damaged, "Partition %d has stopped: %v", id, now.fault)
	} else if now.fault != nil {
		return nil, now, errMoved
	}
	return r, now, nil
}

// admitWrite refuses a write while a disk is nearly full. Checks and the ends of transactions go on.
func (h *Host) admitWrite(write *op.Write) error {
	if h.Room == nil || write.Action == op.Check {
		return nil
	}
	return h.Room()
}

// owning returns a partition's owner, if that is this host.
func (h *Host) owning(id catalog.PartitionID) (*owner, error) {
	_, now, err := h.serving(id)
	if err == nil && now.owner == nil {
		return nil, errMoved
	}
	return now.owner, err
}
