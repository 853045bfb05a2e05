package catalog

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/schema"
)

// Stream is a change stream. It is registered in the same change as its table's definition, and
// outlives both that setting and the table.
type Stream struct {
	ID        schema.ID
	Table     schema.ID
	TableName string
	Key       schema.KeySchema
	Label     string
	View      schema.StreamView
	Created   time.Time

	// It holds its table's changes in the frames whose catalog version is at least From and, once
	// Until is set, below that.
	From  uint64
	Until uint64    `json:",omitempty"`
	Ended time.Time `json:",omitzero"`

	Made   bool    `json:",omitempty"` // its JetStream stream exists, and must never be created again
	Shards []Shard `json:",omitempty"` // set once it is complete
}

// Holds reports whether the stream has the changes of frames at a catalog version.
func (s *Stream) Holds(version uint64) bool {
	return version >= s.From && (s.Until == 0 || version < s.Until)
}

// Complete reports whether the stream has ended and has all its records.
func (s *Stream) Complete() bool { return s.Shards != nil }

// Filling returns those streams of a table that are not complete.
func (s *State) Filling(table schema.ID) []*Stream { return s.filling[table] }

// EditStream replaces a draft's stream by a copy, which it returns. The copy's slices stay shared.
func (s *State) EditStream(id schema.ID) *Stream { return edit(s.Streams, id) }

// trackStream ends and begins streams as a table's definition changes. Either definition may be nil.
func (s *State) trackStream(before, after *schema.Table) {
	was, is := enabledStream(before), enabledStream(after)
	if was == is {
		return
	}
	if s.Streams[was] != nil {
		ended := s.EditStream(was)
		ended.Until, ended.Ended = s.Version, time.Now()
	}
	if is != 0 {
		s.Streams[is] = &Stream{
			ID: is, Table: after.ID, TableName: after.Name, Key: after.Key,
			Label: after.Stream.Label, View: after.Stream.View, Created: time.Now(), From: s.Version,
		}
		s.beginFeeds()
	}
}

func enabledStream(table *schema.Table) schema.ID {
	if table == nil || table.Stream == nil || !table.Stream.Enabled {
		return 0
	}
	return table.Stream.ID
}

// Drained reports whether a stream has ended, and every partition has been relayed past its end.
func (s *State) Drained(stream *Stream) bool {
	for _, feed := range s.Feeds {
		if feed.Closed == 0 && feed.At.Catalog < stream.Until {
			return false
		}
	}
	return stream.Until != 0
}

// CompleteStream closes the shards of a drained stream in a draft. The feeds go with the last such stream.
func (s *State) CompleteStream(id schema.ID) {
	stream := s.Streams[id]
	if stream == nil || stream.Complete() || !s.Drained(stream) {
		return
	}
	shards := s.ShardsOf(stream)
	for i := range shards {
		shards[i].Closed, shards[i].Last = true, s.Feeds[shards[i].ID.Partition].At.Time
	}
	s.EditStream(id).Shards = shards
	for _, other := range s.Streams {
		if !other.Complete() {
			return
		}
	}
	clear(s.Feeds)
}

// Shard is the part of a stream that comes from one lane of one partition.
type Shard struct {
	ID     ShardID
	Parent ShardID `json:",omitzero"`
	After  int64   `json:",omitempty"` // its records were committed after this time
	Last   int64   `json:",omitempty"` // and, once it is closed, not after this one
	Closed bool    `json:",omitempty"` // it has all its records
}

// ShardID names a shard within a stream. Parents sort before their children.
type ShardID struct {
	Partition PartitionID
	Lane      uint32 `json:",omitempty"`
}

// Compare orders shards.
func (id ShardID) Compare(other ShardID) int {
	return cmp.Or(cmp.Compare(id.Partition, other.Partition), cmp.Compare(id.Lane, other.Lane))
}

// ShardsOf returns a stream's shards in order of ID.
func (s *State) ShardsOf(stream *Stream) []Shard {
	if stream.Complete() {
		return stream.Shards
	}
	var shards []Shard
	for _, partition := range slices.Sorted(maps.Keys(s.Feeds)) {
		for lane := range s.Feeds[partition].Lanes {
			if shard, ok := s.Shard(stream, ShardID{partition, uint32(lane)}); ok {
				shards = append(shards, shard)
			}
		}
	}
	return shards
}

// Shard returns one shard of a stream, if it has it.
func (s *State) Shard(stream *Stream, id ShardID) (Shard, bool) {
	if stream.Complete() {
		if i := slices.IndexFunc(stream.Shards, func(shard Shard) bool { return shard.ID == id }); i >= 0 {
			return stream.Shards[i], true
		}
		return Shard{}, false
	}
	feed := s.Feeds[id.Partition]
	if !feed.serves(stream) || int(id.Lane) >= len(feed.Lanes) {
		return Shard{}, false
	}
	shard := Shard{ID: id, After: feed.After}
	if parent := feed.Lanes[id.Lane].Parent; s.Feeds[parent.Partition].serves(stream) {
		shard.Parent = parent
	}
	if feed.Closed != 0 {
		shard.Closed, shard.Last = true, feed.At.Time
	}
	return shard, true
}
