package cluster

import (
	"context"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/placement"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/watch"
)

// Order is an operator's request to split, merge or move.
type Order struct {
	Action   placement.Action
	Unit     placement.Unit
	With     placement.Unit `json:",omitzero"`
	From, To catalog.ServiceID
	// A split is at a Hash, at a Key of a Table or of the range's index, or else in the middle.
	Hash, Table, Key string
}

// DrainOrder is an operator's request to empty a service, or to use it again.
type DrainOrder struct {
	Service catalog.ServiceID
	Undo    bool
}

// RebalanceOrder is an operator's request to apply the policy now, after any change to its tuning.
type RebalanceOrder struct {
	placement.Tuning
	DryRun bool
}

// Receipt says what was begun, and is handed back to learn whether that is complete. With neither a
// step nor a service it stands for the whole cluster being in balance.
type Receipt struct {
	Plan    []string
	Step    *placement.Step   `json:",omitempty"`
	Drained catalog.ServiceID `json:",omitempty"`
}

// Order begins a step.
func (r *Router) Order(ctx context.Context, order Order) (Receipt, error) {
	view := r.survey(ctx)
	var step placement.Step
	state, err := r.catalog.Update(ctx, func(draft *catalog.State) error {
		at, err := order.boundary(draft)
		if err == nil {
			step, err = placement.Order(draft, view, placement.Step{
				Action: order.Action, Unit: order.Unit, With: order.With, At: at, From: order.From, To: order.To,
			})
		}
		return err
	})
	if err != nil {
		return Receipt{}, err
	}
	return Receipt{Plan: []string{step.Describe(state.Tables)}, Step: &step}, nil
}

func (o *Order) boundary(state *catalog.State) (schema.Key, error) {
	held := state.IndexRanges[o.Unit.Range]
	switch {
	case o.Hash+o.Table+o.Key == "":
		return nil, nil
	case o.Hash != "" && o.Table+o.Key == "":
		return schema.ParseHashBoundary(o.Hash)
	case o.Hash == "" && o.Table == "" && held != nil:
		table := state.Tables[held.Table]
		return table.ParseBoundary(table.IndexByID(held.Index), o.Key)
	case o.Hash == "" && o.Table != "" && held == nil:
		table, err := find(state, o.Table)
		if err != nil {
			return nil, err
		}
		return table.ParseBoundary(nil, o.Key)
	}
	return nil, op.Errorf(op.Invalid, "Split at a hash or at a key, not both. A key needs its table for a partition, and none for an index range")
}

// Drain begins to empty a service.
func (r *Router) Drain(ctx context.Context, order DrainOrder) (Receipt, error) {
	_, err := r.catalog.Update(ctx, func(draft *catalog.State) error {
		return placement.Drain(draft, placement.View{Members: r.members.Alive()}, order.Service, order.Undo)
	})
	return Receipt{Drained: order.Service}, err
}

// Rebalance forecasts the policy's steps and, unless this is a dry run, lets it take them.
func (r *Router) Rebalance(ctx context.Context, order RebalanceOrder) (receipt Receipt, err error) {
	err = r.hold(ctx, func(*catalog.State) error {
		view := r.survey(ctx)
		_, err := r.catalog.Update(ctx, func(draft *catalog.State) error {
			settings, _, err := placement.Load(draft)
			if err != nil {
				return err
			}
			if settings.Tuning, err = settings.With(order.Tuning); err != nil {
				return err
			}
			if order.Policy == "fixed" && order.Partitions == 0 {
				settings.Partitions = len(draft.Active())
			}
			settings.Urge(view.Now)
			steps, err := placement.Forecast(draft, view, settings)
			receipt = Receipt{}
			for _, step := range steps {
				receipt.Plan = append(receipt.Plan, step.Describe(draft.Tables))
			}
			if err != nil || order.DryRun {
				return err
			}
			return settings.Save(draft)
		})
		return err
	})
	return receipt, err
}

// Await reports whether what a receipt stands for is complete. It waits a little for that, and no
// longer, so that a service can stop while an operator is waiting.
func (r *Router) Await(ctx context.Context, receipt Receipt) (done bool, err error) {
	const firstPause, lastPause = 10 * time.Millisecond, 300 * time.Millisecond
	if _, err := r.catalog.Sync(ctx); err != nil {
		return false, err
	}
	for pause := firstPause; err == nil && !done && pause < lastPause && watch.Sleep(ctx, pause); pause += pause / 2 {
		switch view, state := r.survey(ctx), r.catalog.Get(); {
		case receipt.Step != nil:
			done, err = receipt.Step.Done(state, view)
		case receipt.Drained != "":
			done = placement.Emptied(state, view, receipt.Drained)
		default:
			done, err = placement.Balanced(state, view)
		}
	}
	return done, err
}
