package cluster

import (
	"math/rand/v2"
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/placement"
	"github.com/millrace-db/millrace/partition"
)

// onReplica runs a read on the nearest replica of a partition that is fresh enough.
func (r *Router) onReplica(p *catalog.Partition, consistent bool, try func(catalog.ServiceID, partition.Freshness) error) error {
	fresh := partition.Freshness{Partition: p.ID, Consistent: consistent}
	if consistent || r.catalog.Exclusive {
		return repeatable(try(p.Owner, fresh))
	}
	fresh.After = r.lastAcknowledged(p.ID)
	holders := r.holdersOf(p)
	ask := func(service catalog.ServiceID) error { return try(service, fresh) }
	err := firstAnswer(holders, ask)
	if fresh.After > 0 && op.Is(err, op.Moved) && !r.members.IsAlive(p.Owner) {
		fresh.After = 0 // a stale answer is now the only kind
		err = firstAnswer(holders, ask)
	}
	return err
}

// holdersOf lists the services with a replica of a partition: this one, readers, then writers.
func (r *Router) holdersOf(p *catalog.Partition) []catalog.ServiceID {
	self := r.members.self
	holders := make([]catalog.ServiceID, 0, 4)
	if self.Role == placement.Reader || p.HeldBy(self.ID) {
		holders = append(holders, self.ID)
	} else {
		for _, m := range r.members.Alive() {
			if m.Role == placement.Reader && m.Ready {
				holders = append(holders, m.ID)
			}
		}
		rand.Shuffle(len(holders), func(i, j int) { holders[i], holders[j] = holders[j], holders[i] })
	}
	for _, writer := range append([]catalog.ServiceID{p.Owner}, p.Standbys...) {
		if !slices.Contains(holders, writer) && r.members.IsAlive(writer) {
			holders = append(holders, writer)
		}
	}
	return holders
}

// firstAnswer tries services in turn until one has the data. If none has, damage is the better cause to name.
func firstAnswer(services []catalog.ServiceID, try func(catalog.ServiceID) error) error {
	cause := errNoService
	for _, service := range services {
		err := repeatable(try(service))
		if !op.Is(err, op.Moved) && !op.Is(err, op.Damaged) {
			return err
		}
		if !op.Is(cause, op.Damaged) {
			cause = err
		}
	}
	return cause
}
