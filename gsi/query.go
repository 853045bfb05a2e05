package gsi

import (
	"context"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// lagPatience is how long a strong read waits for the indexer, beyond any lag that was asked for.
const lagPatience = 10 * time.Second

// ReadRequest reads a page of one index range.
type ReadRequest struct {
	Range schema.ID
	Read  op.Read
	After catalog.Cursors // the positions that the page must reflect
}

var errMoved = op.Errorf(op.Moved, "No indexer has built the index and caught up")

// Read returns a page of an index range.
func (x *Indexer) Read(ctx context.Context, request ReadRequest) (op.Page, error) {
	g := x.live.Get()[request.Range]
	if g == nil || x.stale.Load() && x.fault.Get() == nil {
		return op.Page{}, errMoved
	}
	_, fresh := x.progress.moved.AwaitFor(ctx, x.Lag+lagPatience, func(struct{}) bool {
		return x.progress.covers(g.seen, request.After) || !x.isLive(g) || x.fault.Get() != nil
	})
	if err := x.fault.Get(); err != nil {
		return op.Page{}, op.Errorf(op.Damaged, "The index has stopped: %v", err)
	} else if !fresh {
		return op.Page{}, op.Errorf(op.Unavailable, "Index %s is too far behind for a strong read", g.index.Name)
	}
	request.Read.Span = request.Read.Span.Intersect(g.span)
	page, err := x.DB.Page(g.ID, g.table, &request.Read, nil)
	if !x.isLive(g) {
		return op.Page{}, errMoved
	}
	return page, err
}

func (x *Indexer) isLive(g *generation) bool { return x.live.Get()[g.ID] == g }
