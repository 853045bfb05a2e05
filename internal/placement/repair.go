package placement

import (
	"cmp"
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
)

// copies is how many services hold each partition and each index range, where there are that many.
const copies = 2

// Repair gives every partition a living owner and a standby, and every index range its holders. It
// empties drained services, and advances the moves and merges that have been begun.
func Repair(draft *catalog.State, view View) error {
	settings, _, err := Load(draft)
	if err != nil {
		return err
	}
	owned, held := newTally(view, Writer, settings), newTally(view, Writer, settings)
	merges := len(settings.Merges)
	settings.Merges = slices.DeleteFunc(settings.Merges, func(pair [2]catalog.PartitionID) bool {
		return advanceMerge(draft, view, draft.Partitions[pair[0]], draft.Partitions[pair[1]], owned)
	})
	for _, p := range draft.Active() {
		p = draft.Partitions[p.ID]
		owned.add(1, cmp.Or(p.Successor, p.Owner))
		held.add(1, without(p.Standbys, p.Successor)...)
	}
	for _, p := range draft.Active() {
		p = draft.Partitions[p.ID]
		next := *p
		repairOwner(&next, view, owned)
		repairStandbys(&next, view, held)
		if next.Owner != p.Owner || next.Successor != p.Successor || !slices.Equal(next.Standbys, p.Standbys) {
			draft.Partitions[p.ID] = &next
		}
	}

	repairRanges(draft, view, newTally(view, Indexer, settings))
	if len(settings.Merges) < merges {
		return settings.Save(draft)
	}
	return nil
}

// advanceMerge brings the guest onto the host's services, whose child then has all its rows at hand.
// It reports whether the merge has been ordered.
func advanceMerge(draft *catalog.State, view View, host, guest *catalog.Partition, writers tally) bool {
	if host.Successor != "" || guest.Successor != "" || !writers.takes(host.Owner) || len(host.Standbys) >= copies || len(guest.Standbys) >= copies {
		return false
	}
	if guest.Owner != host.Owner {
		draft.EditPartition(guest.ID).Successor = host.Owner
		return false
	}
	for _, standby := range host.Standbys {
		if writers.takes(standby) && !guest.HeldBy(standby) {
			draft.EditPartition(guest.ID).Standbys = append(slices.Clip(guest.Standbys), standby)
			return false
		}
	}
	// A parent that closed alone would keep its keys from being written until the other followed.
	if !view.serves(host) || !view.serves(guest) {
		return false
	}
	draft.Plan(union(host.Span, guest.Span), host.ID, guest.ID)
	return true
}

func repairOwner(p *catalog.Partition, view View, owned tally) {
	intended := cmp.Or(p.Successor, p.Owner)
	if !owned.takes(p.Successor) || p.Successor == p.Owner {
		p.Successor = ""
	}
	heir := p.Owner
	switch {
	case !owned.able[p.Owner]:
		warm := slices.DeleteFunc(slices.Clone(p.Standbys), func(id catalog.ServiceID) bool { return !view.caughtUp(id, p.ID) })
		heir = cmp.Or(owned.lightestOf(warm), owned.anyOf(warm), owned.lightestOf(p.Standbys), owned.lightestExcept(), owned.anyOf(owned.drained), heir)
	case p.Successor != "" && p.HeldBy(p.Successor) && view.caughtUp(p.Successor, p.ID):
		heir = p.Successor
	case p.Successor == "" && !owned.takes(p.Owner):
		p.Successor = owned.lightestExcept()
	}
	if heir != p.Owner {
		// The old owner has the rows, so it is the first choice of standby.
		standbys := without(append([]catalog.ServiceID{p.Owner}, p.Standbys...), "", heir)
		if i := slices.IndexFunc(standbys, owned.takes); len(standbys) > 0 {
			standbys = []catalog.ServiceID{standbys[max(i, 0)]}
		}
		p.Owner, p.Standbys, p.Handover = heir, standbys, view.Alive(p.Owner)
	}
	if p.Successor == p.Owner {
		p.Successor = ""
	}
	owned.add(-1, intended)
	owned.add(1, cmp.Or(p.Successor, p.Owner))
}

// repairStandbys leaves one standby, then any service that is to relieve it once it has caught up,
// then the successor.
func repairStandbys(p *catalog.Partition, view View, held tally) {
	if p.Successor != "" && slices.Equal(p.Standbys, []catalog.ServiceID{p.Successor}) {
		return
	}
	present := without(p.Standbys, p.Successor)
	var relief catalog.ServiceID
	if len(present) >= copies && held.takes(present[copies-1]) {
		relief = present[copies-1]
	} else if len(present) > 0 && slices.Contains(held.drained, present[0]) {
		relief = held.lightestExcept(p.Owner, p.Successor)
		held.add(1, relief)
	}
	switch {
	case relief == "":
		p.Standbys = held.fill(present, copies-1, p.Owner, p.Successor)
	case view.caughtUp(relief, p.ID) || !held.able[present[0]]:
		p.Standbys = []catalog.ServiceID{relief}
	default:
		p.Standbys = []catalog.ServiceID{present[0], relief}
	}
	if p.Successor != "" {
		p.Standbys = append(p.Standbys, p.Successor)
	}
}

// repairRanges runs at every change to the catalog, so it spends little on the ranges that need nothing.
func repairRanges(draft *catalog.State, view View, held tally) {
	var wanting []schema.ID
	for id, r := range draft.IndexRanges {
		if len(r.Leaving) > 0 || len(r.Holders) != min(copies, len(held.willing)) || slices.ContainsFunc(r.Holders, held.refuses) {
			wanting = append(wanting, id)
		}
	}
	if wanting == nil {
		return
	}
	for _, r := range draft.IndexRanges {
		held.add(1, r.Holders...)
		held.add(-1, r.Leaving...)
	}
	slices.Sort(wanting)
	for _, id := range wanting {
		repairRange(draft, view, draft.IndexRanges[id], held)
	}
}

func repairRange(draft *catalog.State, view View, r *catalog.IndexRange, held tally) {
	leaving := slices.DeleteFunc(slices.Clone(r.Holders), func(id catalog.ServiceID) bool {
		return !slices.Contains(r.Leaving, id) && !slices.Contains(held.drained, id)
	})
	staying := without(r.Holders, leaving...)
	// A move whose target is lost is called off.
	if slices.ContainsFunc(staying, func(id catalog.ServiceID) bool { return !held.able[id] }) {
		if i := slices.IndexFunc(leaving, held.takes); i >= 0 {
			staying, leaving = append(staying, leaving[i]), without(leaving, leaving[i])
		}
	}
	staying = held.fill(staying, copies, leaving...)
	if slices.ContainsFunc(staying, held.takes) && !slices.ContainsFunc(staying, func(id catalog.ServiceID) bool {
		return held.takes(id) && !view.live(id, r.ID)
	}) {
		leaving = nil
	}
	if holders := slices.Concat(staying, leaving); !slices.Equal(holders, r.Holders) || !slices.Equal(leaving, r.Leaving) {
		r = draft.EditRange(r.ID)
		r.Holders, r.Leaving = holders, leaving
	}
}
