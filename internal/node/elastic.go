package node

import (
	"context"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/placement"
	"github.com/millrace-db/millrace/internal/watch"
)

func (n *Node) addElasticity(context.Context) error {
	n.routes = append(n.routes,
		api.Post("partition", n.router.Order), api.Post("drain", n.router.Drain),
		api.Post("rebalance", n.router.Rebalance), api.Post("await", n.router.Await),
	)
	if n.config.Policy != "" {
		n.actors = append(n.actors, func(ctx context.Context) error {
			_ = watch.Retry(ctx, n.config.Logger, "record the policy", func() error { return n.choosePolicy(ctx) }) // it fails only with the context
			<-ctx.Done()
			return ctx.Err()
		})
	}
	return nil
}

// choosePolicy records the configured policy, unless the database has settings already.
func (n *Node) choosePolicy(ctx context.Context) error {
	var settings *placement.Settings
	_, err := n.catalog.Update(ctx, func(draft *catalog.State) (err error) {
		var saved bool
		if settings, saved, err = placement.Load(draft); saved || err != nil {
			return err
		}
		settings.Policy = n.config.Policy
		return settings.Save(draft)
	})
	if err == nil && settings.Policy != n.config.Policy {
		n.config.Logger.Warn("--policy counts only for a new database; change it with `millrace rebalance --policy`", "policy", settings.Policy)
	}
	return err
}
