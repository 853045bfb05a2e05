package gsi

import (
	"context"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

const (
	// A build joins the shared tail once a round of catching up is this short, or after so many rounds:
	// a log that is written faster than it is indexed would otherwise keep it out for ever.
	nearEnough    = 50 * time.Millisecond
	catchUpRounds = 8
)

// Source reads a table's rows from some replica.
type Source interface {
	// Dump visits a table's rows in a partition, as changes that create them, and returns their position.
	Dump(ctx context.Context, id catalog.PartitionID, table schema.Ref, visit func(changes []byte) error) (log.Head, error)
}

// build fills empty generations of one table's indexes, and sets how far they have read.
func (x *Indexer) build(ctx context.Context, building []*generation) error {
	table, dirty := building[0].table, false
	defer x.backfills.end(building)
	return watch.Retry(ctx, x.Logger, "backfill the indexes of "+table.Name, func() error {
		if dirty {
			if err := x.erase(building); err != nil {
				return err
			}
		}
		dirty = true
		read := x.backfills.begin(building)
		seen, err := x.backfill(ctx, table.Ref(), func(changes []byte) error {
			batch := x.DB.NewBatch()
			for change := range log.Changes(changes) {
				if change.Space == table.ID {
					read.Add(1)
					for _, g := range building {
						g.apply(batch, change)
					}
				}
			}
			return batch.Commit()
		})
		for _, g := range building {
			g.seen = seen
		}
		return err
	})
}

// backfill applies the table's rows and then the log after them, and returns where it stopped.
func (x *Indexer) backfill(ctx context.Context, table schema.Ref, apply func(changes []byte) error) (catalog.Cursors, error) {
	state, err := x.Catalog.Await(ctx, (*catalog.State).Tiled)
	if err != nil {
		return nil, err
	}
	seen := state.ClosedCursors()
	for _, p := range state.Active() {
		if seen[p.ID], err = x.Source.Dump(ctx, p.ID, table, apply); err != nil {
			return nil, err
		}
	}
	for range catchUpRounds {
		began := time.Now()
		for _, p := range state.Active() {
			tail := x.Catalog.Logs.Open(p.ID.LogName()).Tail(seen[p.ID])
			err := tail.CatchUp(ctx, func(frame log.Frame) error { return apply(frame.Body) })
			if tail.Close(); err != nil {
				return nil, err
			}
			seen[p.ID] = tail.Head()
		}
		if time.Since(began) < nearEnough {
			break
		}
	}
	return seen, nil
}
