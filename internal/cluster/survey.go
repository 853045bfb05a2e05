package cluster

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/peer"
	"github.com/millrace-db/millrace/internal/placement"
)

const surveyLimit = time.Second

// Answer is one service's reply, or the reason why there is none.
type Answer[Reply any] struct {
	Service catalog.ServiceID
	Reply   Reply
	Err     error
}

// AskAll calls a method, all at once, on every service that is alive or has work assigned.
func (r *Router) AskAll[Request, Reply any](ctx context.Context, method peer.Method[Request, Reply], request Request) []Answer[Reply] {
	known := assigned(r.catalog.Get())
	for _, m := range r.members.Alive() {
		known[m.ID] = m.Role
	}
	services := slices.Sorted(maps.Keys(known))
	answers := make([]Answer[Reply], len(services))
	together(len(services), func(i int) error {
		answer := &answers[i]
		if answer.Service = services[i]; r.members.IsAlive(answer.Service) {
			answer.Reply, answer.Err = r.call(ctx, answer.Service, method, request)
		} else {
			answer.Err = op.Errorf(op.Unavailable, "It is down")
		}
		return nil
	})
	return answers
}

// assigned returns the services that the catalog gives work to, each with the role that this implies.
func assigned(state *catalog.State) map[catalog.ServiceID]placement.Role {
	roles := map[catalog.ServiceID]placement.Role{}
	for _, p := range state.Active() {
		for _, id := range append([]catalog.ServiceID{p.Owner}, p.Standbys...) {
			roles[id] = placement.Writer
		}
	}
	for _, r := range state.IndexRanges {
		for _, id := range r.Holders {
			roles[id] = placement.Indexer
		}
	}
	delete(roles, "")
	return roles
}

// survey returns the living services with what each of them reports. One that is slow is left without a report.
func (r *Router) survey(ctx context.Context) placement.View {
	ctx, cancel := context.WithTimeout(ctx, surveyLimit)
	defer cancel()
	view := placement.View{Members: r.members.Alive(), Reports: map[catalog.ServiceID]placement.Report{}, Now: time.Now()}
	for _, answer := range r.AskAll(ctx, reportMethod, struct{}{}) {
		if answer.Err == nil && view.Alive(answer.Service) {
			view.Reports[answer.Service] = answer.Reply
		}
	}
	return view
}
