package log

import (
	"encoding/binary"
	"iter"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// Cause says who made a change.
type Cause byte

// The causes.
const (
	ByRequest Cause = iota
	ByExpiry
)

// Change is an outcome, never a command: replay evaluates nothing, and consumers look nothing up.
// The body of a partition's frame is a run of changes.
type Change struct {
	Space schema.ID // a table, or one of the system's spaces
	Cause Cause
	// Decided is when the change's transaction committed in another partition, if it did. That, not
	// the frame's time, places the change in history.
	Decided  int64
	Key      schema.Key
	Old, New item.Item // either may be absent
}

const (
	// patched marks, beside the cause, a change whose old image is stored as a patch of its new one.
	// An update of a large item would otherwise write nearly all of it twice.
	patched = 1 << 6
	// leastPatched is the size below which a patch costs more time than its bytes would.
	leastPatched = 1 << 10
)

// Append appends the change's encoding:
//
//	space | cause | decided | length key | length old | length new
func (c Change) Append(body []byte) []byte {
	old, flags := []byte(c.Old), byte(c.Cause)
	if len(c.Old) >= leastPatched && c.New.Exists() {
		if patch := c.New.AppendPatch(nil, c.Old); len(patch) < len(old)/2 {
			old, flags = patch, flags|patched
		}
	}
	body = append(binary.AppendUvarint(body, uint64(c.Space)), flags)
	body = binary.AppendUvarint(body, uint64(c.Decided))
	for _, field := range [...][]byte{c.Key, old, c.New} {
		body = item.AppendField(body, field)
	}
	return body
}

// Changes yields the changes in a frame's body. They may be slices of it.
func Changes(body []byte) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		rest := body
		number := func() uint64 {
			n, width := binary.Uvarint(rest)
			rest = rest[width:]
			return n
		}
		field := func() (value []byte) {
			length := number()
			value, rest = rest[:length:length], rest[length:]
			return value
		}
		for len(rest) > 0 {
			change := Change{
				Space: schema.ID(number()), Cause: Cause(number()), Decided: int64(number()),
				Key: field(), Old: field(), New: field(),
			}
			if change.Cause&patched != 0 {
				change.Cause, change.Old = change.Cause&^patched, change.New.Patched(change.Old)
			}
			if !yield(change) {
				return
			}
		}
	}
}
