package catalog

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
)

// ServiceID names a running service. It lasts as long as the service's data directory.
type ServiceID string

// State is the catalog at one version. It and all that it points to are immutable, except in the
// draft that Update hands out, where map entries may be added, replaced and deleted.
type State struct {
	Version uint64 `json:"-"`
	Database
	Tables      map[schema.ID]*schema.Table
	Partitions  map[PartitionID]*Partition
	IndexRanges map[schema.ID]*IndexRange
	Streams     map[schema.ID]*Stream
	Feeds       map[PartitionID]*Feed
	// Records belong to packages above this one: see Shelf.
	Records map[string]*Record

	byName  map[string]*schema.Table
	byIndex map[schema.ID][]*IndexRange
	filling map[schema.ID][]*Stream // by table
	active  []*Partition            // in key order
}

// Database is what the catalog says of the whole.
type Database struct {
	ID            string // keeps one database's directories from being used with another's log
	Secret        string // authenticates calls between services
	NextID        schema.ID
	NextPartition PartitionID
	Drops         uint64 // grows whenever a key space is dropped
	Buried        int64  // when the last frame of any deleted partition was committed
}

// PartitionID numbers partitions from 1. Children have higher numbers than their parents.
type PartitionID uint32

// Phase is a partition's stage of life.
type Phase string

// The phases. The active partitions, with those closed whose children are still planned, tile the key space.
const (
	Planned Phase = "planned" // its log may not exist yet
	Active  Phase = "active"
	Closed  Phase = "closed" // its log has its final frame
)

// Partition is a span of placements across all tables, with one log and one owner.
type Partition struct {
	ID       PartitionID
	Span     schema.Span
	Phase    Phase
	Parents  []PartitionID `json:",omitempty"`
	Children []PartitionID `json:",omitempty"` // set on an active partition, they order it to close
	Origin   log.Head      // the position before its first frame
	End      log.Head      `json:",omitzero"` // its final frame, once closed

	Owner     ServiceID   `json:",omitempty"`
	Standbys  []ServiceID `json:",omitempty"`
	Successor ServiceID   `json:",omitempty"` // is to own it once it has caught up
	Handover  bool        `json:",omitempty"` // the last owner was alive when replaced, and will release

	Snapshot *Snapshot `json:",omitempty"`
	Litter   []string  `json:",omitempty"` // snapshot logs that are unfinished or replaced
	Trimmed  log.Head  `json:",omitzero"`  // the last frame that may have been cut from the log
	Reached  uint64    `json:",omitempty"` // the log has been this long, which a log that lost its end cannot tell
}

// Snapshot is a log of a partition's rows as they were at a position.
type Snapshot struct {
	Log   string
	At    log.Head
	Bytes uint64
}

// LogName names the partition's log.
func (id PartitionID) LogName() string { return fmt.Sprintf("partition.%d", id) }

// Kept returns the position after which the partition's log is whole.
func (p *Partition) Kept() log.Head {
	if p.Trimmed.Seq > 0 {
		return p.Trimmed
	}
	return p.Origin
}

// HeldBy reports whether the service is the partition's owner or a standby.
func (p *Partition) HeldBy(service ServiceID) bool {
	return p.Owner == service || slices.Contains(p.Standbys, service)
}

// IndexRange is a span of a global index. Its ID is also its key space on the indexers that hold it.
type IndexRange struct {
	ID       schema.ID
	Table    schema.ID
	Index    schema.ID
	Span     schema.Span
	Holders  []ServiceID `json:",omitempty"`
	Leaving  []ServiceID `json:",omitempty"` // holders to let go once all the others have built it
	Built    bool        `json:",omitempty"` // some holder has finished its backfill
	Replaces []schema.ID `json:",omitempty"` // ranges to drop once all their successors are built
}

// HeldBy reports whether the service is one of the range's holders.
func (r *IndexRange) HeldBy(service ServiceID) bool { return slices.Contains(r.Holders, service) }

// Table returns the named table, or nil.
func (s *State) Table(name string) *schema.Table { return s.byName[name] }

// Active returns the active partitions in key order.
func (s *State) Active() []*Partition { return s.active }

// Locate returns the active partition that holds a key. It is nil for a moment during a merge.
func (s *State) Locate(key schema.Key) *Partition {
	i, _ := slices.BinarySearchFunc(s.active, key, func(p *Partition, key schema.Key) int {
		if bytes.Compare(p.Span.End, key) <= 0 {
			return -1
		}
		return 1
	})
	if i < len(s.active) && s.active[i].Span.Contains(key) {
		return s.active[i]
	}
	return nil
}

// RangesOf returns the ranges of a global index, built or not, in order of their first keys.
func (s *State) RangesOf(index schema.ID) []*IndexRange { return s.byIndex[index] }

// NewID allots an ID in a draft.
func (s *State) NewID() schema.ID {
	s.NextID++
	return s.NextID - 1
}

// EditPartition replaces a draft's partition by a copy, which it returns. The copy's slices stay shared.
func (s *State) EditPartition(id PartitionID) *Partition { return edit(s.Partitions, id) }

// EditRange replaces a draft's index range by a copy, which it returns. The copy's slices stay shared.
func (s *State) EditRange(id schema.ID) *IndexRange { return edit(s.IndexRanges, id) }

func edit[K comparable, V any](m map[K]*V, key K) *V {
	m[key] = new(*m[key])
	return m[key]
}

// Clone returns a draft of the next state. Table, Active, Locate and RangesOf go on describing s.
func (s *State) Clone() *State {
	c := *s
	c.Tables, c.Partitions = maps.Clone(s.Tables), maps.Clone(s.Partitions)
	c.IndexRanges, c.Records = maps.Clone(s.IndexRanges), maps.Clone(s.Records)
	c.Streams, c.Feeds = maps.Clone(s.Streams), maps.Clone(s.Feeds)
	return &c
}

// NewState returns the state of a catalog with nothing in it.
func NewState() *State {
	return &State{
		Tables:      map[schema.ID]*schema.Table{},
		Partitions:  map[PartitionID]*Partition{},
		IndexRanges: map[schema.ID]*IndexRange{},
		Streams:     map[schema.ID]*Stream{},
		Feeds:       map[PartitionID]*Feed{},
		Records:     map[string]*Record{},
	}
}

// Seal builds the look-ups of a finished draft, and returns it.
func (s *State) Seal() *State {
	s.byName, s.active = make(map[string]*schema.Table, len(s.Tables)), nil
	s.byIndex = make(map[schema.ID][]*IndexRange, len(s.IndexRanges))
	for _, table := range s.Tables {
		s.byName[table.Name] = table
	}
	for _, p := range s.Partitions {
		if p.Phase == Active {
			s.active = append(s.active, p)
		}
	}
	slices.SortFunc(s.active, func(a, b *Partition) int { return bytes.Compare(a.Span.Start, b.Span.Start) })
	s.filling = map[schema.ID][]*Stream{}
	for _, stream := range s.Streams {
		if !stream.Complete() {
			s.filling[stream.Table] = append(s.filling[stream.Table], stream)
		}
	}
	for _, r := range s.IndexRanges {
		s.byIndex[r.Index] = append(s.byIndex[r.Index], r)
	}
	for _, ranges := range s.byIndex {
		slices.SortFunc(ranges, func(a, b *IndexRange) int { return bytes.Compare(a.Span.Start, b.Span.Start) })
	}
	return s
}
