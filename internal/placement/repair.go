package placement

import (
	"cmp"
	"maps"
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
)

// copies is how many services hold each partition and each index range, where there are that many.
const copies = 2

// Repair gives every partition a living owner and a standby, and every index range its holders, and
// completes the moves whose targets have caught up.
func Repair(draft *catalog.State, view View) {
	owned, held := newTally(view.Able(Writer)), newTally(view.Able(Writer))
	for _, p := range draft.Active() {
		owned.add(1, p.Owner)
		held.add(1, p.Standbys...)
	}
	for _, p := range draft.Active() {
		repairPartition(draft, view, p, owned, held)
	}

	ranges := newTally(view.Able(Indexer))
	for _, r := range draft.IndexRanges {
		ranges.add(1, without(r.Holders, r.Leaving...)...)
	}
	for _, id := range slices.Sorted(maps.Keys(draft.IndexRanges)) {
		repairRange(draft, view, draft.IndexRanges[id], ranges)
	}
}

func repairPartition(draft *catalog.State, view View, p *catalog.Partition, owned, held tally) {
	next := *p
	if !owned.has(next.Successor) || next.Successor == next.Owner {
		next.Successor = ""
	}
	heir := next.Owner
	if !owned.has(next.Owner) {
		warm := slices.DeleteFunc(slices.Clone(next.Standbys), func(id catalog.ServiceID) bool { return !view.caughtUp(id, p.ID) })
		heir = cmp.Or(owned.lightestOf(warm), owned.lightestOf(next.Standbys), owned.lightestExcept(nil), heir)
	} else if next.Successor != "" && slices.Contains(next.Standbys, next.Successor) && view.caughtUp(next.Successor, p.ID) {
		heir, next.Successor = next.Successor, ""
	}
	if heir != next.Owner {
		owned.add(-1, next.Owner)
		owned.add(1, heir)
		// The old owner has the rows, so it is the first choice of standby.
		next.Standbys = without(append([]catalog.ServiceID{next.Owner}, next.Standbys...), "", heir)
		next.Owner, next.Handover = heir, view.Alive(next.Owner)
	}

	next.Standbys = held.fill(without(next.Standbys, next.Successor), copies-1, next.Owner, next.Successor)
	if next.Successor != "" && next.Successor != next.Owner {
		next.Standbys = append(next.Standbys, next.Successor)
	}
	if next.Owner != p.Owner || next.Successor != p.Successor || !slices.Equal(next.Standbys, p.Standbys) {
		draft.Partitions[p.ID] = &next
	}
}

func repairRange(draft *catalog.State, view View, r *catalog.IndexRange, held tally) {
	staying := held.fill(without(r.Holders, r.Leaving...), copies, r.Leaving...)
	leaving := r.Leaving
	if len(staying) > 0 && !slices.ContainsFunc(staying, func(id catalog.ServiceID) bool {
		return held.has(id) && !slices.Contains(view.Reports[id].Indexer.Live, r.ID)
	}) && slices.ContainsFunc(staying, held.has) {
		leaving = nil
	}
	if holders := slices.Concat(staying, leaving); !slices.Equal(holders, r.Holders) || len(leaving) != len(r.Leaving) {
		r = draft.EditRange(r.ID)
		r.Holders, r.Leaving = holders, leaving
	}
}

// tally counts what each able service has been given.
type tally struct {
	members []Member
	count   map[catalog.ServiceID]float64
}

func newTally(members []Member) tally { return tally{members, map[catalog.ServiceID]float64{}} }

func (t tally) has(id catalog.ServiceID) bool {
	return slices.ContainsFunc(t.members, func(m Member) bool { return m.ID == id })
}

func (t tally) add(n float64, ids ...catalog.ServiceID) {
	for _, id := range ids {
		t.count[id] += n
	}
}

// lightest returns the eligible service that would be least loaded by one more, or "".
func (t tally) lightest(eligible func(catalog.ServiceID) bool) (best catalog.ServiceID) {
	var least float64
	for _, m := range t.members {
		if load := (t.count[m.ID] + 1) / m.Weight; eligible(m.ID) && (best == "" || load < least) {
			best, least = m.ID, load
		}
	}
	return best
}

func (t tally) lightestOf(ids []catalog.ServiceID) catalog.ServiceID {
	return t.lightest(func(id catalog.ServiceID) bool { return slices.Contains(ids, id) })
}

func (t tally) lightestExcept(ids []catalog.ServiceID) catalog.ServiceID {
	return t.lightest(func(id catalog.ServiceID) bool { return !slices.Contains(ids, id) })
}

// fill returns up to n holders: the present ones that are able, then others that are not excluded.
// A holder that is down keeps its place while nobody can take it, as it may come back with its rows.
func (t tally) fill(present []catalog.ServiceID, n int, excluded ...catalog.ServiceID) []catalog.ServiceID {
	holders := slices.DeleteFunc(slices.Clone(present), func(id catalog.ServiceID) bool { return !t.has(id) })
	for len(holders) < n {
		next := t.lightestExcept(slices.Concat(holders, excluded))
		if next == "" {
			holders = append(holders, without(present, holders...)...)
			break
		}
		t.add(1, next)
		holders = append(holders, next)
	}
	return holders[:min(n, len(holders))]
}

func without(ids []catalog.ServiceID, unwanted ...catalog.ServiceID) []catalog.ServiceID {
	return slices.DeleteFunc(slices.Clone(ids), func(id catalog.ServiceID) bool { return slices.Contains(unwanted, id) })
}
