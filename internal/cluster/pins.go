package cluster

import (
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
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
