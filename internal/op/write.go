package op

import (
	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// Action is what a Write does to its item.
type Action byte

// The actions. Check only tests the condition, in a transaction.
const (
	Put Action = iota + 1
	Update
	Delete
	Check
)

// Write changes one item if its condition holds.
type Write struct {
	Table     schema.Ref
	Key       schema.Key
	Action    Action
	Item      item.Item // Put: the item. Update: its key attributes, from which it is created if absent.
	Update    *expr.Update
	Condition *expr.Condition
	// WantImages asks for the Outcome's images, which otherwise need not travel between services.
	WantImages bool
	// WantOldOnFailure asks for the item in the error of a failed condition.
	WantOldOnFailure bool
}

// Outcome is an item before and after a write. Either image may be absent.
type Outcome struct {
	Old, New item.Item
}

// Decide returns what the write makes of the current item, or why it is refused. It is pure: the
// owner of the item's partition calls it with the item locked.
func (w *Write) Decide(table *schema.Table, current item.Item) (item.Item, error) {
	if !w.Condition.Holds(current) {
		failure := &Error{Code: ConditionFailed, Message: "The conditional request failed"}
		if w.WantOldOnFailure {
			failure.Item = current
		}
		return nil, failure
	}
	switch w.Action {
	case Put:
		return w.Item, table.CheckIndexKeys(nil, w.Item)
	case Update:
		return w.update(table, current)
	case Delete:
		return nil, nil
	default:
		return current, nil
	}
}

func (w *Write) update(table *schema.Table, current item.Item) (item.Item, error) {
	base := current
	if !base.Exists() {
		if !w.Update.Creates() {
			return nil, nil
		}
		base = w.Item
	}
	updated, err := w.Update.Apply(base)
	if err != nil {
		return nil, err
	}
	if updated.TooLarge() {
		return nil, item.Invalid("Item size to update has exceeded the maximum allowed size")
	}
	return updated, table.CheckIndexKeys(current, updated)
}

// Transaction is writes to distinct items that all happen, or none.
type Transaction struct {
	Writes []Write
	// Token, if set, makes a repeat within ten minutes succeed without effect, provided that it has
	// the same Digest, a hash of what the request means.
	Token  string
	Digest [16]byte
}

// Committed is the result of a Transaction.
type Committed struct {
	Outcomes []Outcome // one for each write; none if Replayed
	Replayed bool      // the token had been used already
}
