package partition

import (
	"sync/atomic"

	"github.com/millrace-db/millrace/internal/schema"
)

// load measures the requests that a replica serves.
type load struct {
	requests atomic.Uint64
}

func (l *load) record(schema.ID, schema.Key) { l.requests.Add(1) }
