package placement

import (
	"bytes"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
)

// pinLife is how long the policy leaves an operator's work alone.
const pinLife = time.Hour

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
		settings.Partitions = min(max(settings.Partitions+more, 1), MostPartitions)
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
