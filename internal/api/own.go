package api

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"

	"github.com/valyala/fasthttp"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
)

// Millrace's own operations are at /millrace/NAME. They answer in JSON, and fail in plain text.

// Get returns the route of an operation whose request is its query string, for any key.
func Get[Reply any](name string, serve func(context.Context, url.Values) (Reply, error)) Route {
	return own(fasthttp.MethodGet, name, Reading, func(http *fasthttp.RequestCtx) (reply Reply, _ error) {
		query, err := url.ParseQuery(string(http.URI().QueryString()))
		if err != nil {
			return reply, item.Invalid(err.Error())
		}
		return serve(context.Background(), query)
	})
}

// Post returns the route of an operation whose request is JSON, for keys that may write.
func Post[Request, Reply any](name string, serve func(context.Context, Request) (Reply, error)) Route {
	return PostBytes(name, func(ctx context.Context, body []byte) (reply Reply, _ error) {
		var request Request
		if err := json.Unmarshal(body, &request); err != nil {
			return reply, item.Invalidf("Cannot read the request: %v", err)
		}
		return serve(ctx, request)
	})
}

// PostBytes is Post for a request in any other form. The body is reused once serve returns.
func PostBytes[Reply any](name string, serve func(context.Context, []byte) (Reply, error)) Route {
	return own(fasthttp.MethodPost, name, Writing, func(http *fasthttp.RequestCtx) (Reply, error) {
		return serve(context.Background(), http.PostBody())
	})
}

func own[Reply any](method, name string, access Access, serve func(*fasthttp.RequestCtx) (Reply, error)) Route {
	path := "/millrace/" + name
	return Route{Prefix: path, Access: access, Serve: func(http *fasthttp.RequestCtx) {
		if string(http.Path()) != path {
			http.NotFound()
			return
		}
		if string(http.Method()) != method {
			http.Error(path+" takes "+method, fasthttp.StatusMethodNotAllowed)
			http.Response.Header.Set(fasthttp.HeaderAllow, method)
			return
		}
		reply, err := serve(http)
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
	}}
}
