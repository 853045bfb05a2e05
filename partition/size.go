package partition

import (
	"maps"
	"math"
	"math/big"
	"slices"
	"sync"
	"time"

	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
)

const (
	// countedBytes is how much of a span is measured by reading it, since Pebble's estimate is coarse
	// and blind to the latest writes.
	countedBytes = 1 << 20
	// Measuring takes at most a hundredth of the time.
	measureRest      = 100
	leastMeasureRest = time.Second
	// bisectWidth is how many leading bytes of a key the search for the middle tells apart.
	bisectWidth = 128
)

// Size is what a replica holds.
type Size struct {
	Bytes  uint64     // an estimate
	Middle schema.Key // the boundary that divides the bytes on disk most evenly; nil if none does
}

// sizer remembers a replica's last measurement.
type sizer struct {
	mu      sync.Mutex
	last    Size
	offset  uint64 // of the log at the time
	freshTo time.Time
}

// size measures a readable replica, unless that was done lately.
func (r *replica) size() Size {
	s := &r.load.sizer
	s.mu.Lock()
	defer s.mu.Unlock()
	began, offset := time.Now(), r.head.Get().Offset
	// Flushes and compactions change the size of a partition that nobody writes to.
	if began.Before(s.freshTo) || offset == s.offset && began.Before(s.freshTo.Add(flushEvery)) {
		return s.last
	}
	size, err := measure(r.host.DB, slices.Collect(maps.Values(r.host.Catalog.Get().Tables)), r.span)
	if err != nil {
		r.logger.Warn("cannot measure the partition", "error", err)
	} else {
		s.last, s.offset = size, offset
	}
	s.freshTo = began.Add(max(leastMeasureRest, time.Since(began)*measureRest*time.Duration(len(r.host.replicas.Get()))))
	return s.last
}

func measure(db *store.DB, tables []*schema.Table, span schema.Span) (size Size, err error) {
	if size.Bytes, err = onDisk(db, tables, span); err != nil {
		return size, err
	}
	if size.Bytes >= countedBytes {
		size.Middle, err = bisect(db, tables, span, size.Bytes)
		return size, err
	}
	size.Bytes = 0
	for _, table := range tables {
		if err := db.Rows(table.ID, span, func(key schema.Key, value []byte) error {
			if size.Bytes += uint64(len(key) + len(value)); size.Bytes >= countedBytes {
				return store.Stop
			}
			return nil
		}); err != nil {
			return size, err
		}
	}
	return size, nil
}

// onDisk estimates the bytes of the items in a span, with their local indexes.
func onDisk(db *store.DB, tables []*schema.Table, span schema.Span) (total uint64, err error) {
	for _, table := range tables {
		spaces := []schema.ID{table.ID}
		for _, x := range table.Indexes {
			if x.Kind == schema.Local {
				spaces = append(spaces, x.ID)
			}
		}
		for _, space := range spaces {
			size, err := db.Size(space, span)
			if err != nil {
				return 0, err
			}
			total += size
		}
	}
	return total, nil
}

// bisect searches the key space for a boundary with about half of the span's bytes below it.
func bisect(db *store.DB, tables []*schema.Table, span schema.Span, total uint64) (schema.Key, error) {
	share := func(at schema.Key) (float64, error) {
		below, err := onDisk(db, tables, schema.Span{Start: span.Start, End: at})
		return float64(below) / float64(total), err
	}
	within := span
	for {
		at := between(within)
		if !within.Divides(at) {
			break
		}
		below, err := share(at)
		if err != nil {
			return nil, err
		}
		if below < 0.55 {
			within.Start = at
		}
		if below > 0.45 {
			within.End = at
		}
	}
	// If one partition key holds the middle, either of its edges may still do.
	edges, err := edgesAround(db, tables, within.Start)
	for _, at := range edges {
		if span.Divides(at) {
			if below, err := share(at); err != nil || min(below, 1-below) >= leastSide {
				return at, err
			}
		}
	}
	return nil, err
}

// between returns the mean of a span's bounds, read as fractions.
func between(span schema.Span) schema.Key {
	number := func(k schema.Key) *big.Int {
		var digits [bisectWidth]byte
		copy(digits[:], k)
		return new(big.Int).SetBytes(digits[:])
	}
	sum := new(big.Int).Add(number(span.Start), number(span.End))
	return sum.Rsh(sum, 1).FillBytes(make([]byte, bisectWidth))
}

// edgesAround returns the boundaries below and above the partition key at or after any key.
func edgesAround(db *store.DB, tables []*schema.Table, key schema.Key) (edges []schema.Key, err error) {
	if key.Hash() < math.MaxUint64 {
		return key.Edges(), nil
	}
	slices.SortFunc(tables, func(a, b *schema.Table) int { return int(a.ID) - int(b.ID) })
	rest := schema.Span{Start: key, End: schema.Everything().End}
	for _, table := range tables {
		for found := true; found && err == nil && len(edges) < 2; {
			found = false
			err = db.Rows(table.ID, rest, func(row schema.Key, _ []byte) error {
				placement, _ := table.Placement(slices.Clone(row))
				edges, rest.Start, found = append(edges, placement), schema.Prefixed(placement).End, true
				return store.Stop
			})
		}
	}
	return edges, err
}
