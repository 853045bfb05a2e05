package placement

import (
	"cmp"

	"github.com/millrace-db/millrace/internal/catalog"
)

// Balance orders the moves that even out the writers' shares of the partitions.
func Balance(draft *catalog.State, view View) {
	writers := view.Able(Writer)
	owned, weights := newTally(writers), map[catalog.ServiceID]float64{}
	for _, m := range writers {
		weights[m.ID] = m.Weight
	}
	for _, p := range draft.Active() {
		p = draft.Partitions[p.ID]
		owned.add(1, cmp.Or(p.Successor, p.Owner))
	}
	for _, p := range draft.Active() {
		p = draft.Partitions[p.ID]
		to := owned.lightestExcept(nil)
		if p.Successor == "" && owned.has(p.Owner) && (owned.count[to]+1)/weights[to] < owned.count[p.Owner]/weights[p.Owner] {
			draft.EditPartition(p.ID).Successor = to
			owned.add(-1, p.Owner)
			owned.add(1, to)
		}
	}
}
