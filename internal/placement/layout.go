package placement

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/partition"
)

// piece is a partition or an index range, as the policies see it.
type piece struct {
	unit    Unit
	index   schema.ID // zero for a partition
	span    schema.Span
	holders []catalog.ServiceID // once any move is complete. A partition has one, its owner.
	standby catalog.ServiceID
	born    time.Time
	partition.Size
	load partition.Load

	busy   bool // a step is under way
	pinned map[Action]bool
}

func partitionPiece(view View, settings *Settings, p *catalog.Partition) *piece {
	owner, _ := view.Reports[p.Owner].Replica(p.ID)
	found := &piece{
		unit: Unit{Partition: p.ID}, span: p.Span, holders: []catalog.ServiceID{cmp.Or(p.Successor, p.Owner)},
		born: p.Origin.Committed(), Size: owner.Size, load: owner.Load,
		busy: p.Successor != "" || len(p.Children) > 0 || settings.merging(p.ID),
	}
	for _, found.standby = range p.Standbys {
		// A former owner remembers the load that its heir has yet to see.
		standby, _ := view.Reports[found.standby].Replica(p.ID)
		found.load.Peak = max(found.load.Peak, standby.Load.Peak)
	}
	return found
}

func rangePiece(state *catalog.State, view View, r *catalog.IndexRange) *piece {
	found := &piece{unit: Unit{Range: r.ID}, index: r.Index, span: r.Span, holders: without(r.Holders, r.Leaving...)}
	found.busy = len(r.Leaving) > 0 || slices.ContainsFunc(state.RangesOf(r.Index), func(other *catalog.IndexRange) bool {
		return !other.Built && other.Span.Overlaps(r.Span)
	})
	for _, id := range r.Holders {
		if size := view.Reports[id].Sizes[r.ID]; size.Bytes > found.Bytes {
			found.Size = partition.Size{Bytes: size.Bytes}
			// Otherwise one index key holds most of it, and no split would help.
			if size.Lower > size.Bytes/10 && size.Lower < size.Bytes-size.Bytes/10 {
				found.Middle = r.Span.Halfway()
			}
		}
	}
	return found
}

// anyMiddle returns a boundary inside the piece, by its data if that is known, or nil.
func (p *piece) anyMiddle() schema.Key {
	if p.Middle != nil {
		return p.Middle
	}
	return p.span.Halfway()
}

func (p *piece) may(action Action) bool { return !p.busy && !p.pinned[action] }

// layout is the pieces of one kind, in order of index and key, and the services that may hold them.
type layout struct {
	*Settings
	now     time.Time
	pieces  []*piece
	members []Member
	frozen  bool // nothing may split or merge
}

// partitionLayout returns the partitions, or nil while what is known of them is in flux.
func partitionLayout(state *catalog.State, view View, settings *Settings) *layout {
	l := &layout{Settings: settings, now: view.Now, members: view.willing(Writer, settings)}
	if !state.Tiled() || len(settings.Merges) > 0 || len(l.members) == 0 {
		return nil
	}
	for _, p := range state.Active() {
		if p = state.Partitions[p.ID]; len(p.Children) > 0 || !view.serves(p) {
			return nil
		}
		l.pieces = append(l.pieces, partitionPiece(view, settings, p))
	}
	// A backfill starts over if a partition closes under it.
	for _, m := range view.Able(Indexer) {
		l.frozen = l.frozen || len(view.Reports[m.ID].Indexer.Building) > 0
	}
	return l.withPins()
}

// rangeLayout returns the index ranges, or nil while any is being built: indexers do one thing at a time.
func rangeLayout(state *catalog.State, view View, settings *Settings) *layout {
	l := &layout{Settings: settings, now: view.Now, members: view.willing(Indexer, settings)}
	everything := schema.Everything()
	for _, r := range state.IndexRanges {
		if !r.Built || len(r.Leaving) > 0 || slices.ContainsFunc(r.Holders, func(id catalog.ServiceID) bool { return view.Alive(id) && !view.live(id, r.ID) }) {
			return nil
		}
		// While every indexer holds everything, no rule applies to an index that is whole.
		if len(l.members) > copies || !r.Span.Equal(everything) {
			l.pieces = append(l.pieces, rangePiece(state, view, r))
		}
	}
	slices.SortFunc(l.pieces, func(a, b *piece) int {
		return cmp.Or(cmp.Compare(a.index, b.index), bytes.Compare(a.span.Start, b.span.Start))
	})
	return l.withPins()
}

func (l *layout) withPins() *layout {
	for _, pin := range l.Pins {
		for _, p := range l.pieces {
			if pin.Until.After(l.now) && pin.Index == p.index && pin.Span.Overlaps(p.span) {
				if p.pinned == nil {
					p.pinned = map[Action]bool{}
				}
				p.pinned[pin.Against] = true
			}
		}
	}
	return l
}

// bulk is a piece's size, in units of the split size. Empty pieces count by what they may come to hold.
func (l *layout) bulk(p *piece) float64 {
	width := float64(p.span.End.Hash()-p.span.Start.Hash()) / math.MaxUint64
	return float64(p.Bytes)/float64(l.SplitBytes) + width/64 + 1.0/4096
}

// cost adds load to bulk. It counts a recent peak and ignores a trickle, so that it changes slowly.
func (l *layout) cost(p *piece) float64 {
	return l.bulk(p) + max(0, max(p.load.Peak, p.load.Rate)/l.SplitRate-0.1)
}
