package node

import (
	"context"
	"path/filepath"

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
	n.routes = append(n.routes, api.Get("history", past.Answer))
	return nil
}
