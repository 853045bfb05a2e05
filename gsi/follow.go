package gsi

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

// follow is the shared tail. It ends with the context, or when it has fallen behind a trim.
func (x *Indexer) follow(ctx context.Context) error {
	byTable := map[schema.ID][]*generation{}
	for _, g := range x.live.Get() {
		byTable[g.table.ID] = append(byTable[g.table.ID], g)
	}
	return watch.Retry(ctx, x.Logger, "follow the log", func() error {
		// A damaged log fails again at once. A false alarm, from a stale log node, does not.
		healed := time.AfterFunc(5*time.Second, func() { x.fault.Set(nil) })
		err := x.Catalog.Follow(ctx, x.progress.cursors(), func(id catalog.PartitionID, frame log.Frame) error {
			if x.Lag > 0 && len(frame.Body) > 0 && !watch.Sleep(ctx, time.Until(frame.Committed().Add(x.Lag))) {
				return ctx.Err()
			}
			return x.applyFrame(byTable, id, frame)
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

func (x *Indexer) applyFrame(byTable map[schema.ID][]*generation, id catalog.PartitionID, frame log.Frame) error {
	batch := x.DB.NewBatch()
	for change := range log.Changes(frame.Body) {
		for _, g := range byTable[change.Space] {
			if !g.seen.Reached(id, frame.Seq) {
				g.apply(batch, change)
			}
		}
	}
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

// covers reports whether a generation reflects all of the given positions.
func (p *progress) covers(g *generation, positions catalog.Cursors) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, wanted := range positions {
		if !p.at.Reached(id, wanted.Seq) && !g.seen.Reached(id, wanted.Seq) {
			return false
		}
	}
	return true
}
