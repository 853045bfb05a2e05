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

// Append appends the change's encoding.
func (c Change) Append(body []byte) []byte {
	body = append(binary.AppendUvarint(body, uint64(c.Space)), byte(c.Cause))
	body = binary.AppendUvarint(body, uint64(c.Decided))
	for _, field := range [...][]byte{c.Key, c.Old, c.New} {
		body = append(binary.AppendUvarint(body, uint64(len(field))), field...)
	}
	return body
}

// Changes yields the changes in a frame's body, as slices of it.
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
			if !yield(change) {
				return
			}
		}
	}
}
