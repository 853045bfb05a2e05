package node

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/valyala/fasthttp"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/op"
)

func (n *Node) addStatus(context.Context) error {
	n.addJSON(fasthttp.MethodGet, "status", func(ctx context.Context, _ []byte) (any, error) { return n.router.Status(ctx) })
	return n.addMetrics()
}

// addJSON serves /millrace/NAME. Any method but GET needs a key that may write.
func (n *Node) addJSON(method, name string, serve func(ctx context.Context, body []byte) (any, error)) {
	route := api.Route{Prefix: "/millrace/" + name, Access: api.Reading}
	if method != fasthttp.MethodGet {
		route.Access = api.Writing
	}
	route.Serve = func(http *fasthttp.RequestCtx) {
		if string(http.Path()) != route.Prefix {
			http.NotFound()
			return
		}
		if string(http.Method()) != method {
			http.Error(route.Prefix+" takes "+method, fasthttp.StatusMethodNotAllowed)
			http.Response.Header.Set(fasthttp.HeaderAllow, method)
			return
		}
		reply, err := serve(context.Background(), http.PostBody())
		if err == nil {
			http.SetContentType("application/json")
			err = json.NewEncoder(http).Encode(reply)
		}
		if err != nil {
			status := fasthttp.StatusServiceUnavailable
			if slices.Contains([]op.Code{op.Invalid, op.NotFound, op.InUse, op.LimitExceeded}, op.AsError(err).Code) {
				status = fasthttp.StatusBadRequest
			}
			http.Error(err.Error(), status)
		}
	}
	n.routes = append(n.routes, route)
}
