package partition

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

// A table with a time to live has an index on every replica, keyed `0 | milliseconds | item key`.
const (
	expiryPrefixLen = 1 + 8
	sweepEvery      = 250 * time.Millisecond
	// expiryChunk is how many items one step indexes or deletes. Other writes get their turn between steps.
	expiryChunk = 512
	// expiryChunkBytes ends a step of large items sooner.
	expiryChunkBytes = 1 << 20
	// oldestExpiry is DynamoDB's guard against attributes that hold something else than epoch seconds.
	oldestExpiry = 5 * 365 * 24 * time.Hour
)

// expiresAt returns an item's time in milliseconds, or zero if it has none.
func expiresAt(setting *schema.Expiry, it item.Item) int64 {
	value := it.Get(setting.Attribute)
	if value.Type() != item.Number {
		return 0
	}
	var text [32]byte
	seconds, _ := strconv.ParseFloat(string(value.AppendDecimal(text[:0])), 64) // every N is in range
	if seconds <= 0 || seconds >= math.MaxInt64/1e3 {
		return 0
	}
	return int64(math.Ceil(seconds * 1e3))
}

func expiryKey(at int64, key schema.Key) schema.Key {
	return append(schema.HashBoundary(uint64(at)), key...)
}

func (b *rows) indexExpiry(setting *schema.Expiry, change log.Change) {
	before, after := expiresAt(setting, change.Old), expiresAt(setting, change.New)
	if before != 0 && before != after {
		b.Set(setting.ID, expiryKey(before, change.Key), nil)
	}
	if after != 0 {
		entry := expiryEntry{setting.ID, expiryKey(after, change.Key)}
		b.Set(entry.space, entry.key, []byte{0})
		b.due = append(b.due, entry)
	}
}

type expiryEntry struct {
	space schema.ID
	key   schema.Key
}

// expiryMarks remembers how far each expiry index has been swept, so that the sweeper does not wade
// through its own tombstones. A mark is a whole key, because a million items may share one time.
type expiryMarks struct {
	mu    sync.Mutex
	swept map[schema.ID]schema.Key
}

// advance returns the part of an index that has to be swept, and marks it swept.
func (m *expiryMarks) advance(space schema.ID, now int64) schema.Span {
	due := schema.Span{Start: expiryKey(now-oldestExpiry.Milliseconds(), nil), End: expiryKey(now, nil)}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.swept == nil {
		m.swept = map[schema.ID]schema.Key{}
	}
	if mark := m.swept[space]; bytes.Compare(mark, due.Start) > 0 {
		due.Start = mark
	}
	m.swept[space] = due.End
	return due
}

// lower has the sweeper go back for entries that it may have passed.
func (m *expiryMarks) lower(entries ...expiryEntry) {
	if len(entries) == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	oldest := expiryKey(time.Now().Add(-oldestExpiry).UnixMilli(), nil)
	for _, entry := range entries {
		if bytes.Compare(entry.key, m.swept[entry.space]) < 0 && bytes.Compare(entry.key, oldest) >= 0 {
			m.swept[entry.space] = entry.key
		}
	}
}

// reset has the sweeper start over, since it passed the entries of partitions that it did not own.
func (m *expiryMarks) reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.swept)
}

// chunk counts the items of one step.
type chunk struct{ items, bytes int }

func (c *chunk) add(size int) { c.items, c.bytes = c.items+1, c.bytes+size }

func (c *chunk) full() bool { return c.items >= expiryChunk || c.bytes >= expiryChunkBytes }

// expire deletes the items of this host's partitions as their time comes. Tables take turns, a chunk
// each, so that one with a million items due does not delay the others.
func (h *Host) expire(ctx context.Context) error {
	if h.FollowAll {
		return nil
	}
	for busy := false; ctx.Err() == nil && (busy || watch.Sleep(ctx, sweepEvery)); {
		busy = false
		for _, table := range h.Catalog.Get().Tables {
			if table.Expiry == nil {
				continue
			}
			for _, step := range []func(*schema.Table) (bool, error){h.backfillExpiry, h.sweep} {
				more, err := step(table)
				if err != nil {
					return fmt.Errorf("expire items of %s: %w", table.Name, err)
				}
				busy = busy || more
			}
		}
	}
	return ctx.Err()
}

// backfillExpiry indexes one more chunk of the items that predate the setting, and reports whether
// any are left. Its progress is a row of the index, below all entries, so it goes when the index does.
func (h *Host) backfillExpiry(table *schema.Table) (more bool, err error) {
	progress, rest := schema.Key(nil), schema.Everything()
	if rest.Start, err = h.DB.Get(table.Expiry.ID, progress); err != nil || rest.Empty() {
		return false, err
	}
	// With the appliers held off, the rows read are the rows that the entries are written for.
	h.applying.Lock()
	defer h.applying.Unlock()
	if !h.stillExpires(table) {
		return false, nil
	}
	batch, next := rows{Batch: h.DB.NewBatch()}, rest.End
	var done chunk
	if err := h.DB.Rows(table.ID, rest, func(key schema.Key, row []byte) error {
		batch.indexExpiry(table.Expiry, log.Change{Key: key, New: row})
		if done.add(len(row)); !done.full() {
			return nil
		}
		next = key.Next()
		return store.Stop
	}); err != nil {
		return false, err
	}
	batch.Set(table.Expiry.ID, progress, next)
	defer h.expiry.lower(batch.due...)
	return done.full(), batch.Commit()
}

// sweep deletes one chunk of the items that are due, and reports whether more are.
func (h *Host) sweep(table *schema.Table) (more bool, err error) {
	type claim struct {
		ticket
		entry expiryEntry
	}
	var claims []claim
	var done chunk
	space, now := table.Expiry.ID, time.Now().UnixMilli()
	due := h.expiry.advance(space, now)
	state := h.Catalog.Get() // after the mark has moved: a partition gained later resets it
	err = h.DB.Rows(space, due, func(key schema.Key, _ []byte) error {
		o := h.ownerOf(state, key[expiryPrefixLen:])
		if o == nil {
			return nil
		}
		entry := expiryEntry{space, slices.Clone(key)}
		if more = done.full(); more {
			h.expiry.lower(entry)
			return store.Stop
		}
		pending, size, err := o.expireItem(table, entry.key[expiryPrefixLen:], now)
		if err != nil {
			h.expiry.lower(entry)
		} else if pending.own != nil {
			claims = append(claims, claim{pending, entry})
			done.add(size)
		}
		return nil
	})
	for _, c := range claims {
		if _, err := c.wait(); err != nil {
			h.expiry.lower(c.entry)
			more = false
		}
	}
	return more, err
}

func (h *Host) ownerOf(state *catalog.State, key schema.Key) *owner {
	if p := state.Locate(key); p != nil {
		o, _ := h.owning(p.ID) // nil if it is another's
		return o
	}
	return nil
}

// expireItem deletes an item if, with its key locked, it is still due and the setting still holds.
func (o *owner) expireItem(table *schema.Table, key schema.Key, now int64) (pending ticket, size int, err error) {
	pending, err = o.attempt(lockFor(key), func(e *edit) error {
		if holder := o.holderOf(table.ID, key, true); holder != nil {
			return blocked{holder}
		}
		current, err := e.get(table.ID, key)
		if at := expiresAt(table.Expiry, current); at != 0 && at < now && o.host.stillExpires(table) {
			e.put(log.Change{Space: table.ID, Cause: log.ByExpiry, Key: key, Old: current})
			size = len(current)
		}
		return err
	})
	return pending, size, err
}

// stillExpires reports whether a table still has the time to live that this definition gives it.
func (h *Host) stillExpires(table *schema.Table) bool {
	now := h.Catalog.Get().Tables[table.ID]
	return now != nil && now.Expiry != nil && now.Expiry.ID == table.Expiry.ID
}
