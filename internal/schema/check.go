package schema

import (
	"strings"

	"github.com/millrace-db/millrace/internal/item"
)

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

// Attributes yields the hash attributes, then the range attributes, each with its largest size.
func (k KeySchema) Attributes(yield func(a KeyAttribute, maxSize int) bool) {
	for _, a := range k.Hash {
		if !yield(a, MaxHashKeySize) {
			return
		}
	}
	for _, a := range k.Range {
		if !yield(a, MaxRangeKeySize) {
			return
		}
	}
}

// Mismatch is an item.Invalid for a key attribute that is missing or of the wrong type. It cancels
// a transaction, where other faults refuse the request.
type Mismatch struct{ item.Invalid }

func (m Mismatch) Unwrap() error { return m.Invalid }

// ErrKeyMismatch refuses a key whose attributes are not the table's.
var ErrKeyMismatch error = Mismatch{"The provided key element does not match the schema"}

const (
	invalid  = item.BadParameter
	notValid = "One or more parameter values are not valid. "

	unsupportedUpdate = notValid + "The update expression attempted to update a secondary index key to a value that is not supported. "
)

// Check returns the error for a value that is unfit to look up: ErrKeyMismatch, or an item.Invalid.
func (a KeyAttribute) Check(v item.Value, maxSize int) error {
	switch fault := a.Fault(v, maxSize); {
	case fault == NoFault:
		return nil
	case fault == EmptyValue:
		return item.Invalid(notValid + a.cannotBeEmpty() + " Key: " + a.Name)
	case fault == TooLarge && maxSize == MaxHashKeySize:
		return item.Invalidf(invalid+"Size of hashkey has exceeded the maximum size limit of%d bytes", maxSize)
	case fault == TooLarge:
		return item.Invalidf(invalid+"Aggregated size of all range keys has exceeded the size limit of %d bytes", maxSize)
	default:
		return ErrKeyMismatch
	}
}

func (a KeyAttribute) cannotBeEmpty() string {
	kind := map[item.Type]string{item.String: "string", item.Binary: "binary", item.List: "list"}[a.Type]
	return "The AttributeValue for a key attribute cannot contain an empty " + kind + " value."
}

// Check refuses an item whose values for the key attributes are unfit to look up.
func (k KeySchema) Check(it item.Item) error {
	for a, maxSize := range k.Attributes {
		if err := a.Check(it.Get(a.Name), maxSize); err != nil {
			return err
		}
	}
	return nil
}

// CheckKey refuses anything but a whole key of the table, with no other attribute.
func (t *Table) CheckKey(key item.Item) error {
	if key.Len() != len(t.Key.Hash)+len(t.Key.Range) {
		return ErrKeyMismatch
	}
	return t.Key.Check(key)
}

// CheckItem refuses a new item with an attribute that is unfit for the table's key or an index's.
func (t *Table) CheckItem(it item.Item) error {
	for a, maxSize := range t.Key.Attributes {
		switch v := it.Get(a.Name); a.Fault(v, maxSize) {
		case NoFault:
		case Missing:
			return Mismatch{item.Invalid(invalid + "Missing the key " + a.Name + " in the item")}
		case WrongType:
			return Mismatch{item.Invalid(invalid + "Type mismatch for key " + a.Name + " expected: " + a.Type.String() + " actual: " + v.Type().String())}
		default:
			return a.Check(v, maxSize)
		}
	}
	return t.checkIndexKeys(nil, it, func(x *Index, a KeyAttribute) string {
		return notValid + "A value specified for a secondary index key is not supported. " + a.cannotBeEmpty() +
			" IndexName: " + x.Name + ", IndexKey: " + a.Name
	})
}

// CheckIndexKeys refuses a change that leaves an attribute unfit for an index keyed on it.
// Attributes unchanged from before, the item's previous state, pass: they may predate the index.
func (t *Table) CheckIndexKeys(before, after item.Item) error {
	return t.checkIndexKeys(before, after, func(_ *Index, a KeyAttribute) string {
		return unsupportedUpdate + a.cannotBeEmpty()
	})
}

// IsEmptyIndexKey recognizes the message with which CheckIndexKeys refuses an empty value.
func IsEmptyIndexKey(message string) bool { return strings.HasPrefix(message, unsupportedUpdate) }

// checkIndexKeys blames a global index before a local one, as DynamoDB does.
func (t *Table) checkIndexKeys(before, after item.Item, empty func(*Index, KeyAttribute) string) error {
	var local error
	for i := range t.Indexes {
		x := &t.Indexes[i]
		err := x.checkKey(before, after, empty)
		if err != nil && x.Kind != Local {
			return err
		}
		if local == nil {
			local = err
		}
	}
	return local
}

func (x *Index) checkKey(before, after item.Item, empty func(*Index, KeyAttribute) string) error {
	for a, maxSize := range x.Key.Attributes {
		v := after.Get(a.Name)
		switch fault := a.Fault(v, maxSize); {
		case fault <= Missing || item.Equal(v, before.Get(a.Name)):
		case fault == WrongType:
			return Mismatch{item.Invalid(invalid + "Type mismatch for Index Key " + a.Name +
				" Expected: " + a.Type.String() + " Actual: " + v.Type().String() + " IndexName: " + x.Name)}
		case fault == EmptyValue:
			return item.Invalid(empty(x, a))
		default:
			return item.Invalidf(invalid+"Size limit exceeded for Index Key %s Actual Size: %d bytes Max Size: %d bytes IndexName: %s",
				a.Name, v.Size(), maxSize, x.Name)
		}
	}
	return nil
}
