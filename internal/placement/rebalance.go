package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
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
