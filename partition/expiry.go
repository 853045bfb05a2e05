package partition

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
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
		b.Set(setting.ID, expiryKey(after, change.Key), []byte{0})
		b.due = append(b.due, expiryEntry{setting.ID, after})
	}
}

type expiryEntry struct {
	space schema.ID
	at    int64
}

// expiryMarks remembers how far each expiry index has been swept, so that the sweeper does not wade
// through its own tombstones.
type expiryMarks struct {
	mu    sync.Mutex
	swept map[schema.ID]int64
}

// advance returns the time from which an index has to be swept, and marks it swept up to now.
func (m *expiryMarks) advance(space schema.ID, now int64) (from int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.swept == nil {
		m.swept = map[schema.ID]int64{}
	}
	from, m.swept[space] = m.swept[space], now
	return max(from, now-oldestExpiry.Milliseconds())
}

// lower has the sweeper go back for entries that it may have passed.
func (m *expiryMarks) lower(entries ...expiryEntry) {
	if len(entries) == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	oldest := time.Now().Add(-oldestExpiry).UnixMilli()
	for _, entry := range entries {
		if entry.at < m.swept[entry.space] && entry.at >= oldest {
			m.swept[entry.space] = entry.at
		}
	}
}

// reset has the sweeper start over, since it passed the entries of partitions that it did not own.
func (m *expiryMarks) reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.swept)
}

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
	if now := h.Catalog.Get().Tables[table.ID]; now == nil || now.Expiry == nil || now.Expiry.ID != table.Expiry.ID {
		return false, nil
	}
	batch, count, next := rows{Batch: h.DB.NewBatch()}, 0, rest.End
	if err := h.DB.Rows(table.ID, rest, func(key schema.Key, row []byte) error {
		batch.indexExpiry(table.Expiry, log.Change{Key: key, New: row})
		if count++; count < expiryChunk {
			return nil
		}
		next = key.Next()
		return store.Stop
	}); err != nil {
		return false, err
	}
	batch.Set(table.Expiry.ID, progress, next)
	defer h.expiry.lower(batch.due...)
	return count == expiryChunk, batch.Commit()
}

// sweep deletes one chunk of the items that are due, and reports whether more are.
func (h *Host) sweep(table *schema.Table) (more bool, err error) {
	type claim struct {
		ticket
		at int64
	}
	var claims []claim
	state, space, now := h.Catalog.Get(), table.Expiry.ID, time.Now().UnixMilli()
	due := schema.Span{Start: expiryKey(h.expiry.advance(space, now), nil), End: expiryKey(now, nil)}
	err = h.DB.Rows(space, due, func(entry schema.Key, _ []byte) error {
		at, key := int64(binary.BigEndian.Uint64(entry[1:])), entry[expiryPrefixLen:]
		if more = len(claims) == expiryChunk; more {
			h.expiry.lower(expiryEntry{space, at})
			return store.Stop
		}
		if o := h.ownerOf(state, key); o != nil {
			pending, err := o.expireItem(table, key, now)
			if err != nil {
				h.expiry.lower(expiryEntry{space, at})
			} else if pending.own != nil {
				claims = append(claims, claim{pending, at})
			}
		}
		return nil
	})
	for _, c := range claims {
		if _, err := c.wait(); err != nil {
			h.expiry.lower(expiryEntry{space, c.at})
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

// expireItem deletes an item if, with its key locked, it is still due.
func (o *owner) expireItem(table *schema.Table, key schema.Key, now int64) (ticket, error) {
	return o.attempt(lockFor(key), func(e *edit) error {
		if holder := o.holderOf(table.ID, key, true); holder != nil {
			return blocked{holder}
		}
		current, err := e.get(table.ID, key)
		if at := expiresAt(table.Expiry, current); at != 0 && at < now {
			e.put(log.Change{Space: table.ID, Cause: log.ByExpiry, Key: key, Old: current})
		}
		return err
	})
}
