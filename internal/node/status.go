package node

import (
	"context"
	"net/url"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/internal/console"
)

// addStatus adds what shows the database to people and to routing clients.
func (n *Node) addStatus(context.Context) error {
	n.routes = append(n.routes,
		api.Get("status", func(ctx context.Context, _ url.Values) (cluster.Status, error) { return n.router.Status(ctx) }),
		api.Get("map", func(context.Context, url.Values) (cluster.Map, error) { return n.router.Map(), nil }),
	)
	n.routes = append(n.routes, console.Routes()...)
	return nil
}
