package partition

import (
	"encoding/binary"
	"slices"
	"sync/atomic"
	"time"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// The spaces of a transaction's bookkeeping. Its rows are addressed by placement like any item, so
// they follow splits and are in snapshots, and they are encoded as items.
const (
	intentSpace     schema.ID = 1 // item key | table | attempt
	decisionSpace   schema.ID = 2 // home | attempt
	firstTokenSpace schema.ID = 8 // see token.go
)

// intentPatience is how long a plain operation waits for a transaction. It outlasts a failover of
// the transaction's home followed by its recovery.
const intentPatience = 8 * time.Second

// Attempt is one try at a transaction.
type Attempt struct {
	ID   [16]byte
	Home schema.Key // where its fate is decided
}

func (a Attempt) key() schema.Key { return slices.Concat(a.Home, a.ID[:]) }

func parseAttempt(key []byte) Attempt {
	split := len(key) - len(Attempt{}.ID)
	return Attempt{ID: [16]byte(key[split:]), Home: slices.Clone(key[:split])}
}

// Target is an item that a transaction touches.
type Target struct {
	Table schema.ID
	Key   schema.Key
}

// intent is a prepared transaction's hold on an item. Any number may hold an item to keep it as it
// is, or one to change it.
type intent struct {
	row      rowID
	attempt  Attempt
	changes  bool
	image    item.Item // what the item becomes, if it changes
	since    time.Time // zero if an earlier owner prepared it
	released chan struct{}
}

func (i *intent) target() Target { return Target{i.row.space, schema.Key(i.row.key)} }

func (i *intent) key() schema.Key {
	return append(binary.BigEndian.AppendUint32(schema.Key(i.row.key), uint32(i.row.space)), i.attempt.ID[:]...)
}

func (i *intent) encode() item.Item {
	return item.New(
		item.Attribute{Name: "attempt", Value: item.NewBinary(i.attempt.key())},
		item.Attribute{Name: "changes", Value: item.NewBool(i.changes)},
		item.Attribute{Name: "image", Value: item.Value(i.image)},
	)
}

func parseIntent(key schema.Key, row item.Item) *intent {
	split := len(key) - 4 - len(Attempt{}.ID)
	return &intent{
		row:      rowID{schema.ID(binary.BigEndian.Uint32(key[split:])), string(key[:split])},
		attempt:  parseAttempt(row.Get("attempt").Bytes()),
		changes:  row.Get("changes").Bool(),
		image:    item.Item(slices.Clone(row.Get("image"))),
		released: make(chan struct{}),
	}
}

// transactions is the owner's copy, under its mutex, of the partition's intents and decisions.
type transactions struct {
	intents   map[rowID][]*intent
	held      atomic.Int64         // len(intents), so that reads and writes need no lock while it is zero
	decisions map[string]time.Time // by key, with when this owner made each
}

func (o *owner) loadTransactions() error {
	o.intents, o.decisions = map[rowID][]*intent{}, map[string]time.Time{}
	if err := o.host.DB.Rows(intentSpace, o.span, func(key schema.Key, row []byte) error {
		o.hold(parseIntent(key, row))
		return nil
	}); err != nil {
		return err
	}
	return o.host.DB.Rows(decisionSpace, o.span, func(key schema.Key, _ []byte) error {
		o.decisions[string(key)] = time.Time{}
		return nil
	})
}

func (t *transactions) hold(i *intent) {
	t.intents[i.row] = append(t.intents[i.row], i)
	t.held.Store(int64(len(t.intents)))
}

func (t *transactions) release(i *intent) {
	if t.intents[i.row] = slices.DeleteFunc(t.intents[i.row], func(other *intent) bool { return other == i }); len(t.intents[i.row]) == 0 {
		delete(t.intents, i.row)
	}
	t.held.Store(int64(len(t.intents)))
	close(i.released)
}

// findIntent returns an intent on an item that matches, or nil.
func (o *owner) findIntent(table schema.ID, key schema.Key, matches func(*intent) bool) *intent {
	if o.held.Load() == 0 {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	held := o.intents[rowID{table, string(key)}]
	if i := slices.IndexFunc(held, matches); i >= 0 {
		return held[i]
	}
	return nil
}

// holderOf returns an intent that stands in the way of changing, or else of reading, an item.
func (o *owner) holderOf(table schema.ID, key schema.Key, toChange bool) *intent {
	return o.findIntent(table, key, func(i *intent) bool { return toChange || i.changes })
}

// allIntents returns the intents that match.
func (o *owner) allIntents(matches func(*intent) bool) (found []*intent) {
	if o.held.Load() == 0 {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, held := range o.intents {
		for _, i := range held {
			if matches(i) {
				found = append(found, i)
			}
		}
	}
	return found
}

// awaitWrites waits for the changes now prepared that affect a read. Later ones cannot have committed
// before the read began.
func (o *owner) awaitWrites(affects func(*intent) bool) error {
	prepared := o.allIntents(func(i *intent) bool { return i.changes && affects(i) })
	if len(prepared) == 0 {
		return nil
	}
	giveUp := time.After(intentPatience)
	for _, i := range prepared {
		if err := o.awaitRelease(i, giveUp); op.Is(err, op.Conflict) {
			return op.Errorf(op.Unavailable, "A transaction holds the item, and its outcome cannot be learned now")
		} else if err != nil {
			return err
		}
	}
	return nil
}

const conflictMessage = "Transaction is ongoing for the item"

func (o *owner) awaitRelease(i *intent, giveUp <-chan time.Time) error {
	select {
	case <-i.released:
		return nil
	case <-o.ended:
		return errMoved
	case <-giveUp:
		return op.Errorf(op.Conflict, conflictMessage)
	}
}
