package schema

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/millrace-db/millrace/internal/item"
)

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
