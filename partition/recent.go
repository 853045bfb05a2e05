package partition

import (
	"bytes"
	"math/rand/v2"
	"sync"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

const (
	// largestRecent keeps out the items that take longer to send than to find.
	largestRecent = 4 << 10
	// recentOverhead is about what the map takes for each item.
	recentOverhead = 160
	// admitEvery lets a full cache favour hot items, and cost little when none are.
	admitEvery = 16
)

// recentItems is applied items that a host's owners have read lately. Every write reads its item
// first, and finding one in Pebble takes a fifth of a request's time.
//
// An entry counts only for the tenure that made it, which sees every change to the item. It is stale
// only while the item is pending, and is replaced in the step in which that ends.
type recentItems struct {
	mu    sync.Mutex
	items map[rowID]recentItem
	room  int // in bytes
}

type recentItem struct {
	tenure uint64
	item   item.Item
}

func weigh(row rowID, it item.Item) int { return recentOverhead + len(row.key) + len(it) }

func (c *recentItems) get(tenure uint64, space schema.ID, key schema.Key) item.Item {
	c.mu.Lock()
	defer c.mu.Unlock()
	if found := c.items[rowID{space, string(key)}]; found.tenure == tenure {
		return found.item
	}
	return nil
}

// offer may keep an item that has just been read.
func (c *recentItems) offer(tenure uint64, space schema.ID, key schema.Key, it item.Item) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.room > recentOverhead+largestRecent || rand.Uint32()%admitEvery == 0 {
		c.set(rowID{space, string(key)}, recentItem{tenure, it})
	}
}

// replace records a change to an item, if that is kept.
func (c *recentItems) replace(tenure uint64, row rowID, it item.Item) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, kept := c.items[row]; kept {
		c.set(row, recentItem{tenure, bytes.Clone(it)}) // it may be a slice of a large request
	}
}

func (c *recentItems) set(row rowID, entry recentItem) {
	if old, kept := c.items[row]; kept {
		c.room += weigh(row, old.item)
	}
	if !entry.item.Exists() || len(entry.item) > largestRecent {
		delete(c.items, row)
		return
	}
	c.items[row] = entry
	for c.room -= weigh(row, entry.item); c.room < 0; {
		for row, victim := range c.items { // which begins at random
			c.room += weigh(row, victim.item)
			delete(c.items, row)
			break
		}
	}
}

// latest returns a row's latest state, and the group that holds it if it is still pending. That
// comes first, because a row stays pending until Pebble has it.
func (o *owner) latest(space schema.ID, key schema.Key) (item.Item, *group, error) {
	o.mu.Lock()
	if row, isPending := o.pending[rowID{space, string(key)}]; isPending {
		o.mu.Unlock()
		return row.item, row.group, nil
	}
	// The system's own rows also change as they are applied, and a tenure that has ended sees no changes.
	recent, settled := space >= schema.FirstUserID && o.open != nil, o.settled
	var it item.Item
	if recent {
		it = o.host.recent.get(o.tenure, space, key)
	}
	o.mu.Unlock()
	if it.Exists() {
		return it, nil, nil
	}
	it, err := o.host.DB.Get(space, key)
	if recent && it.Exists() {
		o.mu.Lock()
		if o.settled == settled { // or else a frame may have changed it since
			o.host.recent.offer(o.tenure, space, key, it)
		}
		o.mu.Unlock()
	}
	return it, nil, err
}

// get returns an item as it has been applied.
func (r *replica) get(space schema.ID, key schema.Key) (item.Item, error) {
	if o := r.condition.Get().owner; o != nil {
		if it, pending, err := o.latest(space, key); pending == nil {
			return it, err
		}
	}
	return r.host.DB.Get(space, key)
}
