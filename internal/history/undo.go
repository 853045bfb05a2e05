package history

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/log"
)

// undo holds, for each key in a span that has changed since a time, its item of that time. It only
// ever gains rows, so the pages of one read share it and the log is read once for them all.
type undo struct {
	table schema.ID
	at    time.Time
	span  schema.Span
	db    *store.DB
	space schema.ID

	extending sync.Mutex
	read      catalog.Cursors

	users int // with used, guarded by the cache
	used  time.Time
}

// undoBatchBytes bounds a batch, and the set of its keys.
const undoBatchBytes = 1 << 20

// A row of an undo is this byte and then the item, which may be absent: the store has no empty rows.
const undoRowTag = 1

func undoneItem(row []byte) item.Item { return row[1:] }

// extend takes in the changes to a part of the undo's span that earlier reads of it may have seen.
func (r *Reader) extend(ctx context.Context, u *undo, table *schema.Table, part schema.Span) error {
	u.extending.Lock()
	defer u.extending.Unlock()
	return r.onLogs(ctx, func(state *catalog.State) error {
		if err := checkKept(state, table, part, u.at); err != nil {
			return err
		}
		for _, p := range partitionsOf(state, part) {
			if err := r.extendFrom(ctx, state, u, table, p); err != nil {
				return err
			}
		}
		return nil
	})
}

// extendFrom takes in one partition. A merged one may hold keys of parents that lie outside the part
// asked for, and each key's first change is the one that counts, so all its parents go first.
func (r *Reader) extendFrom(ctx context.Context, state *catalog.State, u *undo, table *schema.Table, p *catalog.Partition) error {
	from, begun := u.read[p.ID]
	if from.Mark == log.Final {
		return nil
	}
	for _, id := range p.Parents {
		if parent := state.Partitions[id]; parent != nil && parent.Span.Overlaps(u.span) {
			if err := r.extendFrom(ctx, state, u, table, parent); err != nil {
				return err
			}
		}
	}
	end, err := r.end(ctx, p, table)
	if err != nil {
		return err
	}
	unread := stretch{r.catalog.Logs.Open(p.ID.LogName()), from, end}
	if !begun || from.Seq < p.Kept().Seq {
		if unread, err = r.after(ctx, p, u.at.UnixNano(), end); err != nil {
			return err
		}
	}
	if err := u.add(ctx, unread); err != nil {
		return err
	}
	u.read[p.ID] = end
	return nil
}

// add keeps the old image of each key's first change after the undo's time. Repeating it is harmless.
func (u *undo) add(ctx context.Context, s stretch) error {
	batch, batched, size := u.db.NewBatch(), map[string]bool{}, 0
	var row []byte
	err := s.changes(ctx, u.table, u.span, func(_ log.Head, change log.Change) error {
		if change.Decided <= u.at.UnixNano() || batched[string(change.Key)] {
			return nil
		}
		stored, err := u.db.Get(u.space, change.Key)
		if err != nil || stored != nil {
			return err
		}
		row = append(append(row[:0], undoRowTag), change.Old...)
		batch.Set(u.space, change.Key, row)
		batched[string(change.Key)] = true
		if size += len(change.Key) + len(row); size >= undoBatchBytes {
			err = batch.Commit()
			batch, size = u.db.NewBatch(), 0
			clear(batched)
		}
		return err
	})
	return errors.Join(err, batch.Commit())
}
