package placement

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
)

// Action is a kind of step.
type Action string

// The actions.
const (
	Split   Action = "split"
	Merge   Action = "merge"
	Move    Action = "move"
	Relieve Action = "relieve" // moves a partition's standby
)

// Step is one operation on a partition or an index range. Once it is in the catalog it completes
// whichever processes die.
type Step struct {
	Action   Action
	Unit     Unit
	With     Unit              `json:",omitzero"`  // Merge: a neighbour
	At       schema.Key        `json:",omitempty"` // Split: the boundary
	From, To catalog.ServiceID `json:",omitempty"`
}

// Describe spells the step for a person.
func (s Step) Describe(tables map[schema.ID]*schema.Table) string {
	switch s.Action {
	case Split:
		return fmt.Sprintf("split %s at %s", s.Unit, schema.DescribeBoundary(s.At, tables))
	case Merge:
		return fmt.Sprintf("merge %s with %s", s.Unit, s.With)
	case Relieve:
		return fmt.Sprintf("move the standby of %s from %s to %s", s.Unit, s.From, s.To)
	}
	return fmt.Sprintf("move %s from %s to %s", s.Unit, s.From, s.To)
}

func union(a, b schema.Span) schema.Span {
	if bytes.Equal(a.End, b.Start) {
		return schema.Span{Start: a.Start, End: b.End}
	}
	return schema.Span{Start: b.Start, End: a.End}
}

func halves(span schema.Span, at schema.Key) [2]schema.Span {
	return [2]schema.Span{{Start: span.Start, End: at}, {Start: at, End: span.End}}
}

// begin records a valid step in a draft and its settings.
func (s Step) begin(draft *catalog.State, settings *Settings) {
	if r := draft.IndexRanges[s.Unit.Range]; r != nil {
		s.beginOnRange(draft, r)
		return
	}
	switch id := s.Unit.Partition; s.Action {
	case Split:
		for _, half := range halves(draft.Partitions[id].Span, s.At) {
			draft.Plan(half, id)
		}
	case Merge:
		settings.Merges = append(settings.Merges, [2]catalog.PartitionID{id, s.With.Partition})
	case Move:
		draft.EditPartition(id).Successor = s.To
	case Relieve:
		p := draft.EditPartition(id)
		p.Standbys = append(slices.Clip(p.Standbys), s.To)
	}
}

func (s Step) beginOnRange(draft *catalog.State, r *catalog.IndexRange) {
	heir := catalog.IndexRange{Table: r.Table, Index: r.Index, Holders: r.Holders, Replaces: []schema.ID{r.ID}}
	switch s.Action {
	case Split:
		for _, heir.Span = range halves(r.Span, s.At) {
			draft.AddRange(heir)
		}
	case Merge:
		heir.Span, heir.Replaces = union(r.Span, draft.IndexRanges[s.With.Range].Span), []schema.ID{r.ID, s.With.Range}
		draft.AddRange(heir)
	case Move, Relieve:
		r = draft.EditRange(r.ID)
		r.Holders, r.Leaving = append(slices.Clip(r.Holders), s.To), []catalog.ServiceID{s.From}
	}
}

// Done reports whether a step that was begun is complete, or why it never will be.
func (s Step) Done(state *catalog.State, view View) (bool, error) {
	abandoned := refuse("The move of %s was given up, because %s stopped or was drained", s.Unit, s.To)
	if s.Unit.Range != 0 {
		r := state.IndexRanges[s.Unit.Range]
		if r != nil && s.Action == Move && !r.HeldBy(s.To) {
			return false, abandoned
		}
		return r == nil || s.Action == Move && !r.HeldBy(s.From), nil
	}
	p := state.Partitions[s.Unit.Partition]
	switch {
	case p == nil:
		return true, nil
	case p.Phase == catalog.Closed:
		return state.Tiled() && !slices.ContainsFunc(state.Active(), func(heir *catalog.Partition) bool {
			return heir.Span.Overlaps(p.Span) && !view.serves(heir)
		}), nil
	case s.Action == Move && cmp.Or(p.Successor, p.Owner) != s.To:
		return false, abandoned
	}
	return s.Action == Move && p.Owner == s.To && view.serves(p), nil
}
