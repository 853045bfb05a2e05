package catalog

import (
	"bytes"
	"slices"

	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
)

// Feed is a partition as a source of change streams: one checkpoint for all of them. There are feeds
// only while some stream is not complete. A child's feed begins when those of its parents have closed.
type Feed struct {
	Begun  uint64   // the catalog version that added it
	Closed uint64   `json:",omitempty"` // the version that recorded its final frame
	After  int64    `json:",omitempty"` // all its frames were committed after this time
	At     log.Head // every stream has its changes up to here; Seq is zero before the first checkpoint
	Lanes  []Lane   // in key order
}

// Lane is a span of a partition that has a shard of its own in every stream. DynamoDB's consumers
// know of one parent for a shard, and would start a merged one before its other parent had been
// read. So shards never merge: a merged partition keeps a lane for each lane of its parents.
type Lane struct {
	Span   schema.Span
	Parent ShardID `json:",omitzero"`
}

// LaneOf returns the lane that holds a key of the partition.
func (f *Feed) LaneOf(key schema.Key) uint32 {
	lane := 0
	for lane+1 < len(f.Lanes) && !f.Lanes[lane].Span.Contains(key) {
		lane++
	}
	return uint32(lane)
}

// serves reports whether the feed, which may be nil, was still open when the stream began.
func (f *Feed) serves(stream *Stream) bool {
	return f != nil && (f.Closed == 0 || f.Closed > stream.From)
}

func (s *State) beginFeeds() {
	if len(s.Feeds) > 0 {
		return
	}
	for id, p := range s.Partitions {
		if p.Phase == Active || p.Phase == Planned && len(p.Parents) == 0 {
			s.Feeds[id] = &Feed{Begun: s.Version, After: p.Origin.Time, Lanes: []Lane{{Span: p.Span}}}
		}
	}
}

// AdvanceFeed records a checkpoint in a draft, if the feed is still the one begun at that version.
func (s *State) AdvanceFeed(id PartitionID, begun uint64, at log.Head) {
	if feed := s.Feeds[id]; feed == nil || feed.Begun != begun || feed.At.Seq >= at.Seq {
		return
	}
	feed := edit(s.Feeds, id)
	if feed.At = at; at.Mark != log.Final {
		return
	}
	feed.Closed = s.Version
	for _, child := range s.Partitions[id].Children {
		if p := s.Partitions[child]; !s.AwaitsFeed(p) {
			s.Feeds[child] = s.inherit(p)
		}
	}
}

// AwaitsFeed reports whether a partition's feed is yet to begin, because an ancestor's is open.
func (s *State) AwaitsFeed(p *Partition) bool {
	return slices.ContainsFunc(s.Ancestors(p), func(ancestor *Partition) bool {
		feed := s.Feeds[ancestor.ID]
		return feed != nil && feed.Closed == 0
	})
}

// inherit returns the feed of a child whose parents have been relayed.
func (s *State) inherit(child *Partition) *Feed {
	feed := &Feed{Begun: s.Version}
	for _, id := range child.Parents {
		parent := s.Feeds[id]
		if parent == nil { // half of a merge, closed before there were feeds
			continue
		}
		feed.After, feed.At.Catalog = max(feed.After, parent.At.Time), max(feed.At.Catalog, parent.At.Catalog)
		for i, lane := range parent.Lanes {
			if span := lane.Span.Intersect(child.Span); !span.Empty() {
				feed.Lanes = append(feed.Lanes, Lane{span, ShardID{id, uint32(i)}})
			}
		}
	}
	feed.At.Time = feed.After
	slices.SortFunc(feed.Lanes, func(a, b Lane) int { return bytes.Compare(a.Span.Start, b.Span.Start) })
	feed.Lanes[0].Span.Start, feed.Lanes[len(feed.Lanes)-1].Span.End = child.Span.Start, child.Span.End
	return feed
}
