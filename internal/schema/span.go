package schema

import (
	"bytes"
	"math/bits"
	"slices"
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
