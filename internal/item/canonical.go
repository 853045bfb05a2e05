package item

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"
)

// Canonical reports whether any bytes are an item, exactly as ReadItem could have returned it.
// Everything else in this package trusts its input.
func Canonical(b []byte) bool { return Value(b).Type() == Map && canonical(b, 0) }

// CutField splits off the bytes after a length in any input. Both results are empty if that is too great, or is
// not spelled in the shortest way. No field may be empty, so that needs no other sign.
func CutField(b []byte) (field, rest []byte) {
	length, width := binary.Uvarint(b)
	if width <= 0 || length > uint64(len(b)-width) || width > 1 && b[width-1] == 0 {
		return nil, nil
	}
	end := width + int(length)
	return b[width:end:end], b[end:]
}

// canonical reports whether any bytes are a value in its one encoding, at a depth that is allowed.
func canonical(v Value, depth int) bool {
	if len(v) == 0 || depth > MaxDepth {
		return false
	}
	switch content := v.Bytes(); v.Type() {
	case String:
		return utf8.Valid(content)
	case Number:
		return canonicalNumber(v)
	case Binary:
		return true
	case Bool:
		return len(content) == 1 && content[0] <= 1
	case Null:
		return len(content) == 0
	case StringSet, NumberSet, BinarySet:
		return canonicalSet(content, v.Type().Member())
	case List:
		return canonicalList(content, depth+1)
	case Map:
		return canonicalMap(content, depth+1)
	default:
		return false
	}
}

// canonicalNumber spells a number out and reads it back.
func canonicalNumber(v Value) bool {
	const shortest, longest = 5, 24 // of any but zero: a type, a sign, an exponent, up to 20 pairs and an end
	if len(v) < shortest || len(v) > longest {
		return Equal(v, Value{byte(Number), zero})
	}
	var text [48]byte
	again, err := ParseNumber(string(v.AppendDecimal(text[:0])))
	return err == nil && Equal(v, again)
}

func canonicalSet(rest []byte, t Type) bool {
	var previous, member Value
	for ; len(rest) > 0; previous = member {
		if member, rest = CutField(rest); member.Type() != t || !canonical(member, 0) || Compare(previous, member) >= 0 {
			return false
		}
	}
	return previous != nil
}

func canonicalList(rest []byte, depth int) bool {
	for len(rest) > 0 {
		var element []byte
		if element, rest = CutField(rest); !canonical(element, depth) {
			return false
		}
	}
	return true
}

func canonicalMap(rest []byte, depth int) bool {
	var previous, name []byte
	for ; len(rest) > 0; previous = name {
		if name, rest = CutField(rest); bytes.Compare(previous, name) >= 0 || len(name) > MaxNameSize || !utf8.Valid(name) {
			return false
		}
		var value []byte
		if value, rest = CutField(rest); !canonical(value, depth) {
			return false
		}
	}
	return true
}
