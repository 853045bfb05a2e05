package schema

import (
	"github.com/millrace-db/millrace/internal/item"
)

// IndexKind says who keeps an index and how it is partitioned.
type IndexKind string

// The kinds of index.
const (
	Global  IndexKind = "global"  // by term, built from the log by indexers
	Local   IndexKind = "local"   // under the item's partition key, written with the item
	Scatter IndexKind = "scatter" // a GSI to users, but written with the item, in its partition
)

// Projection says which attributes an index holds.
type Projection string

// The projections.
const (
	ProjectAll      Projection = "ALL"
	ProjectKeys     Projection = "KEYS_ONLY"
	ProjectIncluded Projection = "INCLUDE"
)

// Index is a secondary index's definition.
type Index struct {
	ID          ID
	Name        string
	Kind        IndexKind
	Key         KeySchema
	Projection  Projection
	Included    []string `json:",omitempty"`
	Backfilling bool     `json:",omitempty"` // added to a live table; the catalog clears it
	Settings    IndexSettings
}

// Project returns the part of an item that index x holds.
func (t *Table) Project(x *Index, it item.Item) item.Item {
	if x.Projection == ProjectAll {
		return it
	}
	var names [32]string // room for any index, so that a write allocates only its entry
	return it.Pick(append(t.appendKeyNames(names[:0], x), x.Included...))
}

// EntryChange is what a change to an item does to one index. Either key may be empty.
type EntryChange struct {
	Remove Key
	Put    Key
	Entry  item.Item
}

// EntryChange returns what replacing the item at key, before by after, does to index x.
func (t *Table) EntryChange(x *Index, key Key, before, after item.Item) EntryChange {
	change := EntryChange{Remove: t.IndexKey(x, key, before), Put: t.IndexKey(x, key, after)}
	if change.Put != nil {
		change.Entry = t.Project(x, after)
	}
	if change.Put != nil && string(change.Remove) == string(change.Put) {
		if string(t.Project(x, before)) == string(change.Entry) {
			return EntryChange{}
		}
		change.Remove = nil
	}
	return change
}
