// Package schema defines tables and indexes, and where their rows lie in the key space.
//
// Invariants:
//  1. A Table in the catalog is immutable. A change is a modified Clone with a later Version.
//  2. An ID is never reused, so a dropped table's rows can never surface in a new one.
//  3. An index entry is a pure function of its item: replaying the log rebuilds it.
package schema

import (
	"maps"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/item"
)

// ID names a key space: a table, an index, or one of the system's own.
type ID uint32

// FirstUserID is the lowest ID of a table or index. Those below belong to the system.
const FirstUserID ID = 64

// Ref names a table as of a definition, which whoever serves the request must have seen too.
type Ref struct {
	ID      ID
	Version uint64
}

// Table is a table's definition. The catalog assigns IDs and Version.
type Table struct {
	ID       ID
	Version  uint64 // of the catalog, when the definition last changed
	Name     string
	Created  time.Time
	Key      KeySchema
	Indexes  []Index           `json:",omitempty"`
	Tags     map[string]string `json:",omitempty"`
	Ranged   bool              `json:",omitempty"` // placed by partition key, not by its hash
	Stream   *Stream           `json:",omitempty"` // the latest, which may be disabled
	Expiry   *Expiry           `json:",omitempty"` // set while time to live is enabled
	Recovery *Recovery         `json:",omitempty"` // set while point-in-time recovery is enabled
	Phase    Phase             `json:",omitempty"`
	Filled   time.Time         `json:",omitzero"` // when the restore or import that made it ended
	Settings TableSettings
}

// Phase is a table's stage of life. Only a ready table takes requests for items or changes of definition.
type Phase string

// The phases.
const (
	Ready   Phase = ""
	Filling Phase = "filling" // by a restore or an import
	Leaving Phase = "leaving" // deleted, but a backup, export or restore has yet to finish reading it
)

// Began returns when the table's history begins.
func (t *Table) Began() time.Time {
	if t.Filled.IsZero() {
		return t.Created
	}
	return t.Filled
}

// Stream is a table's change stream.
type Stream struct {
	ID      ID
	Label   string
	View    StreamView
	Enabled bool
}

// StreamView says which images a stream's records hold.
type StreamView string

// The stream views.
const (
	KeysOnlyView  StreamView = "KEYS_ONLY"
	NewImageView  StreamView = "NEW_IMAGE"
	OldImageView  StreamView = "OLD_IMAGE"
	BothImageView StreamView = "NEW_AND_OLD_IMAGES"
)

// Expiry is a table's time-to-live setting. ID is the key space of its expiry index.
type Expiry struct {
	ID        ID
	Attribute string
}

// Recovery is a table's point-in-time recovery setting, which holds back the trimming of the log.
type Recovery struct {
	Since  time.Time
	Period time.Duration
}

// Earliest returns the oldest time to which the table can be restored.
func (r *Recovery) Earliest(now time.Time) time.Time {
	if start := now.Add(-r.Period); start.After(r.Since) {
		return start
	}
	return r.Since
}

// Ref returns a reference to this definition.
func (t *Table) Ref() Ref { return Ref{t.ID, t.Version} }

// Index returns the named index, or nil.
func (t *Table) Index(name string) *Index {
	return t.findIndex(func(x Index) bool { return x.Name == name })
}

// IndexByID returns the index with the given ID, or nil.
func (t *Table) IndexByID(id ID) *Index {
	return t.findIndex(func(x Index) bool { return x.ID == id })
}

func (t *Table) findIndex(matches func(Index) bool) *Index {
	if i := slices.IndexFunc(t.Indexes, matches); i >= 0 {
		return &t.Indexes[i]
	}
	return nil
}

// Clone returns a copy whose indexes, tags and pointer fields can be changed. Key schemas,
// projections and whatever Settings points to stay shared: replace them, do not modify them.
func (t *Table) Clone() *Table {
	c := *t
	c.Indexes, c.Tags = slices.Clone(t.Indexes), maps.Clone(t.Tags)
	c.Stream, c.Expiry, c.Recovery = clone(t.Stream), clone(t.Expiry), clone(t.Recovery)
	return &c
}

func clone[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

// KeyAttribute is one attribute of a key.
type KeyAttribute struct {
	Name string
	Type item.Type
}

// KeySchema lists a key's attributes. Only a global index has more than one of a kind.
type KeySchema struct {
	Hash  []KeyAttribute
	Range []KeyAttribute `json:",omitempty"`
}

// All returns the hash attributes, then the range attributes.
func (k KeySchema) All() []KeyAttribute { return slices.Concat(k.Hash, k.Range) }

// KeyNames returns the attributes that identify a row of the table, or of its index x if that is
// not nil. They are what a LastEvaluatedKey holds.
func (t *Table) KeyNames(x *Index) []string { return t.appendKeyNames(make([]string, 0, 4), x) }

func (t *Table) appendKeyNames(names []string, x *Index) []string {
	key := t.KeyOf(x)
	for _, attributes := range [...][]KeyAttribute{t.Key.Hash, t.Key.Range, key.Hash, key.Range} {
		for _, a := range attributes {
			if !slices.Contains(names, a.Name) {
				names = append(names, a.Name)
			}
		}
	}
	return names
}

// Spaces returns the IDs of the table and of everything that is derived from it and has rows.
func (t *Table) Spaces() []ID {
	spaces := []ID{t.ID}
	for _, x := range t.Indexes {
		spaces = append(spaces, x.ID)
	}
	if t.Expiry != nil {
		spaces = append(spaces, t.Expiry.ID)
	}
	return spaces
}
