package schema

import (
	"encoding/binary"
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
	rangedPrefixLen = 1 + 4
)

// HashBoundary is the lowest placement with the given hash.
func HashBoundary(hash uint64) Key { return binary.BigEndian.AppendUint64(Key{hashed}, hash) }

// HashedKey places a row of the system's own by the hash of its name.
func HashedKey(name []byte) Key { return append(HashBoundary(xxhash.Sum64(name)), name...) }

// Next is the lowest key above k.
func (k Key) Next() Key { return append(slices.Clip(k), 0) }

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
