package streams

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/partition"
)

const (
	// relayBytes bounds the frames that a relay holds, over all partitions.
	relayBytes = 16 << 20
	// lookEvery is how soon a relay notices that another has come or gone.
	lookEvery = 200 * time.Millisecond
)

// RelayConfig is what a Relay needs.
type RelayConfig struct {
	Store *Store
	// Mine reports whether this process should do a job, which is a partition's number or zero for
	// the upkeep of streams. It is never trusted for safety.
	Mine func(job uint32) bool
	// Nudge has every partition append a frame.
	Nudge  func(context.Context) error
	ARN    func(*catalog.Stream) string
	Logger *slog.Logger
}

// Relay copies changes from the log to the streams. It keeps nothing on its own disk.
type Relay struct {
	RelayConfig
	memory  *semaphore.Weighted
	records atomic.Uint64
}

// NewRelay returns a relay. Run must follow.
func NewRelay(config RelayConfig) *Relay {
	return &Relay{RelayConfig: config, memory: semaphore.NewWeighted(relayBytes)}
}

// Records counts those that this relay has stored.
func (r *Relay) Records() uint64 { return r.records.Load() }

// Run relays this process's share of the feeds until the context ends.
func (r *Relay) Run(ctx context.Context) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { r.upkeep(ctx) })
	tasks.Go(func() {
		if _, err := r.Store.catalog.Await(ctx, func(s *catalog.State) bool { return len(s.Streams) > 0 }); err == nil {
			r.Store.changes.CreateWitness(ctx, r.Logger)
		}
	})

	type task struct {
		begun uint64
		stop  context.CancelFunc
	}
	running := map[catalog.PartitionID]task{}
	for ctx.Err() == nil {
		state, changed := r.Store.catalog.Watch()
		wanted := func(id catalog.PartitionID) bool {
			return state.Feeds[id] != nil && state.Feeds[id].Closed == 0 && r.Mine(uint32(id))
		}
		for id, t := range running {
			if !wanted(id) || state.Feeds[id].Begun != t.begun {
				t.stop()
				delete(running, id)
			}
		}
		for id, feed := range state.Feeds {
			if _, started := running[id]; !started && wanted(id) {
				feeding, stop := context.WithCancel(ctx)
				running[id] = task{feed.Begun, stop}
				tasks.Go(func() {
					_ = watch.Retry(feeding, r.Logger.With("partition", id), "relay the partition", func() error { // it fails only with its context
						return r.relayFeed(feeding, id, feed.Begun)
					})
				})
			}
		}
		await(ctx, changed, lookEvery, len(state.Feeds) > 0)
	}
	return ctx.Err()
}

// await returns when the catalog has changed, the context has ended or, if timed, the limit has passed.
func await(ctx context.Context, changed <-chan struct{}, limit time.Duration, timed bool) {
	var timeout <-chan time.Time
	if timed {
		timeout = time.After(limit)
	}
	select {
	case <-changed:
	case <-timeout:
	case <-ctx.Done():
	}
}

// Hold is a partition.Hold: it keeps the frames that have not been relayed.
func (s *Store) Hold(_ context.Context, _ *catalog.State, id catalog.PartitionID) (partition.Needed, error) {
	// The caller's state may be older than its frames, and so miss a stream that holds them.
	state := s.catalog.Get()
	switch feed, p := state.Feeds[id], state.Partitions[id]; {
	case feed != nil && feed.Closed == 0:
		return partition.Needed{Seq: feed.At.Seq + 1}, nil
	case feed == nil && p != nil && state.AwaitsFeed(p):
		return partition.Needed{Seq: 1}, nil
	}
	return partition.Needed{}, nil
}
