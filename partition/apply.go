package partition

import (
	"context"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/log"
)

// rows is a batch that keeps each item together with all that is derived from it.
type rows struct {
	*store.Batch
	state *catalog.State
	due   []expiryEntry // the sweeper may have passed their times
}

// write runs fill on a new batch, and commits it.
func (h *Host) write(fill func(*rows)) error {
	h.applying.RLock()
	defer h.applying.RUnlock()
	batch := rows{Batch: h.DB.NewBatch(), state: h.Catalog.Get()}
	fill(&batch)
	err := batch.Commit()
	h.expiry.lower(batch.due...)
	return err
}

// applyFrame moves a piece forward by one frame of its partition.
func (h *Host) applyFrame(ctx context.Context, at piece, frame log.Frame) error {
	if _, err := h.Catalog.Await(ctx, func(s *catalog.State) bool { return s.Version >= frame.Catalog }); err != nil {
		return err
	}
	return h.write(func(batch *rows) {
		batch.forgetTokens(at.span, at.head.Time, frame.Time)
		for change := range log.Changes(frame.Body) {
			if change.Space == decisionSpace && change.New.Exists() {
				change.New = stampDecision(change.New, frame.Time)
			}
			if at.span.Contains(change.Key) {
				batch.apply(change)
			}
		}
		at.head = frame.Head
		at.save(batch.Batch)
	})
}

func (b *rows) apply(change log.Change) {
	table := b.state.Tables[change.Space]
	if table == nil && change.Space >= schema.FirstUserID {
		return // dropped
	}
	b.Set(change.Space, change.Key, change.New)
	if table != nil {
		b.derive(table, change)
	}
}

func (b *rows) derive(table *schema.Table, change log.Change) {
	for i := range table.Indexes {
		if x := &table.Indexes[i]; x.Kind != schema.Global {
			b.SetEntry(x.ID, schema.Everything(), table.EntryChange(x, change.Key, change.Old, change.New))
		}
	}
	if table.Expiry != nil {
		b.indexExpiry(table.Expiry, change)
	}
}
