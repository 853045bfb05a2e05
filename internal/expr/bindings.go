package expr

import (
	"slices"
	"strings"

	"github.com/millrace-db/millrace/internal/item"
)

// DynamoDB's limits, in bytes, on one placeholder's key, on a name, and on all that a request binds.
const (
	maxPlaceholderLength = 255
	maxNameLength        = 1<<16 - 1
	maxBindingsSize      = 2 << 20
)

// Bindings holds one request's ExpressionAttributeNames and ExpressionAttributeValues, and parses
// its expressions. The trees share the names, values and text that they were given.
type Bindings struct {
	placeholders []placeholder
	sorted       bool
}

type placeholder struct {
	key   string
	name  string
	value item.Value // absent in a name's placeholder
	used  bool
}

func (p *placeholder) parameter() (name string, sigil byte) {
	if p.value == nil {
		return "ExpressionAttributeNames", '#'
	}
	return "ExpressionAttributeValues", ':'
}

// AddName defines a placeholder such as "#n".
func (b *Bindings) AddName(key, name string) { b.add(placeholder{key: key, name: name}) }

// AddValue defines a placeholder such as ":v".
func (b *Bindings) AddValue(key string, v item.Value) {
	if v == nil {
		v = item.Value{} // still a value's placeholder, though one that no expression can use
	}
	b.add(placeholder{key: key, value: v})
}

func (b *Bindings) add(p placeholder) {
	if b.placeholders == nil {
		b.placeholders = make([]placeholder, 0, 4)
	}
	b.placeholders, b.sorted = append(b.placeholders, p), false
}

// sort orders the placeholders by key, keeping the last definition of each.
func (b *Bindings) sort() {
	if b.sorted {
		return
	}
	slices.Reverse(b.placeholders)
	slices.SortStableFunc(b.placeholders, func(x, y placeholder) int { return strings.Compare(x.key, y.key) })
	b.placeholders = slices.CompactFunc(b.placeholders, func(x, y placeholder) bool {
		return x.key == y.key && (x.value == nil) == (y.value == nil)
	})
	b.sorted = true
}

// use returns the placeholder with the given key, or an empty one.
func (b *Bindings) use(key string) placeholder {
	b.sort()
	i, found := slices.BinarySearchFunc(b.placeholders, key, func(p placeholder, key string) int { return strings.Compare(p.key, key) })
	if !found {
		return placeholder{}
	}
	b.placeholders[i].used = true
	return b.placeholders[i]
}

// Check refuses malformed placeholders.
func (b *Bindings) Check() error {
	b.sort()
	size := 0
	for _, p := range b.placeholders {
		size += len(p.key) + len(p.name) + p.value.Size()
		switch parameter, sigil := p.parameter(); {
		case len(p.key) > maxPlaceholderLength:
			return item.Invalidf("%s contains invalid key: The expression attribute map contains a key that is too long; size of key: %d",
				parameter, len(p.key))
		case len(p.key) < 2 || p.key[0] != sigil || skip(p.key, 1, isWordByte) < len(p.key):
			return item.Invalidf(`%s contains invalid key: Syntax error; key: "%s"`, parameter, p.key)
		case p.value == nil && p.name == "":
			return item.Invalidf("%s contains invalid value: Empty attribute name for key %s", parameter, p.key)
		case len(p.name) > maxNameLength:
			return item.Invalidf("%s contains invalid value: Attribute name is too large, must be less than 65536 bytes for key %s", parameter, p.key)
		}
	}
	if size > maxBindingsSize {
		return item.Invalid("Combined size of ExpressionAttributeNames and ExpressionAttributeValues exceeds max size")
	}
	return nil
}

// CheckUsed refuses placeholders that none of the expressions parsed so far has used.
func (b *Bindings) CheckUsed() error {
	b.sort()
	var first string
	var keys []string
	for _, p := range b.placeholders { // names sort ahead of values
		if parameter, _ := p.parameter(); !p.used && (keys == nil || parameter == first) {
			first, keys = parameter, append(keys, p.key)
		}
	}
	if keys == nil {
		return nil
	}
	return item.Invalidf("Value provided in %s unused in expressions: keys: {%s}", first, strings.Join(keys, ", "))
}
