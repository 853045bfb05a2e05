package schema

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace-db/millrace/internal/item"
)

// FormatKeyValue spells a partition key for a person: text as it is, binary in base64.
func FormatKeyValue(v item.Value) string {
	switch v.Type() {
	case item.Number:
		return string(v.AppendDecimal(nil))
	case item.Binary:
		return base64.StdEncoding.EncodeToString(v.Bytes())
	}
	return strings.ToValidUTF8(string(v.Bytes()), "\uFFFD")
}

// DescribeBoundary spells a boundary: "start", "end", a hash in hex, or a ranged table and a key.
func DescribeBoundary(at Key, tables map[ID]*Table) string {
	switch id := at.RangedTable(); {
	case len(at) == 0:
		return "start"
	case bytes.Equal(at, Everything().End):
		return "end"
	case id == 0:
		return fmt.Sprintf("%016x", at.Hash())
	case tables[id] == nil:
		return fmt.Sprintf("(deleted table %d)", id)
	default:
		_, value := tables[id].Placement(at)
		return tables[id].Name + ":" + FormatKeyValue(value)
	}
}

// ParseHashBoundary reads the leading hex digits of a hash, so "8" is the middle of the hash space.
func ParseHashBoundary(text string) (Key, error) {
	const digits = 16
	hash, err := strconv.ParseUint(text, 16, 64)
	if err != nil || len(text) > digits {
		return nil, item.Invalidf("%q is not a hash of up to 16 hex digits; to split at a key, name its table too", text)
	}
	return HashBoundary(hash << (4 * (digits - len(text)))), nil
}

// ParseBoundary returns the boundary just below a partition key of the table, or of its index x,
// spelled as by FormatKeyValue.
func (t *Table) ParseBoundary(x *Index, text string) (Key, error) {
	hash := t.KeyOf(x).Hash
	if len(hash) > 1 {
		return nil, item.Invalidf("The partition key of %s has several attributes: split at a hash", x.Name)
	}
	value, err := item.NewString(text), error(nil)
	switch hash[0].Type {
	case item.Number:
		value, err = item.ParseNumber(text)
	case item.Binary:
		var raw []byte
		raw, err = base64.StdEncoding.DecodeString(text)
		value = item.NewBinary(raw)
	}
	if err != nil || hash[0].Fault(value, MaxHashKeySize) != NoFault {
		return nil, item.Invalidf("%q is not a value for the key %s, which has type %s", text, hash[0].Name, hash[0].Type)
	}
	return t.appendPlacement(nil, x, []item.Value{value}).Boundary(), nil
}
