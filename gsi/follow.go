package gsi

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

// follow is the shared tail. It ends with the context, or when it has fallen behind a trim.
func (x *Indexer) follow(ctx context.Context) error {
	tables := byTable(slices.Collect(maps.Values(x.live.Get())))
	return watch.Retry(ctx, x.Logger, "follow the log", func() error {
		err := x.clearFault(ctx)
		if err == nil {
			err = x.applyFrames(ctx, tables)
		}
		if errors.Is(err, log.ErrDamaged) {
			x.fault.Set(err)
			x.progress.wake()
		} else if errors.Is(err, log.ErrTrimmed) {
			return backoff.Permanent(err)
		}
		return err
	})
}

var errGoesOn = errors.New("the log has another frame")

// clearFault fails unless each log goes on from its cursor, or rightly ends there. A damaged one has
// stopped its cursor just before the damage.
func (x *Indexer) clearFault(ctx context.Context) error {
	if x.fault.Get() == nil {
		return nil
	}
	cursors := x.progress.cursors()
	for _, id := range slices.Sorted(maps.Keys(cursors)) {
		if cursors[id].Mark == log.Final {
			continue
		}
		tail := x.Catalog.Logs.Open(id.LogName()).Tail(cursors[id])
		err := tail.CatchUp(ctx, func(log.Frame) error { return errGoesOn })
		tail.Close()
		if err != nil && !errors.Is(err, errGoesOn) {
			return x.Catalog.ExplainGap(ctx, id, cursors[id], err)
		}
	}
	x.fault.Set(nil)
	return nil
}

func (x *Indexer) applyFrames(ctx context.Context, tables tableIndexes) error {
	ends, err := x.endsIfStale(ctx)
	if err != nil {
		return err
	}
	refresh := func() {
		if x.stale.Load() && x.progress.covers(nil, ends) {
			x.stale.Store(false)
		}
	}
	refresh()
	return x.Catalog.Follow(ctx, x.progress.cursors(), func(id catalog.PartitionID, frame log.Frame) error {
		if x.Lag > 0 && len(frame.Body) > 0 && !watch.Sleep(ctx, time.Until(frame.Committed().Add(x.Lag))) {
			return ctx.Err()
		}
		defer refresh()
		return x.applyFrame(tables, id, frame)
	})
}

// endsIfStale returns the positions that a restarted indexer has to reach before it answers.
func (x *Indexer) endsIfStale(ctx context.Context) (ends catalog.Cursors, err error) {
	if !x.stale.Load() {
		return nil, nil
	}
	ends = catalog.Cursors{}
	for _, p := range x.Catalog.Get().Active() {
		ends[p.ID], err = x.Catalog.Logs.Open(p.ID.LogName()).Last(ctx)
		if err != nil && !log.Unreadable(err) { // damage is left for the tail to find and name
			return nil, err
		}
	}
	return ends, nil
}

func (x *Indexer) applyFrame(tables tableIndexes, id catalog.PartitionID, frame log.Frame) error {
	batch := x.DB.NewBatch()
	tables.apply(batch, id, frame)
	batch.SetNote(cursorNote(id), frame.Head.Append(make([]byte, 0, log.HeadSize)))
	if err := batch.Commit(); err != nil {
		return err
	}
	x.progress.advance(id, frame.Head)
	return nil
}

// progress is the shared tail's cursors, as far as their batches are committed.
type progress struct {
	mu    sync.Mutex
	at    catalog.Cursors
	moved *watch.Value[struct{}]
}

func newProgress(at catalog.Cursors) *progress {
	return &progress{at: at, moved: watch.NewValue(struct{}{})}
}

func (p *progress) cursors() catalog.Cursors {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.at)
}

func (p *progress) advance(id catalog.PartitionID, head log.Head) {
	p.mu.Lock()
	p.at[id] = head
	p.mu.Unlock()
	p.wake()
}

// wake has waiting reads look again.
func (p *progress) wake() { p.moved.Set(struct{}{}) }

func (p *progress) reset(at catalog.Cursors) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.at = maps.Clone(at)
}

// covers reports whether a generation that has also seen some positions reflects all of the wanted ones.
func (p *progress) covers(seen, positions catalog.Cursors) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, wanted := range positions {
		if !p.at.Reached(id, wanted.Seq) && !seen.Reached(id, wanted.Seq) {
			return false
		}
	}
	return true
}
