package node

import (
	"context"
	"net/url"
	"path/filepath"

	"github.com/valyala/fasthttp"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/items"
	"github.com/millrace-db/millrace/internal/history"
	"github.com/millrace-db/millrace/internal/item"
)

// newPast returns a reader of the past. Requests and jobs have one each, so that neither crowds out the other.
func (n *Node) newPast(user string) *history.Reader {
	config := history.Config{Catalog: n.catalog, Router: n.router, Logger: n.config.Logger}
	if n.config.Data != "" {
		config.Scratch = filepath.Join(n.config.Data, "scratch-"+string(n.config.Role)+"-"+user)
	}
	past := history.NewReader(config)
	n.actors = append(n.actors, past.Run)
	n.closers = append(n.closers, past.Close)
	return past
}

func (n *Node) addHistory(context.Context) error {
	past := n.newPast("requests")
	n.itemOptions.AsOf = func(text string) (items.Reader, error) {
		at, err := history.ParseTime(text)
		if err != nil {
			return nil, item.Invalidf("%s: %v", api.AsOfHeader, err)
		}
		return past.At(at), nil
	}
	n.addQuery("history", func(ctx context.Context, query url.Values) (any, error) { return past.Answer(ctx, query) })
	n.operations = api.PresentOnly(n.operations)
	return nil
}

// addQuery is addJSON for a GET whose request is its query string.
func (n *Node) addQuery(name string, serve func(context.Context, url.Values) (any, error)) {
	n.addJSON(fasthttp.MethodGet, name, func(ctx context.Context, text []byte) (any, error) {
		query, err := url.ParseQuery(string(text))
		if err != nil {
			return nil, item.Invalid(err.Error())
		}
		return serve(ctx, query)
	})
	route := &n.routes[len(n.routes)-1]
	fromBody := route.Serve
	route.Serve = func(http *fasthttp.RequestCtx) {
		http.Request.SetBodyRaw(http.URI().QueryString())
		fromBody(http)
	}
}
