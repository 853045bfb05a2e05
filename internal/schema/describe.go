package schema

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/millrace-db/millrace/internal/item"
)

const rangedPrefixLen = 1 + 4

// RangedTable returns the table that a key belongs to, if that table is ranged, or else 0.
func (k Key) RangedTable() ID {
	if len(k) < rangedPrefixLen || k[0] != ranged {
		return 0
	}
	return ID(binary.BigEndian.Uint32(k[1:]))
}

// Hash returns a key's position in the hash space. All ranged tables lie at its very end.
func (k Key) Hash() uint64 {
	if len(k) > 0 && k[0] != hashed {
		return math.MaxUint64
	}
	var prefix [hashedPrefixLen]byte
	copy(prefix[:], k)
	return binary.BigEndian.Uint64(prefix[1:])
}

// Boundary returns the highest boundary that is not above a placement. Boundaries never fall inside
// a partition key.
func (k Key) Boundary() Key {
	if k.RangedTable() != 0 {
		return k
	}
	return HashBoundary(k.Hash())
}

// Edges returns the boundary just below a placement and, in the hash space, the one just above it.
func (k Key) Edges() []Key {
	if k.Hash() == math.MaxUint64 {
		return []Key{k.Boundary()}
	}
	return []Key{k.Boundary(), HashBoundary(k.Hash() + 1)}
}

// Halfway returns the boundary that halves the span's share of the hash space, or nil if it has none.
func (s Span) Halfway() Key {
	low, high := s.Start.Hash(), s.End.Hash()
	if high-low < 2 {
		return nil
	}
	return HashBoundary(low + (high-low)/2 + (high-low)%2)
}

// Divides reports whether a boundary leaves some of the span on each side.
func (s Span) Divides(at Key) bool {
	return s.Contains(at) && !bytes.Equal(at, s.Start) && !bytes.Equal(at, HashBoundary(0))
}

// Placement returns the part of a row's key that places it, and the partition key that this spells.
// Both are nil if the key is cut short, as the start of a scan may be.
func (t *Table) Placement(key Key) (Key, item.Value) {
	start := hashedPrefixLen
	if t.Ranged {
		start = rangedPrefixLen
	}
	if len(key) <= start || t.Ranged && key.RangedTable() != t.ID {
		return nil, nil
	}
	kind, rest := t.Key.Hash[0].Type, key[start:]
	length := numberKeyLen(rest)
	if kind != item.Number {
		if length = bytes.Index(rest, []byte{0, 1}); length >= 0 {
			return key[:start+length+2], append(item.Value{byte(kind)}, bytes.ReplaceAll(rest[:length], []byte{0, 0xff}, []byte{0})...)
		}
	}
	if length <= 0 {
		return nil, nil
	}
	return key[:start+length], append(item.Value{byte(kind)}, rest[:length]...)
}

// numberKeyLen measures the number that begins a key: zero's one byte, or a sign, an exponent and
// digits up to a terminator. It returns 0 if there is none.
func numberKeyLen(key []byte) int {
	zero := item.NewInt(0).Bytes()[0]
	if key[0] == zero {
		return 1
	}
	terminator := byte(0)
	if key[0] < zero {
		terminator = 0xff
	}
	if digits := bytes.IndexByte(key[min(2, len(key)):], terminator); digits > 0 {
		return 2 + digits + 1
	}
	return 0
}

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
