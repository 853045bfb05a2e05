package node

import (
	"context"
	"encoding/json"

	"github.com/valyala/fasthttp"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/placement"
	"github.com/millrace-db/millrace/internal/watch"
)

// Elastic is how partitions are rebalanced.
type Elastic struct {
	Policy string // of a new database; empty for the default
}

func (n *Node) addElasticity(context.Context) error {
	n.addJSON(fasthttp.MethodPost, "partition", decoded(n.router.Order))
	n.addJSON(fasthttp.MethodPost, "drain", decoded(n.router.Drain))
	n.addJSON(fasthttp.MethodPost, "rebalance", decoded(n.router.Rebalance))
	n.addJSON(fasthttp.MethodPost, "await", decoded(n.router.Await))
	n.addJSON(fasthttp.MethodGet, "map", func(context.Context, []byte) (any, error) { return n.router.Map(), nil })
	if n.config.Elastic.Policy != "" {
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
		settings.Policy = n.config.Elastic.Policy
		return settings.Save(draft)
	})
	if err == nil && settings.Policy != n.config.Elastic.Policy {
		n.config.Logger.Warn("--policy counts only for a new database; change it with `millrace rebalance --policy`", "policy", settings.Policy)
	}
	return err
}

func decoded[Request, Reply any](serve func(context.Context, Request) (Reply, error)) func(context.Context, []byte) (any, error) {
	return func(ctx context.Context, body []byte) (any, error) {
		var request Request
		if err := json.Unmarshal(body, &request); err != nil {
			return nil, op.Errorf(op.Invalid, "Cannot read the request: %v", err)
		}
		return serve(ctx, request)
	}
}
