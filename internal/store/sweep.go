package store

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// A walk is cluttered if it steps over this many dead rows, and several for each live one.
	leastClutter   = 500
	clutterPerLive = 4
	// largestSweep leaves larger spans to Pebble: a sweep holds up its other compactions.
	largestSweep = 256 << 20
	// stepTime is roughly what one dead row costs a walk.
	stepTime = 150 * time.Nanosecond
	// leastSweepTime stands for the cost of a sweep's small files to later reads and compactions.
	leastSweepTime = 50 * time.Millisecond
)

// sweeper compacts the spans in which walks meet mostly deleted rows and old versions, as at the front
// of a queue or around a counter. Pebble compacts for the sake of writes, and would leave them there.
//
// It waits until walks have wasted as much time as the last sweep took, so it at most doubles that waste.
type sweeper struct {
	db     *pebble.DB
	logger *slog.Logger

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	wasted   time.Duration
	lastTook time.Duration
	sweeping bool
}

func newSweeper(db *pebble.DB, logger *slog.Logger) *sweeper {
	s := &sweeper{db: db, logger: logger}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// observe looks at a walk that has just ended.
func (s *sweeper) observe(rows *pebble.Iterator, bounds *pebble.IterOptions, reverse bool) {
	stats := rows.Stats()
	live := stats.ForwardStepCount[pebble.InterfaceCall] + stats.ReverseStepCount[pebble.InterfaceCall]
	dead := stats.ForwardStepCount[pebble.InternalIterCall] + stats.ReverseStepCount[pebble.InternalIterCall] - live
	if dead < max(leastClutter, clutterPerLive*live) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wasted += time.Duration(dead) * stepTime; s.sweeping || s.wasted < max(leastSweepTime, s.lastTook) {
		return
	}
	start, end := bounds.LowerBound, bounds.UpperBound
	if rows.Valid() && reverse {
		start = bytes.Clone(rows.Key())
	} else if rows.Valid() {
		end = append(bytes.Clone(rows.Key()), 0)
	}
	s.sweeping = true
	s.running.Go(func() { s.sweep(start, end) })
}

func (s *sweeper) sweep(start, end []byte) {
	began := time.Now()
	size, err := s.db.EstimateDiskUsage(start, end)
	if err == nil && size <= largestSweep {
		err = s.db.Compact(s.ctx, start, end, false)
	}
	if err != nil && s.ctx.Err() == nil {
		s.logger.Warn("cannot compact deleted rows", "error", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wasted, s.lastTook, s.sweeping = 0, time.Since(began), false
}

func (s *sweeper) close() {
	s.stop()
	s.running.Wait()
}
