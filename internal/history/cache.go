package history

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/internal/watch"
)

const (
	// mostUndos bounds the scratch store to as many windows of the log. It is above mostReads.
	mostUndos = 16
	// undoLife is how long an undo waits for the next page of its read.
	undoLife        = 2 * time.Minute
	scratchMemTable = 4 << 20
)

// undoCache keeps the undos of recent reads in a store that is opened for the first of them.
type undoCache struct {
	path      string
	temporary bool // path is made anew for each store
	logger    *slog.Logger

	mu     sync.Mutex
	db     *store.DB
	undos  []*undo
	spaces schema.ID // the last one given out
}

// acquire returns an undo that covers a span, which the caller releases.
func (c *undoCache) acquire(table schema.ID, at time.Time, span schema.Span) (*undo, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wanted := span
	for _, u := range c.undos {
		if u.table != table || !u.at.Equal(at) {
			continue
		}
		if u.span.Intersect(wanted).Equal(wanted) {
			u.users++
			return u, nil
		}
		span = schema.Everything() // whoever reads two places at one time is likely to read more
	}
	if err := c.open(); err != nil {
		return nil, err
	}
	if len(c.undos) >= mostUndos {
		idle := slices.DeleteFunc(slices.Clone(c.undos), func(u *undo) bool { return u.users > 0 })
		oldest := slices.MinFunc(idle, func(a, b *undo) int { return a.used.Compare(b.used) })
		if err := c.drop(func(u *undo) bool { return u == oldest }); err != nil {
			return nil, err
		}
	}
	c.spaces++
	u := &undo{table: table, at: at, span: span, db: c.db, space: c.spaces, read: catalog.Cursors{}, users: 1}
	c.undos = append(c.undos, u)
	return u, nil
}

func (c *undoCache) release(u *undo) {
	c.mu.Lock()
	defer c.mu.Unlock()
	u.users--
	u.used = time.Now()
}

// knows reports whether some read has already been made as of a time.
func (c *undoCache) knows(at time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.undos, func(u *undo) bool { return u.at.Equal(at) })
}

func (c *undoCache) open() (err error) {
	if c.db != nil {
		return nil
	}
	if c.temporary {
		c.path, err = os.MkdirTemp("", "millrace-scratch-")
	} else {
		err = os.RemoveAll(c.path)
	}
	if err == nil {
		c.db, err = store.Open(store.Config{Dir: c.path, MemTable: scratchMemTable, Logger: c.logger})
	}
	return err
}

func (c *undoCache) drop(unwanted func(*undo) bool) error {
	batch := c.db.NewBatch()
	c.undos = slices.DeleteFunc(c.undos, func(u *undo) bool {
		if unwanted(u) {
			batch.Drop(u.space)
			return true
		}
		return false
	})
	return batch.Commit()
}

// sweep drops the undos that nobody has come back for, until the context ends.
func (c *undoCache) sweep(ctx context.Context) error {
	for {
		if err := c.expire(undoLife); err != nil {
			c.logger.Warn("cannot free the scratch space of history", "error", err)
		}
		if !watch.Sleep(ctx, undoLife/4) {
			return ctx.Err()
		}
	}
}

// expire drops the undos that have been idle for so long. With the last of them goes the store, or
// the one that a crash has left.
func (c *undoCache) expire(idle time.Duration) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.db != nil {
		err = c.drop(func(u *undo) bool { return u.users == 0 && time.Since(u.used) >= idle })
		if len(c.undos) > 0 {
			return err
		}
		err, c.db = errors.Join(err, c.db.Close()), nil
	}
	err = errors.Join(err, os.RemoveAll(c.path))
	if c.temporary {
		c.path = ""
	}
	return err
}
