package schema

import "github.com/millrace-db/millrace/internal/item"

// DynamoDB's limits on keys.
const (
	MaxHashKeySize   = 2048
	MaxRangeKeySize  = 1024
	MaxKeyAttributes = 4 // of each kind, in a global index
)

// KeyFault is the reason why a value cannot be a key.
type KeyFault int

// The faults of a key value.
const (
	NoFault KeyFault = iota
	Missing
	WrongType
	EmptyValue
	TooLarge
)

// Fault judges v as a value of the key attribute.
func (a KeyAttribute) Fault(v item.Value, maxSize int) KeyFault {
	switch {
	case len(v) == 0:
		return Missing
	case v.Type() != a.Type:
		return WrongType
	case len(v) == 1:
		return EmptyValue
	case v.Size() > maxSize:
		return TooLarge
	}
	if a.Type == item.List {
		for element := range v.Elements() {
			if !element.Type().IsScalar() {
				return WrongType
			}
		}
	}
	return NoFault
}

// CheckIndexKeys refuses an item with an attribute that is unfit for an index keyed on it.
// Attributes unchanged from before, the item's previous state, pass: they may predate the index.
func (t *Table) CheckIndexKeys(before, after item.Item) error {
	for i := range t.Indexes {
		x := &t.Indexes[i]
		for n, a := range x.Key.All() {
			maxSize := MaxRangeKeySize
			if n < len(x.Key.Hash) {
				maxSize = MaxHashKeySize
			}
			v := after.Get(a.Name)
			if fault := a.Fault(v, maxSize); fault > Missing && !item.Equal(v, before.Get(a.Name)) {
				return item.Invalidf("One or more parameter values were invalid: Type mismatch for Index Key %s Expected: %s Actual: %s IndexName: %s", a.Name, a.Type, v.Type(), x.Name)
			}
		}
	}
	return nil
}
