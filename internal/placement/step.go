package placement

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
)

// pinLife is how long the policy leaves an operator's work alone.
const pinLife = time.Hour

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

// Order checks an operator's step, fills in what it leaves open, and begins it in a draft.
func Order(draft *catalog.State, view View, step Step) (Step, error) {
	settings, _, err := Load(draft)
	if err != nil {
		return step, err
	}
	p, err := find(draft, view, settings, step.Unit)
	if err != nil {
		return step, err
	}
	pin := Pin{Index: p.index, Span: p.span, Until: view.Now.Add(pinLife)}
	more := 0
	switch step.Action {
	case Split:
		pin.Against, more = Merge, 1
		step.At, err = checkSplit(draft, p, step.At)
	case Merge:
		pin.Against, more = Split, -1
		step, pin.Span, err = checkMerge(draft, view, settings, p, step)
	case Move:
		pin.Against = Move
		step.From, err = checkMove(view, settings, p, step)
	default:
		err = refuse("The action must be split, merge or move")
	}
	if err != nil {
		return step, err
	}
	// A policy that counts partitions takes the operator's new count as its own.
	if count := len(draft.Active()) + more; p.index == 0 && more != 0 && (settings.Policy == "fixed" || count < settings.Partitions) {
		settings.Partitions = max(settings.Partitions+more, 1)
	}
	settings.pin(pin, view.Now)
	step.begin(draft, settings)
	return step, settings.Save(draft)
}

// find returns a unit that is free for a step.
func find(state *catalog.State, view View, settings *Settings, unit Unit) (p *piece, err error) {
	if r := state.IndexRanges[unit.Range]; r != nil {
		p = rangePiece(state, view, r)
	} else if found := state.Partitions[unit.Partition]; found != nil && found.Phase == catalog.Active {
		p = partitionPiece(view, settings, found)
	} else {
		return nil, refuse("There is no partition or index range %s; `millrace status` lists them", unit)
	}
	if p.busy {
		return nil, refuse("%s is being built, moved, split or merged; try again when that is done", unit)
	}
	return p, nil
}

func checkSplit(state *catalog.State, p *piece, at schema.Key) (schema.Key, error) {
	if at == nil {
		at = p.anyMiddle()
	}
	switch {
	case at == nil:
		return nil, refuse("%s has no middle that is known; name a key to split at", p.unit)
	case !p.span.Divides(at) || p.index != 0 && at.RangedTable() != 0:
		return nil, refuse("%s does not lie inside %s", schema.DescribeBoundary(at, state.Tables), p.unit)
	case p.index == 0 && len(state.Active()) >= MostPartitions:
		return nil, refuse("A database has at most %d partitions", MostPartitions)
	}
	return at, nil
}

// checkMerge puts the larger of two partitions first, since the other comes to it.
func checkMerge(state *catalog.State, view View, settings *Settings, p *piece, step Step) (Step, schema.Span, error) {
	other, err := find(state, view, settings, step.With)
	if err != nil {
		return step, schema.Span{}, err
	}
	if p.index != other.index || !bytes.Equal(p.span.End, other.span.Start) && !bytes.Equal(other.span.End, p.span.Start) {
		return step, schema.Span{}, refuse("%s and %s are not neighbours", p.unit, other.unit)
	}
	return merge(p, other), union(p.span, other.span), nil
}

func checkMove(view View, settings *Settings, p *piece, step Step) (from catalog.ServiceID, err error) {
	job := Writer
	if p.index != 0 {
		job = Indexer
	}
	switch {
	case !slices.ContainsFunc(view.willing(job, settings), func(m Member) bool { return m.ID == step.To }):
		return "", refuse("%.60q is not a running %s, or is drained; `millrace status` lists them", step.To, job)
	case slices.Contains(p.holders, step.To):
		return "", refuse("%s is on %s already", p.unit, step.To)
	case step.From == "" && len(p.holders) == 1:
		return p.holders[0], nil
	case !slices.Contains(p.holders, step.From):
		return "", refuse("Say which holder of %s is to give it up: one of %v", p.unit, p.holders)
	}
	return step.From, nil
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
