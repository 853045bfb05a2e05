package schema

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace-db/millrace/internal/item"
)

// Key is a row's address within its table or index:
//
//	table row   = placement | sort key
//	index entry = placement | sort keys | table row
//	placement   = 0 | hash | partition key, or 1 | table id | partition key in a ranged table
//
// Partitions divide the placements of all tables, so one partition key never spans two.
type Key []byte

const (
	hashed byte = iota
	ranged

	hashedPrefixLen = 1 + 8
)

// Span is the keys from Start up to, but not including, End.
type Span struct {
	Start, End Key
}

// Everything is the span of all keys.
func Everything() Span { return Span{End: Key{ranged + 1}} }

// Prefixed is the span of the keys that begin with prefix, which must hold a byte below 0xff.
func Prefixed(prefix Key) Span {
	end := slices.Clone(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return Span{prefix, end}
}

// Segment is the i'th of n equal slices of the hash space. The last also holds all ranged tables.
func Segment(i, n int) Span {
	boundary := func(i int) Key {
		hash, _ := bits.Div64(uint64(i), 0, uint64(n))
		return HashBoundary(hash)
	}
	span := Everything()
	if i > 0 {
		span.Start = boundary(i)
	}
	if i+1 < n {
		span.End = boundary(i + 1)
	}
	return span
}

// HashBoundary is the lowest placement with the given hash.
func HashBoundary(hash uint64) Key { return binary.BigEndian.AppendUint64(Key{hashed}, hash) }

// HashedKey places a row of the system's own by the hash of its name.
func HashedKey(name []byte) Key { return append(HashBoundary(xxhash.Sum64(name)), name...) }

// Next is the lowest key above k.
func (k Key) Next() Key { return append(slices.Clip(k), 0) }

// Contains reports whether k lies in the span.
func (s Span) Contains(k Key) bool {
	return bytes.Compare(s.Start, k) <= 0 && bytes.Compare(k, s.End) < 0
}

// Empty reports whether no key lies in the span.
func (s Span) Empty() bool { return bytes.Compare(s.Start, s.End) >= 0 }

// Equal reports whether two spans have the same bounds.
func (s Span) Equal(other Span) bool {
	return bytes.Equal(s.Start, other.Start) && bytes.Equal(s.End, other.End)
}

// Intersect returns the keys that lie in both spans.
func (s Span) Intersect(other Span) Span {
	if bytes.Compare(other.Start, s.Start) > 0 {
		s.Start = other.Start
	}
	if bytes.Compare(other.End, s.End) < 0 {
		s.End = other.End
	}
	return s
}

// Overlaps reports whether some key lies in both spans.
func (s Span) Overlaps(other Span) bool { return !s.Intersect(other).Empty() }

// After returns the part of the span that a read resuming after k has yet to cover.
func (s Span) After(k Key, reverse bool) Span {
	if reverse {
		return s.Intersect(Span{s.Start, k})
	}
	return s.Intersect(Span{k.Next(), s.End})
}

// ItemKey returns the key of an item, whose key attributes must have been checked.
func (t *Table) ItemKey(it item.Item) Key {
	return t.appendKey(make(Key, 0, 64), nil, it)
}

// IndexKey returns the key in index x of the item at key, or nil if the index leaves it out.
func (t *Table) IndexKey(x *Index, key Key, it item.Item) Key {
	if !it.Exists() {
		return nil
	}
	entry := t.appendKey(make(Key, 0, 64+len(key)), x, it)
	if entry == nil {
		return nil
	}
	return append(entry, key...)
}

// RowKey returns the key of an item in the table, or in its index x if that is not nil.
func (t *Table) RowKey(x *Index, it item.Item) Key {
	if x == nil {
		return t.ItemKey(it)
	}
	return t.IndexKey(x, t.ItemKey(it), it)
}

// KeyOf returns the key schema of the table, or of its index x if that is not nil.
func (t *Table) KeyOf(x *Index) KeySchema {
	if x == nil {
		return t.Key
	}
	return x.Key
}

func (t *Table) appendKey(dst Key, x *Index, it item.Item) Key {
	var hash, sort [MaxKeyAttributes]item.Value
	schema := t.KeyOf(x)
	if !collect(hash[:], schema.Hash, MaxHashKeySize, it) || !collect(sort[:], schema.Range, MaxRangeKeySize, it) {
		return nil
	}
	return appendValues(t.appendPlacement(dst, x, hash[:len(schema.Hash)]), sort[:len(schema.Range)])
}

// collect reads an item's key values, and reports whether all are fit to be keys.
func collect(values []item.Value, attributes []KeyAttribute, maxSize int, it item.Item) bool {
	for i, a := range attributes {
		if values[i] = it.Get(a.Name); a.Fault(values[i], maxSize) != NoFault {
			return false
		}
	}
	return true
}

func (t *Table) appendPlacement(dst Key, x *Index, hash []item.Value) Key {
	if t.Ranged && (x == nil || x.Kind == Local) {
		return appendValues(t.appendRangedPrefix(dst), hash)
	}
	at := len(dst)
	dst = appendValues(append(dst, make(Key, hashedPrefixLen)...), hash)
	binary.BigEndian.PutUint64(dst[at+1:], xxhash.Sum64(dst[at+hashedPrefixLen:]))
	return dst
}

func (t *Table) appendRangedPrefix(dst Key) Key {
	return binary.BigEndian.AppendUint32(append(dst, ranged), uint32(t.ID))
}

func appendValues(dst Key, values []item.Value) Key {
	for _, v := range values {
		dst = v.AppendKey(dst)
	}
	return dst
}

// Bounds limits one key attribute. An absent value is no limit.
type Bounds struct {
	Low, High         item.Value
	LowOpen, HighOpen bool       // the value itself is excluded
	Prefix            item.Value // begins_with
}

// QuerySpan returns the rows of the table, or of its index x, that have the given hash values, whose
// leading range attributes equal the given values, and whose next range attribute is within bounds.
func (t *Table) QuerySpan(x *Index, hash, equal []item.Value, next Bounds) Span {
	return next.within(appendValues(t.appendPlacement(make(Key, 0, 64), x, hash), equal))
}

// RangedSpan returns the rows of a ranged table whose partition key is within bounds.
func (t *Table) RangedSpan(hash Bounds) Span { return hash.within(t.appendRangedPrefix(nil)) }

func (b Bounds) within(prefix Key) Span {
	prefix = slices.Clip(prefix)
	if len(b.Prefix) > 0 {
		return Prefixed(b.Prefix.AppendKeyPrefix(prefix))
	}
	span := Prefixed(prefix)
	if len(b.Low) > 0 {
		if span.Start = b.Low.AppendKey(prefix); b.LowOpen {
			span.Start = Prefixed(span.Start).End
		}
	}
	if len(b.High) > 0 {
		if span.End = b.High.AppendKey(prefix); !b.HighOpen {
			span.End = Prefixed(span.End).End
		}
	}
	return span
}
