package expr

import (
	"bytes"
	"iter"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/millrace-db/millrace/internal/item"
)

// Condition is a condition or a filter.
type Condition struct{ Root Node }

// Holds reports whether the item, which may be absent, meets the condition. A nil condition holds.
// It does not allocate.
func (c *Condition) Holds(it item.Item) bool { return c == nil || c.Root.holds(it) }

// Attributes yields the top-level attributes that the condition reads, perhaps repeatedly.
func (c *Condition) Attributes() iter.Seq[string] {
	return func(yield func(string) bool) {
		if c != nil {
			c.Root.attributes(yield)
		}
	}
}

func (n *Node) holds(it item.Item) bool {
	switch n.Op {
	case And, Or:
		decisive := n.Op == Or
		for i := range n.Args {
			if n.Args[i].holds(it) == decisive {
				return decisive
			}
		}
		return !decisive
	case Not:
		return !n.Args[0].holds(it)
	default:
		return n.test(it)
	}
}

// sizeBuffer has room for the N value of any size.
type sizeBuffer [16]byte

func (n *Node) test(it item.Item) bool {
	var left, right sizeBuffer
	if n.Op == Contains { // a size contains nothing
		return contains(n.Args[0].leaf(it), n.Args[1].operand(it, &right))
	}
	subject := n.Args[0].operand(it, &left)
	switch n.Op {
	case Exists:
		return subject.Type() != item.Absent
	case NotExists:
		return subject.Type() == item.Absent
	case Between:
		return relates(GreaterOrEqual, subject, n.Args[1].operand(it, &right)) &&
			relates(LessOrEqual, subject, n.Args[2].operand(it, &right))
	case In:
		for i := 1; i < len(n.Args); i++ {
			if relates(Equal, subject, n.Args[i].operand(it, &right)) {
				return true
			}
		}
		return false
	default:
		return relates(n.Op, subject, n.Args[1].operand(it, &right))
	}
}

func (n *Node) operand(it item.Item, buffer *sizeBuffer) item.Value {
	if n.Op != Size {
		return n.leaf(it)
	}
	if size, ok := sizeOf(n.Args[0].leaf(it)); ok {
		return item.AppendInt(buffer[:0], int64(size))
	}
	return nil
}

func (n *Node) leaf(it item.Item) item.Value {
	if n.Op == Attribute {
		return n.Path.Get(it)
	}
	return n.Value
}

// relates applies a comparator, attribute_type or begins_with.
// Only <> is true of an absent value or of mismatched types.
func relates(op Op, a, b item.Value) bool {
	if a.Type() == item.Absent || b.Type() == item.Absent {
		return op == NotEqual
	}
	ordered := a.Type() == b.Type() && a.Type().IsScalar()
	switch op {
	case Equal:
		return item.Equal(a, b)
	case NotEqual:
		return !item.Equal(a, b)
	case Less:
		return ordered && item.Compare(a, b) < 0
	case LessOrEqual:
		return ordered && item.Compare(a, b) <= 0
	case Greater:
		return ordered && item.Compare(a, b) > 0
	case GreaterOrEqual:
		return ordered && item.Compare(a, b) >= 0
	case HasType:
		return b.Type() == item.String && a.Type().String() == string(b.Bytes())
	default:
		return a.Type() == b.Type() && isText(a.Type()) && bytes.HasPrefix(a.Bytes(), b.Bytes())
	}
}

func isText(t item.Type) bool { return t == item.String || t == item.Binary }

func contains(whole, part item.Value) bool {
	if isText(whole.Type()) {
		return whole.Type() == part.Type() && bytes.Contains(whole.Bytes(), part.Bytes())
	}
	if whole.Type() == item.List || whole.Type().IsSet() {
		for element := range whole.Elements() {
			if item.Equal(element, part) {
				return true
			}
		}
	}
	return false
}

// sizeOf is the size function. DynamoDB measures a string in UTF-16 code units.
func sizeOf(v item.Value) (size int, ok bool) {
	switch v.Type() {
	case item.String:
		for text := v.Bytes(); len(text) > 0; {
			r, width := utf8.DecodeRune(text)
			size, text = size+utf16.RuneLen(r), text[width:]
		}
	case item.Binary:
		size = len(v.Bytes())
	case item.Map:
		size = item.Item(v).Len()
	case item.List, item.StringSet, item.NumberSet, item.BinarySet:
		for range v.Elements() {
			size++
		}
	default:
		return 0, false
	}
	return size, true
}
