package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/placement"
	"github.com/millrace-db/millrace/internal/watch"
)

const (
	surveyEvery   = 500 * time.Millisecond
	hurriedSurvey = 100 * time.Millisecond // while a step waits for a report
)

// leading reports whether it is this service's turn to place work. Two that both think so only waste effort.
func (r *Router) leading(alive []placement.Member) bool {
	i := slices.IndexFunc(alive, func(m placement.Member) bool { return m.Settled && !m.Stopping })
	return i >= 0 && alive[i].ID == r.members.self.ID
}

// Place keeps partitions and index ranges on living services and in balance, whenever this one leads.
func (r *Router) Place(ctx context.Context) error {
	// Surveys run apart, so that a service that hangs does not delay its own replacement.
	surveys := watch.NewValue(placement.View{})
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for watch.Sleep(ctx, hurriedSurvey) {
			r.catalog.AwaitFor(ctx, surveyEvery-hurriedSurvey, placement.InFlux)
			var view placement.View
			if r.leading(r.members.Alive()) {
				view = r.survey(ctx)
			}
			surveys.Set(view)
		}
		return ctx.Err()
	})
	group.Go(func() error {
		var census placement.Census
		var judged time.Time // the policies run once for each survey
		for {
			_, catalogChanged := r.catalog.Watch()
			roster, membersChanged := r.members.known.Watch()
			view, surveyed := surveys.Watch()
			fresh := view.Now.After(judged)
			judged, view.Members, view.Now = view.Now, roster.alive, time.Now()
			if view.Lost = census.Take(view); r.leading(view.Members) {
				if err := r.place(ctx, view, fresh); err != nil && ctx.Err() == nil {
					r.logger.Warn("cannot place partitions and indexes", "error", err)
				}
			}
			select {
			case <-catalogChanged:
			case <-membersChanged:
			case <-surveyed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	return group.Wait()
}

func (r *Router) place(ctx context.Context, view placement.View, rebalance bool) error {
	if err := r.catalog.OpenRoots(ctx); err != nil {
		return err
	}
	var steps []placement.Step
	var refusal error
	if err := r.catalog.Amend(ctx, func(draft *catalog.State) { refusal = placement.Repair(draft, view) }); err != nil || refusal != nil || !rebalance {
		return cmp.Or(err, refusal)
	}
	if err := r.catalog.Amend(ctx, func(draft *catalog.State) { steps, refusal = placement.Rebalance(draft, view) }); err != nil {
		return err
	}
	for _, step := range steps {
		r.logger.Info("rebalancing", "step", step.Describe(r.catalog.Get().Tables))
	}
	return refusal
}

// HandOver has this service's partitions taken over, and waits for that if another writer is alive.
func (r *Router) HandOver(ctx context.Context) {
	const limit = 3 * time.Second
	r.members.Stop()
	self := r.members.self.ID
	r.catalog.AwaitFor(ctx, limit, func(state *catalog.State) bool {
		heirs := placement.View{Members: r.members.Alive()}.Able(placement.Writer)
		return !slices.ContainsFunc(heirs, func(m placement.Member) bool { return m.ID != self }) ||
			!slices.ContainsFunc(state.Active(), func(p *catalog.Partition) bool { return p.Owner == self })
	})
}
