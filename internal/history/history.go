// Package history answers from the past: an item's versions, and a table's rows as of a time.
//
// Every change in a log holds its old image, so the past is the present with the later changes
// undone, and needs no snapshot. A change's place in history is when its transaction was decided.
//
// Invariants:
//  1. A time is read only once every partition's clock has passed it and the transactions then
//     prepared have ended. Its answer never changes after that, and holds no half of a transaction.
//  2. The log is read after the rows, and at least as far as they reflect. So a row that no later
//     change touches is the row of that time, whenever it was read and whatever split meanwhile.
//  3. A time before the kept log is refused, never approximated.
//  4. Memory is bounded whatever the table and the window: what must be undone goes to a scratch
//     store, and few reads run at once.
package history

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

const (
	// mostReads bounds the reads that run at once, each with a page of rows and a tail of the log.
	mostReads = 4
	// queueLimit is how long a read waits for its turn.
	queueLimit = 5 * time.Second
)

// Config is what a Reader works with.
type Config struct {
	Catalog *catalog.Catalog
	Router  *cluster.Router
	Scratch string // a directory that the reader may wipe, or empty for a temporary one
	Logger  *slog.Logger
}

// Reader reads the past of the whole database, from any service.
type Reader struct {
	catalog *catalog.Catalog
	router  *cluster.Router
	turns   *semaphore.Weighted
	undos   undoCache
}

// NewReader returns a reader. Run must follow, and Close after the last read.
func NewReader(config Config) *Reader {
	return &Reader{
		catalog: config.Catalog,
		router:  config.Router,
		turns:   semaphore.NewWeighted(mostReads),
		undos:   undoCache{path: config.Scratch, temporary: config.Scratch == "", logger: config.Logger},
	}
}

// Run frees the scratch space of finished reads, until the context ends.
func (r *Reader) Run(ctx context.Context) error { return r.undos.sweep(ctx) }

// Close removes the scratch store.
func (r *Reader) Close() error { return r.undos.expire(0) }

func (r *Reader) takeTurn(ctx context.Context) (done func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, queueLimit)
	defer cancel()
	if r.turns.Acquire(ctx, 1) != nil {
		return nil, op.Errorf(op.Overloaded, "Too many reads of the past are running. Try again more slowly.")
	}
	return func() { r.turns.Release(1) }, nil
}

// Now returns a time that follows every write acknowledged before the call, whatever the clocks say.
// Every owner has by then seen this service's catalog.
func (r *Reader) Now(ctx context.Context) (time.Time, error) {
	heads, err := r.router.Sync(ctx, 0)
	latest := time.Now().UnixNano()
	for _, head := range heads {
		latest = max(latest, head.Time)
	}
	return time.Unix(0, latest), err
}

// settle makes the past up to a time final.
func (r *Reader) settle(ctx context.Context, at time.Time) error {
	if at.After(time.Now()) {
		now, err := r.Now(ctx)
		if err != nil {
			return err
		}
		if at.After(now) {
			return item.Invalidf("%s is in the future: the database's time is %s", Format(at), Format(now))
		}
	}
	_, err := r.router.Sync(ctx, at.UnixNano())
	return err
}

// keptSince returns the time after which the logs hold every change to a span.
func keptSince(state *catalog.State, span schema.Span) (since int64) {
	for _, p := range partitionsOf(state, span) {
		since = max(since, p.Trimmed.Time)
		for _, parent := range p.Parents {
			if state.Partitions[parent] == nil {
				since = max(since, p.Origin.Time)
			}
		}
	}
	return since
}

// Earliest returns the oldest time as of which a span of a table can be read.
func Earliest(state *catalog.State, table *schema.Table, span schema.Span) time.Time {
	if kept := time.Unix(0, keptSince(state, span)); kept.After(table.Began()) {
		return kept
	}
	return table.Began()
}

func checkKept(state *catalog.State, table *schema.Table, span schema.Span, at time.Time) error {
	switch earliest := Earliest(state, table, span); {
	case at.Before(table.Began()):
		return item.Invalidf("Table %s did not exist at %s: its history begins at %s", table.Name, Format(at), Format(earliest))
	case at.Before(earliest):
		return item.Invalidf("The state of table %s at %s is no longer kept: its history begins at %s", table.Name, Format(at), Format(earliest))
	}
	return nil
}

// Format spells a time so that ParseTime reads it back exactly.
func Format(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// ParseTime reads a time in RFC 3339, or as seconds since 1970 with any fraction.
func ParseTime(text string) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return t, nil
	}
	whole, fraction, _ := strings.Cut(text, ".")
	seconds, err := strconv.ParseUint(whole, 10, 33)
	nanoseconds, fractionErr := strconv.ParseUint((fraction + "000000000")[:9], 10, 32)
	if err != nil || fractionErr != nil || strings.Trim(fraction, "0123456789") != "" {
		return time.Time{}, item.Invalidf("%.60q is not a time such as 2026-03-01T14:05:00Z, or seconds since 1970", text)
	}
	return time.Unix(int64(seconds), int64(nanoseconds)), nil
}
