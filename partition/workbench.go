package partition

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

// Workbench pieces a partition's rows together from sources that may be damaged, to make a snapshot
// of them. Its store is scratch: after a gap, what is derived from the rows no longer matches them.
type Workbench struct{ host *Host }

// NewWorkbench returns a workbench on an empty store.
func NewWorkbench(cat *catalog.Catalog, scratch *store.DB, logger *slog.Logger) Workbench {
	return Workbench{NewHost(Config{Catalog: cat, DB: scratch, Logger: logger})}
}

// AddRows copies a span from a store of tables.
func (w Workbench) AddRows(ctx context.Context, from store.Reader, span schema.Span) error {
	batch := w.host.DB.NewBatch()
	for _, space := range primarySpaces(w.host.Catalog.Get()) {
		if err := from.Rows(space, span, func(key schema.Key, row []byte) error {
			batch.Set(space, key, row)
			return errors.Join(batch.Spill(), ctx.Err())
		}); err != nil {
			return err
		}
	}
	return batch.Commit()
}

// AddSnapshot copies a span from what can be read of a snapshot, and reports whether that was all of it.
func (w Workbench) AddSnapshot(ctx context.Context, snapshot *catalog.Snapshot, span schema.Span) (whole bool, err error) {
	fault, err := SalvageSnapshot(ctx, w.host.Catalog.Logs, snapshot, func(changes []byte) error {
		batch := w.host.DB.NewBatch()
		for change := range log.Changes(changes) {
			if span.Contains(change.Key) {
				batch.Set(change.Space, change.Key, change.New)
			}
		}
		return batch.Commit()
	})
	return fault == "", err
}

// AddFrames applies to a span what can be read of a log after a position. It returns the last frame,
// and reports whether each one followed from the one before.
func (w Workbench) AddFrames(ctx context.Context, id catalog.PartitionID, span schema.Span, after log.Head) (end log.Head, whole bool, err error) {
	end, gaps, err := w.host.Catalog.Logs.Open(id.LogName()).Salvage(ctx, after, func(frame log.Frame) error {
		at := piece{id, span, after}
		after = frame.Head
		return w.host.applyFrame(ctx, at, frame)
	})
	// A gap that ends where the rows already stand takes nothing from them.
	return end, len(gaps) == 0 || gaps[0].Next.Seq == 0 && gaps[0].Through <= end.Seq, err
}

// Snapshot stores a partition's rows as a snapshot at a position, and reads it back. It leaves the catalog alone.
func (w Workbench) Snapshot(ctx context.Context, p *catalog.Partition, at log.Head) (*catalog.Snapshot, error) {
	if err := w.host.write(func(batch *rows) { piece{p.ID, p.Span, at}.save(batch.Batch) }); err != nil {
		return nil, err
	}
	r := &replica{host: w.host, id: p.ID, span: p.Span, condition: watch.NewValue(condition{})}
	name := fmt.Sprintf("snapshot.%d.%x", p.ID, rand.Uint32())
	snapshot, err := r.writeSnapshot(ctx, name)
	if err == nil {
		err = ReadSnapshot(ctx, w.host.Catalog.Logs, snapshot, func([]byte) error { return nil })
	}
	if err != nil {
		return nil, errors.Join(err, w.host.Catalog.Logs.Open(name).Delete(context.WithoutCancel(ctx)))
	}
	return snapshot, nil
}

// Bury deletes a closed partition's log and snapshot, and takes it out of the catalog.
func (w Workbench) Bury(ctx context.Context, p *catalog.Partition) error { return w.host.bury(ctx, p) }
