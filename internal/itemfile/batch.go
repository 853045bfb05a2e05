package itemfile

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"

	"github.com/millrace-db/millrace/internal/item"
)

// A batch carries items to a Millrace server in their stored form, which saves both sides the JSON:
//
//	batch = version length table { length item }
const (
	batchVersion = 1 // covers the format of items too

	// MaxBatchItems is the most items that a batch may hold.
	MaxBatchItems = 1000
)

// NewBatch returns a batch of items for a table.
func NewBatch(table string, items []item.Item) []byte {
	size := 1 + binary.MaxVarintLen32 + len(table)
	for _, it := range items {
		size += binary.MaxVarintLen32 + len(it)
	}
	batch := appendField(append(make([]byte, 0, size), batchVersion), []byte(table))
	for _, it := range items {
		batch = appendField(batch, it)
	}
	return batch
}

func appendField(dst, field []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

// ParseBatch reads a batch from anyone. Each item is a slice of it, and is byte for byte what
// item.ReadItem could have returned. Whether the table takes it is for Check to say.
func ParseBatch(batch []byte) (table string, items []item.Item, err error) {
	if len(batch) == 0 || batch[0] != batchVersion {
		return "", nil, item.Invalidf("The request is not a batch of version %d", batchVersion)
	}
	name, rest := cutField(batch[1:])
	if len(name) == 0 {
		return "", nil, item.Invalid("The batch names no table")
	}
	for len(rest) > 0 {
		if len(items) == MaxBatchItems {
			return "", nil, item.Invalidf("A batch may hold %d items", MaxBatchItems)
		}
		var it []byte
		if it, rest = cutField(rest); item.Value(it).Type() != item.Map || !canonical(it, 0) {
			return "", nil, item.Invalidf("Item %d of the batch is malformed", len(items)+1)
		}
		items = append(items, it)
	}
	return string(name), items, nil
}

// cutField splits off the bytes after a length. Both results are empty if that is too great, or is
// not spelled in the shortest way. No field of a batch may be empty, so that needs no other sign.
func cutField(b []byte) (field, rest []byte) {
	length, width := binary.Uvarint(b)
	if width <= 0 || length > uint64(len(b)-width) || width > 1 && b[width-1] == 0 {
		return nil, nil
	}
	end := width + int(length)
	return b[width:end:end], b[end:]
}

// canonical reports whether any bytes are a value in its one encoding, at a depth that is allowed.
func canonical(v item.Value, depth int) bool {
	if len(v) == 0 || depth > item.MaxDepth {
		return false
	}
	switch content := v.Bytes(); v.Type() {
	case item.String:
		return utf8.Valid(content)
	case item.Number:
		return canonicalNumber(v)
	case item.Binary:
		return true
	case item.Bool:
		return len(content) == 1 && content[0] <= 1
	case item.Null:
		return len(content) == 0
	case item.StringSet, item.NumberSet, item.BinarySet:
		return canonicalSet(content, v.Type().Member())
	case item.List:
		return canonicalList(content, depth+1)
	case item.Map:
		return canonicalMap(content, depth+1)
	default:
		return false
	}
}

// canonicalNumber spells a number out and reads it back.
func canonicalNumber(v item.Value) bool {
	const shortest, longest = 5, 24 // of any but zero: a type, a sign, an exponent, up to 20 pairs and an end
	if len(v) < shortest || len(v) > longest {
		return item.Equal(v, zero)
	}
	var text [48]byte
	again, err := item.ParseNumber(string(v.AppendDecimal(text[:0])))
	return err == nil && item.Equal(v, again)
}

var zero = item.NewInt(0)

func canonicalSet(rest []byte, t item.Type) bool {
	var previous, member item.Value
	for ; len(rest) > 0; previous = member {
		if member, rest = cutField(rest); member.Type() != t || !canonical(member, 0) || item.Compare(previous, member) >= 0 {
			return false
		}
	}
	return previous != nil
}

func canonicalList(rest []byte, depth int) bool {
	for len(rest) > 0 {
		var element []byte
		if element, rest = cutField(rest); !canonical(element, depth) {
			return false
		}
	}
	return true
}

func canonicalMap(rest []byte, depth int) bool {
	for previous, name := []byte(nil), []byte(nil); len(rest) > 0; previous = name {
		if name, rest = cutField(rest); bytes.Compare(previous, name) >= 0 || len(name) > maxNameSize || !utf8.Valid(name) {
			return false
		}
		var value []byte
		if value, rest = cutField(rest); !canonical(value, depth) {
			return false
		}
	}
	return true
}
