// Package cluster makes many services one database: it knows who is alive, keeps the work placed,
// sends each operation to whoever can answer it, and coordinates those that span partitions.
// Under `serve` it does the same with a membership of one.
//
// Invariants:
//  1. A request is sent again only if it changes nothing or is known not to have run.
//  2. While nobody can answer, a request is held for holdLimit and then fails as Unavailable.
//  3. An eventual read reflects the writes that this service has acknowledged, unless their
//     partition's owner is out of reach and every replica is behind.
package cluster

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/peer"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/watch"
)

// holdLimit outlasts a failover. SDKs on their own give up within a second.
const holdLimit = 8 * time.Second

// Router is the whole database, as seen from one service.
type Router struct {
	catalog *catalog.Catalog
	members *Members
	logger  *slog.Logger

	acknowledged sync.Map // by partition, an *atomic.Uint64 with the position of this service's last write
	heads        *watch.Rounds[catalog.Cursors]
	stats        statsCache

	// Work that outlives its request runs in background, until life ends.
	background sync.WaitGroup
	life       context.Context
	end        context.CancelFunc
}

// NewRouter returns a router.
func NewRouter(cat *catalog.Catalog, members *Members, logger *slog.Logger) *Router {
	r := &Router{catalog: cat, members: members, logger: logger}
	r.life, r.end = context.WithCancel(context.Background())
	r.stats.counts = map[schema.ID]*count{}
	r.heads = watch.NewRounds(func() (catalog.Cursors, error) { return r.Sync(r.life, 0) })
	return r
}

// Close ends the router's background work. It is called after the last request.
func (r *Router) Close() {
	r.end()
	r.background.Wait()
}

var errNoService = op.Errorf(op.Moved, "No service holds the data now")

// hold repeats try, on the latest catalog, for as long as it fails with op.Moved.
func (r *Router) hold(ctx context.Context, try func(*catalog.State) error) error {
	const firstPause, longestPause = time.Millisecond, 25 * time.Millisecond
	var deadline time.Time
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := try(r.catalog.Get())
		if !op.Is(err, op.Moved) {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(holdLimit)
		}
		if time.Now().After(deadline) || !watch.Sleep(ctx, pause) {
			return op.Errorf(op.Unavailable, "No service can answer now. %v", err)
		}
	}
}

// repeatable marks a lost call as one that can be sent again.
func repeatable(err error) error {
	if errors.Is(err, peer.ErrLost) {
		return errNoService
	}
	return err
}

// call runs a method on a service.
func (r *Router) call[Request, Reply any](ctx context.Context, service catalog.ServiceID, method peer.Method[Request, Reply], request Request) (reply Reply, err error) {
	target, ok := r.members.Target(service)
	if !ok {
		return reply, errNoService
	}
	return method.Call(ctx, target, request)
}

// atKey holds a request until the partition with the key takes it.
func (r *Router) atKey(ctx context.Context, key schema.Key, try func(*catalog.Partition) error) error {
	return r.hold(ctx, func(state *catalog.State) error {
		if p := state.Locate(key); p != nil {
			return try(p)
		}
		return errNoService
	})
}

// scatter divides n keys among their partitions, and runs try on each share at once. Shares that
// fail with op.Moved are divided again, since their partition may have split.
func (r *Router) scatter(ctx context.Context, n int, key func(i int) schema.Key, try func(p *catalog.Partition, share []int) error) error {
	left := make([]int, n)
	for i := range left {
		left[i] = i
	}
	var failure error
	err := r.hold(ctx, func(state *catalog.State) (moved error) {
		shares := divide(state, left, key)
		left = nil
		for i, err := range together(len(shares), func(i int) error {
			if shares[i].partition == nil {
				return errNoService
			}
			return try(shares[i].partition, shares[i].members)
		}) {
			if op.Is(err, op.Moved) {
				moved, left = err, append(left, shares[i].members...)
			} else if failure == nil {
				failure = err
			}
		}
		return moved
	})
	if failure != nil {
		return failure
	}
	return err
}

type share struct {
	partition *catalog.Partition // nil for keys that are between partitions
	members   []int
}

func divide(state *catalog.State, members []int, key func(int) schema.Key) (shares []share) {
	if active := state.Active(); len(active) == 1 && state.Tiled() {
		return []share{{active[0], members}}
	}
	for _, member := range members {
		p := state.Locate(key(member))
		i := slices.IndexFunc(shares, func(s share) bool { return s.partition == p })
		if i < 0 {
			i, shares = len(shares), append(shares, share{partition: p})
		}
		shares[i].members = append(shares[i].members, member)
	}
	return shares
}

// together runs n jobs at once, the last on this goroutine, and returns their errors.
func together(n int, job func(i int) error) []error {
	errs := make([]error, n)
	var others sync.WaitGroup
	for i := range n {
		if i < n-1 {
			others.Go(func() { errs[i] = job(i) })
		} else {
			errs[i] = job(i)
		}
	}
	others.Wait()
	return errs
}

// pick returns the elements of a share.
func pick[T any](all []T, share []int) []T {
	picked := make([]T, len(share))
	for i, member := range share {
		picked[i] = all[member]
	}
	return picked
}

// acknowledge notes a write that this service is about to report.
func (r *Router) acknowledge(id catalog.PartitionID, seq uint64) {
	if r.catalog.Exclusive {
		return
	}
	stored, ok := r.acknowledged.Load(id)
	if !ok {
		stored, _ = r.acknowledged.LoadOrStore(id, new(atomic.Uint64))
	}
	latest := stored.(*atomic.Uint64)
	for old := latest.Load(); old < seq && !latest.CompareAndSwap(old, seq); old = latest.Load() {
	}
}

func (r *Router) lastAcknowledged(id catalog.PartitionID) uint64 {
	if stored, ok := r.acknowledged.Load(id); ok {
		return stored.(*atomic.Uint64).Load()
	}
	return 0
}
