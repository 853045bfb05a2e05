package gsi

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

const (
	// A build joins the shared tail once a round of catching up finds this little, or after so many
	// rounds: a log that is written faster than it is indexed would otherwise keep it out for ever.
	nearEnough    = 1 << 20
	catchUpRounds = 8
	catchUpTurn   = 10 * time.Second // for each partition in each round
	// tablesPerBuild lets the many tables of a new indexer share their reading of the log.
	tablesPerBuild = 32
)

// Source reads a table's rows from some replica.
type Source interface {
	// Dump visits a table's rows in a partition, as changes that create them, and returns their position.
	Dump(ctx context.Context, id catalog.PartitionID, table schema.Ref, visit func(changes []byte) error) (log.Head, error)
	// KeepLog holds back the trimming of what is written from now on, until the context ends.
	KeepLog(ctx context.Context)
}

// build fills empty generations, and sets how far they have read.
func (x *Indexer) build(ctx context.Context, building []*generation) error {
	var keeping sync.WaitGroup
	defer keeping.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	keeping.Go(func() { x.Source.KeepLog(ctx) })
	defer x.backfills.end(building)

	tables, dirty := byTable(building), false
	return watch.Retry(ctx, x.Logger, "backfill indexes", func() error {
		if dirty {
			if err := x.erase(building); err != nil {
				return err
			}
		}
		dirty = true
		state, err := x.Catalog.Await(ctx, (*catalog.State).Tiled)
		if err != nil {
			return err
		}
		var from catalog.Cursors
		for _, indexes := range tables {
			seen, err := x.backfill(ctx, state, indexes)
			if err != nil {
				return err
			}
			if from == nil {
				from = seen
			}
			from = earlier(from, seen)
		}
		if err := x.catchUp(ctx, state, tables, from); err != nil {
			return err
		}
		for _, g := range building {
			g.seen = later(g.seen, from)
		}
		return nil
	})
}

// backfill fills the generations of one table from its rows, and returns their position.
func (x *Indexer) backfill(ctx context.Context, state *catalog.State, indexes []*generation) (seen catalog.Cursors, err error) {
	seen, read := state.ClosedCursors(), x.backfills.begin(indexes)
	for unread := slices.Clone(state.Active()); len(unread) > 0; unread = unread[1:] {
		id, before := unread[0].ID, read.Load()
		if seen[id], err = x.Source.Dump(ctx, id, indexes[0].table.Ref(), func(changes []byte) error {
			batch := x.DB.NewBatch()
			for change := range log.Changes(changes) {
				read.Add(1)
				for _, g := range indexes {
					g.apply(batch, change)
				}
			}
			return batch.Commit()
		}); err == nil {
			continue
		}
		// The halves of a split stand in for it. The child of a merge may have rows that have been read already.
		now := x.Catalog.Get()
		p := now.Partitions[id]
		if p == nil || p.Phase != catalog.Closed || len(p.Children) < 2 || read.Load() != before {
			return nil, err
		}
		seen[id] = p.End
		for _, child := range p.Children {
			unread = append(unread, now.Partitions[child]) // which outlives its parent
		}
	}
	for _, g := range indexes {
		g.seen = seen
	}
	return seen, nil
}

// catchUp applies the log after the cursors, which it advances. It only spares the shared tail a long
// way back, so it passes over a log that cannot be reached now.
func (x *Indexer) catchUp(ctx context.Context, state *catalog.State, tables tableIndexes, at catalog.Cursors) error {
	for round, found := 0, math.MaxInt; round < catchUpRounds && found > nearEnough; round++ {
		found = 0
		for _, p := range state.Active() {
			var stored error
			tail := x.Catalog.Logs.Open(p.ID.LogName()).Tail(at[p.ID])
			turn, cancel := context.WithTimeout(ctx, catchUpTurn)
			err := tail.CatchUp(turn, func(frame log.Frame) error {
				found += len(frame.Body)
				batch := x.DB.NewBatch()
				tables.apply(batch, p.ID, frame)
				stored = batch.Commit()
				return stored
			})
			cancel()
			if tail.Close(); stored != nil || errors.Is(err, log.ErrTrimmed) || errors.Is(err, log.ErrDamaged) {
				return err
			}
			at[p.ID] = tail.Head()
		}
	}
	return ctx.Err()
}
