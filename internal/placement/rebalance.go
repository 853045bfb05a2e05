package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/partition"
)

// grace is how long the policies wait for a lost service, so that a restart reshuffles nothing.
const grace = time.Minute

// Rebalance begins, in a draft, the next steps of the policies, and returns them.
func Rebalance(draft *catalog.State, view View) ([]Step, error) {
	settings, _, err := Load(draft)
	if err != nil {
		return nil, err
	}
	var steps []Step
	due := func(job Role) bool {
		return view.Now.Sub(view.Lost[job]) > grace || view.Lost[job].Before(settings.Urged)
	}
	if l := rangeLayout(draft, view, settings); l != nil && due(Indexer) {
		steps = indexes(l)
	}
	if l := partitionLayout(draft, view, settings); l != nil && due(Writer) && policies[settings.Policy] != nil {
		l.frozen = l.frozen || len(steps) > 0
		steps = append(steps, policies[settings.Policy](l)...)
	}
	for _, step := range steps {
		if r := draft.IndexRanges[step.Unit.Range]; r != nil && step.Action == Split { // a range has no age of its own
			settings.pin(Pin{r.Index, r.Span, Merge, view.Now.Add(rest)}, view.Now)
		}
		step.begin(draft, settings)
	}
	if slices.ContainsFunc(steps, func(s Step) bool { return s.Action == Split || s.Action == Merge }) {
		err = settings.Save(draft)
	}
	return steps, err
}

// InFlux reports whether a step on a partition is under way.
func InFlux(state *catalog.State) bool {
	settings, _, err := Load(state)
	return err == nil && len(settings.Merges) > 0 || slices.ContainsFunc(state.Active(), func(p *catalog.Partition) bool {
		return p.Successor != "" || len(p.Standbys) >= copies || len(p.Children) > 0
	})
}

// Balanced reports whether no step is under way and the policies want none.
func Balanced(state *catalog.State, view View) (bool, error) {
	settings, _, err := Load(state)
	if err != nil {
		return false, err
	}
	if partitionLayout(state, view, settings) == nil || len(view.Able(Indexer)) > 0 && rangeLayout(state, view, settings) == nil || InFlux(state) {
		return false, nil
	}
	steps, err := Rebalance(state.Clone(), view)
	return len(steps) == 0, err
}

// Forecast returns the steps that the policies would take under the given settings, round after
// round, if every split gave equal halves and nothing else changed.
func Forecast(state *catalog.State, view View, settings *Settings) ([]Step, error) {
	partitions := partitionLayout(state, view, settings)
	if partitions == nil {
		return nil, op.Errorf(op.Moved, "There is no plan while a partition is splitting, merging or unavailable")
	}
	partitions.frozen = false
	last := state.NextPartition - 1
	steps := partitions.play(policies[settings.Policy], func() Unit { last++; return Unit{Partition: last} })
	if ranges := rangeLayout(state, view, settings); ranges != nil {
		last := state.NextID - 1
		steps = append(steps, ranges.play(indexes, func() Unit { last++; return Unit{Range: last} })...)
	}
	return steps, nil
}

// play runs a policy on the layout alone until it rests.
func (l *layout) play(next policy, name func() Unit) (all []Step) {
	const mostRounds = 100
	for range mostRounds {
		for _, p := range l.pieces {
			p.busy = false
		}
		steps := next(l)
		if len(steps) == 0 {
			break
		}
		for _, step := range steps {
			l.pretend(step, name)
		}
		all = append(all, steps...)
	}
	return all
}

func (l *layout) pretend(step Step, name func() Unit) {
	locate := func(u Unit) int { return slices.IndexFunc(l.pieces, func(p *piece) bool { return p.unit == u }) }
	i := locate(step.Unit)
	p := l.pieces[i]
	heir := func(span schema.Span, bytes uint64, rate float64) *piece {
		return &piece{
			unit: name(), index: p.index, span: span, holders: p.holders, standby: p.standby, born: l.now,
			Size: partition.Size{Bytes: bytes, Middle: span.Halfway()}, load: partition.Load{Peak: rate},
		}
	}
	switch step.Action {
	case Split:
		spans := halves(p.span, step.At)
		l.pieces = slices.Replace(l.pieces, i, i+1, heir(spans[0], p.Bytes/2, p.load.Peak/2), heir(spans[1], p.Bytes/2, p.load.Peak/2))
	case Merge:
		j := locate(step.With)
		other := l.pieces[j]
		l.pieces = slices.Replace(l.pieces, min(i, j), max(i, j)+1, heir(union(p.span, other.span), p.Bytes+other.Bytes, p.load.Peak+other.load.Peak))
	case Move:
		p.holders, p.standby = append(without(p.holders, step.From), step.To), step.From
	case Relieve:
		p.standby = step.To
	}
}

// Census notices when services go missing.
type Census struct {
	expected map[Role]int
	lost     map[Role]time.Time
}

// Take counts the view's members, and returns the value for its Lost.
func (c *Census) Take(view View) map[Role]time.Time {
	expected, lost := map[Role]int{}, map[Role]time.Time{}
	for _, job := range []Role{Writer, Indexer} {
		expected[job] = len(view.Able(job))
		if since := cmp.Or(c.lost[job], view.Now); expected[job] < c.expected[job] && view.Now.Sub(since) <= grace {
			expected[job], lost[job] = c.expected[job], since
		}
	}
	c.expected, c.lost = expected, lost
	return lost
}
