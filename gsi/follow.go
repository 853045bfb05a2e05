package gsi

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

// follow is the shared tail. It ends with the context, or when it has fallen behind a trim.
func (x *Indexer) follow(ctx context.Context) error {
	tables := byTable(slices.Collect(maps.Values(x.live.Get())))
	return watch.Retry(ctx, x.Logger, "follow the log", func() error {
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
		// A damaged log fails again within seconds. One that has been repaired does not.
		healed := time.AfterFunc(5*time.Second, func() { x.fault.Set(nil) })
		err = x.Catalog.Follow(ctx, x.progress.cursors(), func(id catalog.PartitionID, frame log.Frame) error {
			if x.Lag > 0 && len(frame.Body) > 0 && !watch.Sleep(ctx, time.Until(frame.Committed().Add(x.Lag))) {
				return ctx.Err()
			}
			defer refresh()
			return x.applyFrame(tables, id, frame)
		})
		if healed.Stop(); errors.Is(err, log.ErrDamaged) {
			x.fault.Set(err)
			x.progress.wake()
		} else if errors.Is(err, log.ErrTrimmed) {
			return backoff.Permanent(err)
		}
		return err
	})
}

// endsIfStale returns the positions that a restarted indexer has to reach before it answers.
func (x *Indexer) endsIfStale(ctx context.Context) (ends catalog.Cursors, err error) {
	if !x.stale.Load() {
		return nil, nil
	}
	ends = catalog.Cursors{}
	for _, p := range x.Catalog.Get().Active() {
		// Damage is left for the tail to find and name.
		if ends[p.ID], err = x.Catalog.Logs.Open(p.ID.LogName()).Last(ctx); err != nil &&
			!errors.Is(err, log.ErrDamaged) && !errors.Is(err, jetstream.ErrMsgNotFound) {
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
