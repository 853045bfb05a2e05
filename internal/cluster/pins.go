package cluster

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/watch"
)

// Pin keeps the past readable for a long job: the logs since a time, and the table that it reads.
type Pin struct {
	Format int
	Since  time.Time
	Table  schema.ID `json:",omitempty"` // stays, if it is deleted, until the pin is gone
	Until  time.Time `json:",omitzero"`  // set if whoever holds it may never come back
}

// Pins holds them by the name of their job.
const Pins catalog.Shelf[Pin] = "pins"

// Lapsed reports whether the pin no longer counts.
func (p *Pin) Lapsed() bool { return !p.Until.IsZero() && time.Now().After(p.Until) }

// Pinned reports whether a job is reading a table.
func Pinned(state *catalog.State, table schema.ID) (bool, error) {
	pins, err := Pins.All(state)
	for _, pin := range pins {
		if pin.Table == table && !pin.Lapsed() {
			return true, nil
		}
	}
	return false, err
}

// KeepLog pins what is written from now on, until the context ends. A short job never gets as far
// as the catalog, and the pin of one that dies lapses.
func (r *Router) KeepLog(ctx context.Context) {
	const shortJob, renewal = 2 * time.Second, 20 * time.Second
	name, pin := "backfill-"+rand.Text(), Pin{Format: 1, Since: time.Now().Add(-renewal)}
	if !watch.Sleep(ctx, shortJob) {
		return
	}
	for held := true; held; held = watch.Sleep(ctx, renewal) {
		pin.Until = time.Now().Add(3 * renewal)
		if _, err := r.catalog.Update(ctx, func(draft *catalog.State) error { return Pins.Put(draft, name, &pin) }); err != nil && ctx.Err() == nil {
			r.logger.Warn("cannot keep the log for a backfill", "error", err)
		}
	}
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), courtesy)
	defer cancel()
	_ = r.catalog.Amend(releasing, func(draft *catalog.State) { Pins.Delete(draft, name) }) // otherwise it lapses
}
