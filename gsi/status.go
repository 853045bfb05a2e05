package gsi

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
)

// Status describes an indexer.
type Status struct {
	Live     []schema.ID         // the ranges that it can answer for
	Building map[schema.ID]int64 // the others, with the items read so far
	Cursors  catalog.Cursors     // empty while no range is live
	Fault    string
}

// Status describes the indexer.
func (x *Indexer) Status() Status {
	status := Status{Live: slices.Sorted(maps.Keys(x.live.Get())), Building: x.backfills.counts()}
	if len(status.Live) > 0 {
		status.Cursors = x.progress.cursors()
	}
	if err := x.fault.Get(); err != nil {
		status.Fault = err.Error()
	}
	return status
}

// Ready returns why the indexer cannot answer for a range that others already can, or nil.
func (x *Indexer) Ready() error {
	state, live := x.Catalog.Get(), x.live.Get()
	for id, r := range state.IndexRanges {
		if r.Built && r.HeldBy(x.Service) && live[id] == nil {
			table := state.Tables[r.Table]
			return fmt.Errorf("building index %s of %s", table.IndexByID(r.Index).Name, table.Name)
		}
	}
	if err := x.fault.Get(); err != nil || !x.stale.Load() {
		return err
	}
	return errors.New("the indexes are catching up")
}

// backfills counts the items that each build has read.
type backfills struct {
	mu   sync.Mutex
	read map[schema.ID]*atomic.Int64
}

func (b *backfills) begin(building []*generation) *atomic.Int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.read == nil {
		b.read = map[schema.ID]*atomic.Int64{}
	}
	count := new(atomic.Int64)
	for _, g := range building {
		b.read[g.ID] = count
	}
	return count
}

func (b *backfills) end(building []*generation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, g := range building {
		delete(b.read, g.ID)
	}
}

func (b *backfills) counts() map[schema.ID]int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	counts := make(map[schema.ID]int64, len(b.read))
	for id, count := range b.read {
		counts[id] = count.Load()
	}
	return counts
}
