// Package gsi builds global secondary indexes from the log. An indexer holds ranges of indexes, follows
// every partition, and keeps the entries that fall in its ranges, so that a Query touches one indexer.
//
// Invariants:
//  1. An indexer only reads the log. Several may hold one range, none needs a fence, and one that
//     lags never slows a writer.
//  2. A range is built empty, from each partition's rows at a position and then the log from exactly
//     there. Anything else would leave ghosts of deleted items.
//  3. All finished ranges share one tail of each partition, whose cursor is in the same batch as the
//     entries. A range skips the frames that it had seen before it joined.
package gsi

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

const (
	retryEvery = time.Second
	// flushEvery bounds what a quiet store replays after a crash.
	flushEvery = time.Minute
)

// Config is what an Indexer needs.
type Config struct {
	Service catalog.ServiceID
	Catalog *catalog.Catalog
	DB      *store.DB
	Source  Source
	// Lag holds each frame back until this long after its commit.
	Lag    time.Duration
	Logger *slog.Logger
}

// Indexer is the index ranges that one process holds, all in one store.
type Indexer struct {
	Config
	live      *watch.Value[generations]
	fault     *watch.Value[error] // set while a log is damaged
	stale     atomic.Bool         // restarted, and not yet as far as the logs were then
	progress  *progress
	backfills backfills

	// The rest belongs to Run's goroutine.
	tail     *task
	builds   map[*task][]*generation
	finished chan *task
}

// task is a goroutine that Run has started.
type task struct {
	cancel context.CancelFunc
	ended  chan struct{}
	err    error
}

// New loads what the store holds. Run must follow.
func New(config Config) (*Indexer, error) {
	x := &Indexer{
		Config:   config,
		fault:    watch.NewValue[error](nil),
		builds:   map[*task][]*generation{},
		finished: make(chan *task),
	}
	return x, x.load()
}

// Run keeps the ranges that the catalog assigns to this service.
func (x *Indexer) Run(ctx context.Context) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	retry, flush := time.NewTicker(retryEvery), time.NewTicker(flushEvery)
	defer retry.Stop()
	defer flush.Stop()

	for {
		state, changed := x.Catalog.Watch()
		if err := x.dropUnwanted(state); err != nil {
			return err
		}
		for tables := range slices.Chunk(slices.Collect(maps.Values(x.missing(state))), tablesPerBuild) {
			missing := slices.Concat(tables...)
			x.builds[x.start(ctx, &tasks, func(ctx context.Context) error { return x.build(ctx, missing) })] = missing
		}
		if x.tail == nil && len(x.live.Get()) > 0 {
			x.tail = x.start(ctx, &tasks, x.follow)
		}
		x.announce(ctx, state)

		var err error
		select {
		case <-changed:
		case <-retry.C:
		case <-flush.C:
			err = x.DB.Flush()
		case t := <-x.finished:
			err = x.conclude(t)
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

func (x *Indexer) start(ctx context.Context, tasks *sync.WaitGroup, run func(context.Context) error) *task {
	t := &task{ended: make(chan struct{})}
	ctx, t.cancel = context.WithCancel(ctx)
	tasks.Go(func() {
		defer t.cancel()
		t.err = run(ctx)
		close(t.ended)
		select {
		case x.finished <- t:
		case <-ctx.Done():
		}
	})
	return t
}

func (t *task) stop() {
	if t != nil {
		t.cancel()
		<-t.ended
	}
}

// pause stops the shared tail, so that its ranges and cursors can be changed. Run starts it again.
func (x *Indexer) pause() {
	x.tail.stop()
	x.tail = nil
}

func (x *Indexer) conclude(t *task) error {
	if built := x.builds[t]; built != nil {
		delete(x.builds, t)
		if t.err != nil {
			return t.err
		}
		return x.join(built)
	}
	if t != x.tail {
		return nil
	}
	if x.pause(); !errors.Is(t.err, log.ErrTrimmed) {
		return t.err
	}
	x.Logger.Warn("rebuilding all indexes", "cause", t.err)
	return x.drop(func(*generation) bool { return true })
}

func (x *Indexer) holds(state *catalog.State, id schema.ID) bool {
	r := state.IndexRanges[id]
	return r != nil && r.HeldBy(x.Service)
}

func (x *Indexer) dropUnwanted(state *catalog.State) error {
	unwanted := func(g *generation) bool { return !x.holds(state, g.ID) }
	for t, building := range x.builds {
		if slices.ContainsFunc(building, unwanted) {
			t.stop()
			delete(x.builds, t)
			if err := x.erase(building); err != nil {
				return err
			}
		}
	}
	return x.drop(unwanted)
}

// missing returns, by table, empty generations of the assigned ranges that are neither live nor being built.
func (x *Indexer) missing(state *catalog.State) tableIndexes {
	have := maps.Clone(x.live.Get())
	for _, building := range x.builds {
		for _, g := range building {
			have[g.ID] = g
		}
	}
	missing := tableIndexes{}
	for id, r := range state.IndexRanges {
		if have[id] == nil && r.HeldBy(x.Service) {
			missing[r.Table] = append(missing[r.Table], newGeneration(state, r))
		}
	}
	return missing
}

// announce tells the catalog of ranges that can now be queried. Run calls it again if it fails.
func (x *Indexer) announce(ctx context.Context, state *catalog.State) {
	var built []schema.ID
	for id := range x.live.Get() {
		if r := state.IndexRanges[id]; r != nil && !r.Built {
			built = append(built, id)
		}
	}
	if len(built) == 0 {
		return
	}
	if _, err := x.Catalog.Update(ctx, func(draft *catalog.State) error {
		for _, id := range built {
			draft.MarkBuilt(id)
		}
		return nil
	}); err != nil && ctx.Err() == nil {
		x.Logger.Warn("cannot record a finished backfill", "error", err)
	}
}
