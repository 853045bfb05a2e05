package item

import (
	"iter"
	"slices"
	"strings"
)

// DynamoDB's limits on an item.
const (
	MaxSize     = 400 << 10
	MaxDepth    = 32
	MaxNameSize = 1<<16 - 1
)

// Item is a set of named values. It is encoded as an M value, and converts to and from one.
type Item []byte

// Attribute is one named value.
type Attribute struct {
	Name  string
	Value Value
}

// New returns an item of the attributes that are not absent. Of two with one name the later wins.
// It reorders its argument.
func New(attributes ...Attribute) Item {
	slices.SortStableFunc(attributes, func(a, b Attribute) int { return strings.Compare(a.Name, b.Name) })
	size := 1
	for _, a := range attributes {
		size += len(a.Name) + len(a.Value) + 3
	}
	it := append(make(Item, 0, size), byte(Map))
	for i, a := range attributes {
		replaced := i+1 < len(attributes) && attributes[i+1].Name == a.Name
		if !replaced && len(a.Value) > 0 {
			it = AppendField(AppendField(it, a.Name), a.Value)
		}
	}
	return it
}

// Exists distinguishes an item, even one with no attributes, from the absence of one.
func (it Item) Exists() bool { return len(it) > 0 }

// All yields the attributes in name order. An absent item has none.
func (it Item) All() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		for rest := []byte(it[min(1, len(it)):]); len(rest) > 0; {
			var name, value []byte
			name, rest = cutField(rest)
			if value, rest = cutField(rest); !yield(name, value) {
				return
			}
		}
	}
}

// Get returns the named attribute, or an absent value.
func (it Item) Get(name string) Value {
	for candidate, value := range it.All() {
		if string(candidate) == name {
			return value
		}
	}
	return nil
}

// Len counts the attributes.
func (it Item) Len() int {
	n := 0
	for range it.All() {
		n++
	}
	return n
}

// Pick returns a new item with only the named attributes.
func (it Item) Pick(names []string) Item {
	picked := append(make(Item, 0, min(len(it), 128)), byte(Map))
	for name, value := range it.All() {
		if slices.ContainsFunc(names, func(wanted string) bool { return wanted == string(name) }) {
			picked = picked.Append(name, value)
		}
	}
	return picked
}

// Append extends an item under construction, begun with New, by an attribute whose name sorts
// after all that it has.
func (it Item) Append(name []byte, value Value) Item {
	return AppendField(AppendField(it, name), value)
}

// Size is the item's size by DynamoDB's count.
func (it Item) Size() int {
	size := 0
	for name, value := range it.All() {
		size += len(name) + value.Size()
	}
	return size
}

// TooLarge reports whether Size exceeds MaxSize. It need not walk most items, because none counts
// for more than twice its encoding.
func (it Item) TooLarge() bool { return 2*len(it) > MaxSize && it.Size() > MaxSize }

// Size is the value's size by DynamoDB's count.
func (v Value) Size() int {
	const perDocument, perElement = 3, 1
	size := 0
	switch v.Type() {
	case Absent:
	case String, Binary:
		size = len(v) - 1
	case Number:
		size = numberSize(v[1:])
	case Bool, Null:
		size = 1
	case StringSet, NumberSet, BinarySet:
		for member := range v.Elements() {
			size += member.Size()
		}
	case List:
		size = perDocument
		for element := range v.Elements() {
			size += perElement + element.Size()
		}
	case Map:
		size = perDocument
		for name, value := range Item(v).All() {
			size += perElement + len(name) + value.Size()
		}
	}
	return size
}

// Depth counts the levels of a value: 1 for a scalar or a set, and one more for each list or map
// around it. An attribute may have MaxDepth.
func (v Value) Depth() int {
	deepest := 0
	if v.Type() == List {
		for element := range v.Elements() {
			deepest = max(deepest, element.Depth())
		}
	} else if v.Type() == Map {
		for _, value := range Item(v).All() {
			deepest = max(deepest, value.Depth())
		}
	}
	return deepest + 1
}
