package cluster

import (
	"context"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/partition"
)

// Recover finishes an attempt for a coordinator that may be dead. If the attempt has not committed,
// its home logs an abort before the held items are released.
func (r *Router) Recover(ctx context.Context, attempt partition.Attempt, held []partition.Target) error {
	var decision partition.Decision
	if err := r.atKey(ctx, attempt.Home, func(home *catalog.Partition) (err error) {
		decision, err = r.call(ctx, home.Owner, settleMethod, partition.Inquiry{Partition: home.ID, Attempt: attempt})
		return repeatable(err)
	}); err != nil {
		return err
	}
	if decision.Decided == 0 {
		return r.resolve(ctx, attempt, held, 0)
	}
	return r.finish(ctx, attempt, decision)
}

// finish resolves a committed attempt everywhere. Only then may its decision go.
func (r *Router) finish(ctx context.Context, attempt partition.Attempt, decision partition.Decision) error {
	if len(decision.Prepared) == 0 {
		return nil
	}
	if err := r.resolve(ctx, attempt, decision.Prepared, decision.Decided); err != nil {
		return err
	}
	if home := r.catalog.Get().Locate(attempt.Home); home != nil {
		// If this fails, the home finds the decision old and recovers the attempt itself.
		_, _ = r.call(ctx, home.Owner, forgetMethod, partition.Inquiry{Partition: home.ID, Attempt: attempt})
	}
	return nil
}

func (r *Router) resolve(ctx context.Context, attempt partition.Attempt, held []partition.Target, decided int64) error {
	if len(held) == 0 {
		return nil
	}
	key := func(i int) schema.Key { return held[i].Key }
	return r.scatter(ctx, len(held), key, func(p *catalog.Partition, share []int) error {
		resolution := partition.Resolution{Partition: p.ID, Attempt: attempt, Targets: pick(held, share), Decided: decided}
		head, err := r.call(ctx, p.Owner, resolveMethod, resolution)
		r.acknowledge(p.ID, head.Seq)
		return repeatable(err)
	})
}
