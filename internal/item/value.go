// Package item holds DynamoDB's data model: values, items, exact numbers and ordered keys.
//
// A value is its stored bytes, so it is compared, filtered and written as JSON where it lies:
//
//	value    = type payload
//	S, B     = the bytes
//	N        = an encoding whose byte order is numeric order (number.go)
//	BOOL     = 0 | 1
//	L, sets  = { length value }
//	M, item  = { length name length value }
//
// Invariants:
//  1. The encoding is canonical: map names and set members are sorted and distinct, and a number
//     has one spelling. Two values are equal exactly when their bytes are.
//  2. Values are never modified. Accessors return slices of their receiver.
//  3. The empty value means "absent".
//
// Frames, snapshots and stores carry the version of this format.
package item

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
)

// Invalid is input that DynamoDB refuses with a ValidationException; the text is its message.
type Invalid string

func (e Invalid) Error() string { return string(e) }

// BadParameter begins many of those messages.
const BadParameter = "One or more parameter values were invalid: "

// Invalidf formats an Invalid.
func Invalidf(format string, args ...any) error { return Invalid(fmt.Sprintf(format, args...)) }

// Type is one of DynamoDB's ten value types. The numbers are stored.
type Type byte

// The value types.
const (
	Absent Type = iota
	String
	Number
	Binary
	StringSet
	NumberSet
	BinarySet
	Bool
	Null
	List
	Map
)

var typeNames = [...]string{"", "S", "N", "B", "SS", "NS", "BS", "BOOL", "NULL", "L", "M"}

// ParseType returns the type with the given wire name, or Absent.
func ParseType(name string) Type {
	return Type(max(0, slices.Index(typeNames[:], name)))
}

// String returns the type's wire name, such as "SS".
func (t Type) String() string { return typeNames[t] }

// IsScalar reports whether values of the type are ordered: S, N and B.
func (t Type) IsScalar() bool { return t >= String && t <= Binary }

// IsSet reports whether the type is SS, NS or BS.
func (t Type) IsSet() bool { return t >= StringSet && t <= BinarySet }

// Member returns the type of a set's members.
func (t Type) Member() Type { return t - StringSet + String }

// Value is an encoded attribute value.
type Value []byte

// NewString returns an S value.
func NewString(s string) Value { return append(Value{byte(String)}, s...) }

// NewBinary returns a B value.
func NewBinary(b []byte) Value { return append(Value{byte(Binary)}, b...) }

// NewNull returns the NULL value.
func NewNull() Value { return Value{byte(Null)} }

// NewBool returns a BOOL value.
func NewBool(b bool) Value {
	if b {
		return Value{byte(Bool), 1}
	}
	return Value{byte(Bool), 0}
}

// NewList returns an L value.
func NewList(elements []Value) Value { return appendSequence(nil, List, elements) }

// NewSet returns a set of type t, dropping repeated members. It reorders its argument.
func NewSet(t Type, members []Value) Value {
	return appendSequence(nil, t, distinct(members))
}

func distinct(members []Value) []Value {
	slices.SortFunc(members, Compare)
	return slices.CompactFunc(members, Equal)
}

func appendSequence(dst []byte, t Type, elements []Value) Value {
	dst = append(dst, byte(t))
	for _, element := range elements {
		dst = AppendField(dst, element)
	}
	return dst
}

// Type returns the value's type, or Absent.
func (v Value) Type() Type {
	if len(v) == 0 {
		return Absent
	}
	return Type(v[0])
}

// Bytes returns the content of an S or B value.
func (v Value) Bytes() []byte { return v[1:] }

// Bool returns the content of a BOOL value.
func (v Value) Bool() bool { return v[1] == 1 }

// Elements yields the elements of a list or the members of a set.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for rest := []byte(v[1:]); len(rest) > 0; {
			var element []byte
			if element, rest = cutField(rest); !yield(element) {
				return
			}
		}
	}
}

// Equal reports whether two values have the same type and content.
func Equal(a, b Value) bool { return bytes.Equal(a, b) }

// Compare orders two scalars of one type as DynamoDB does.
func Compare(a, b Value) int { return bytes.Compare(a, b) }

// AppendField appends a length and then the bytes, for CutField to split off again.
func AppendField[T ~string | ~[]byte](dst []byte, field T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

// cutField spells out binary.Uvarint so that it is inlined: every walk of a value spends its time here.
func cutField(b []byte) (field, rest []byte) {
	end := 0
	for i, c := range b {
		if end += int(c&0x7f)<<(7*uint(i)) + 1; c < 0x80 {
			return b[i+1 : end : end], b[end:]
		}
	}
	panic("item: a length is cut short")
}
