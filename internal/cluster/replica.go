package cluster

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/placement"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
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

// Get reads one item.
func (r *Router) Get(ctx context.Context, get op.Get) (found item.Item, err error) {
	gets := []op.Get{get}
	err = r.atKey(ctx, get.Key, func(p *catalog.Partition) error {
		items, err := r.getFrom(ctx, p, gets)
		if err == nil {
			found = items[0]
		}
		return err
	})
	return found, err
}

// GetAll reads items, in one call to each of their partitions.
func (r *Router) GetAll(ctx context.Context, gets []op.Get) ([]item.Item, error) {
	found := make([]item.Item, len(gets))
	key := func(i int) schema.Key { return gets[i].Key }
	return found, r.scatter(ctx, len(gets), key, func(p *catalog.Partition, share []int) error {
		items, err := r.getFrom(ctx, p, pick(gets, share))
		for n, it := range items {
			found[share[n]] = it
		}
		return err
	})
}

func (r *Router) getFrom(ctx context.Context, p *catalog.Partition, gets []op.Get) (items []item.Item, err error) {
	consistent := slices.ContainsFunc(gets, func(get op.Get) bool { return get.Consistent })
	err = r.onReplica(p, consistent, func(service catalog.ServiceID, fresh partition.Freshness) (err error) {
		items, err = call(ctx, r, service, getMethod, partition.GetRequest{Freshness: fresh, Gets: gets})
		return err
	})
	return items, err
}

// Dump visits a table's rows in a partition, as changes that create them, and returns their position.
func (r *Router) Dump(ctx context.Context, id catalog.PartitionID, table schema.Ref, visit func(changes []byte) error) (log.Head, error) {
	return r.DumpSpan(ctx, partition.DumpRequest{Freshness: partition.Freshness{Partition: id}, Table: table, Span: schema.Everything()}, visit)
}

// DumpSpan is Dump with a choice of keys and of freshness. It fails as Unavailable if the partition closes first.
func (r *Router) DumpSpan(ctx context.Context, request partition.DumpRequest, visit func(changes []byte) error) (log.Head, error) {
	var source catalog.ServiceID
	var page partition.DumpReply
	err := r.hold(ctx, func(state *catalog.State) error {
		p := state.Partitions[request.Partition]
		if p == nil || p.Phase != catalog.Active {
			return op.Errorf(op.Unavailable, "Partition %d has been split or merged", request.Partition)
		}
		after := request.After
		return r.onReplica(p, request.Consistent, func(service catalog.ServiceID, fresh partition.Freshness) (err error) {
			attempt := request
			attempt.After, source = max(after, fresh.After), service
			page, err = call(ctx, r, source, dumpMethod, attempt)
			return err
		})
	})
	for err == nil {
		if err = visit(page.Rows); err != nil || page.Resume == 0 {
			break
		}
		request.Resume = page.Resume
		page, err = call(ctx, r, source, dumpMethod, request)
	}
	return page.At, err
}
