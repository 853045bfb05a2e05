package history

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
)

// A log can only be read forwards, so an item's history is read in steps, each further back than the last.
const (
	firstStepBytes   = 256 << 10
	largestStepBytes = 16 << 20
	// A timeline ends after this much log, or this much of images, and says where to go on.
	mostSearchedBytes = 256 << 20
	mostImageBytes    = 2 << 20
	// clockSkew is how long before a table's creation another service may have dated its first write.
	clockSkew = time.Minute
)

// Inquiry asks for an item's versions.
type Inquiry struct {
	Table  *schema.Table
	Key    item.Item
	Since  time.Time // only versions after this
	Cursor int64     // from an earlier timeline's Next, or zero for the latest versions
	Limit  int       // exceeded only to keep together the versions of one commit
}

// Timeline is some of an item's versions.
type Timeline struct {
	Table     string
	Key       item.Item
	KeptSince time.Time // where the item's history begins
	Trimmed   bool      // the table is older than that
	Versions  []Version // newest first
	Next      int64     `json:",omitempty,string"` // the cursor for older ones, if there may be any
}

// Version is one change to an item.
type Version struct {
	Time     time.Time
	Action   string    // INSERT, MODIFY or REMOVE, as in a stream
	Expired  bool      `json:",omitempty"` // removed by time to live
	Old, New item.Item `json:",omitempty"`
	Changes  []Difference

	committed int64 // the time of its frame
}

// Versions returns an item's versions, newest first.
func (r *Reader) Versions(ctx context.Context, inquiry Inquiry) (*Timeline, error) {
	if err := inquiry.Table.CheckKey(inquiry.Key); err != nil {
		return nil, err
	}
	done, err := r.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	var s *search
	if err := r.onLogs(ctx, func(state *catalog.State) error {
		s = newSearch(state, inquiry)
		for _, p := range slices.Backward(partitionsOf(state, s.span)) {
			if err := r.searchIn(ctx, s, p); err != nil || s.Next != 0 {
				return err
			}
		}
		return nil
	}); err != nil {
		return nil, err
	}
	return &s.Timeline, nil
}

// search is a timeline in the making.
type search struct {
	Timeline
	inquiry          Inquiry
	span             schema.Span
	since            int64
	searched, images uint64
}

func newSearch(state *catalog.State, inquiry Inquiry) *search {
	table := inquiry.Table
	key := table.ItemKey(inquiry.Key)
	s := &search{inquiry: inquiry, span: schema.Span{Start: key, End: key.Next()}}
	kept := Earliest(state, table, s.span)
	s.Timeline = Timeline{Table: table.Name, Key: inquiry.Key, KeptSince: kept.UTC(), Trimmed: kept.After(table.Began()), Versions: []Version{}}
	if kept.Equal(table.Created) {
		kept = kept.Add(-clockSkew)
	}
	s.since = slices.MaxFunc([]time.Time{kept, inquiry.Since}, time.Time.Compare).UnixNano()
	return s
}

func (r *Reader) searchIn(ctx context.Context, s *search, p *catalog.Partition) error {
	cursor := s.inquiry.Cursor
	if cursor != 0 && cursor <= p.Kept().Time || p.Phase == catalog.Closed && p.End.Time <= s.since {
		return nil
	}
	end, err := r.end(ctx, p, s.inquiry.Table)
	if err != nil {
		return err
	}
	rest, err := r.after(ctx, p, s.since, end)
	if err == nil && cursor != 0 {
		rest.to, err = rest.log.Search(ctx, rest.from, end, func(frame log.Head) bool { return frame.Time >= cursor })
	}
	for size := uint64(firstStepBytes); err == nil && s.Next == 0 && rest.from.Seq < rest.to.Seq; size = min(4*size, largestStepBytes) {
		step := rest
		if step.to.Offset-step.from.Offset > size {
			step.from, err = rest.log.Search(ctx, rest.from, rest.to, func(frame log.Head) bool { return frame.Offset+size > rest.to.Offset })
		}
		if err == nil {
			err = s.read(ctx, step)
		}
		rest.to = step.from
	}
	return err
}

// read adds the versions in a stretch, and sets Next if the timeline is full before they end.
func (s *search) read(ctx context.Context, step stretch) error {
	if s.searched >= mostSearchedBytes {
		s.Next = step.to.Time + 1
		return nil
	}
	s.searched += step.to.Offset - step.from.Offset
	var found []Version
	if err := step.changes(ctx, s.inquiry.Table.ID, s.span, func(frame log.Head, change log.Change) error {
		if change.Decided > s.since {
			found = append(found, newVersion(frame, change))
		}
		return nil
	}); err != nil {
		return err
	}
	for _, version := range slices.Backward(found) {
		if n := len(s.Versions); (n >= s.inquiry.Limit || s.images >= mostImageBytes) && version.committed != s.Versions[n-1].committed {
			s.Next = s.Versions[n-1].committed
			return nil
		}
		version.Changes = Differences(version.Old, version.New)
		s.images += uint64(len(version.Old) + len(version.New))
		s.Versions = append(s.Versions, version)
	}
	if n := len(s.Versions); n >= s.inquiry.Limit && s.Versions[n-1].Action != inserted {
		s.Next = s.Versions[n-1].committed // an older version is all but certain, so it is not looked for
	}
	return nil
}

const (
	inserted = "INSERT"
	modified = "MODIFY"
	removed  = "REMOVE"
)

func newVersion(frame log.Head, change log.Change) Version {
	version := Version{
		Time: time.Unix(0, change.Decided).UTC(), Action: modified, Expired: change.Cause == log.ByExpiry,
		Old: bytes.Clone(change.Old), New: bytes.Clone(change.New), committed: frame.Time,
	}
	if !change.Old.Exists() {
		version.Action = inserted
	} else if !change.New.Exists() {
		version.Action = removed
	}
	return version
}
