package itemfile

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/internal/item"
)

// Source passes items to put, one call at a time, until that fails. They must not change afterwards.
type Source func(ctx context.Context, put func(item.Item) error) error

// Batching says how items are grouped on their way to a table.
type Batching struct {
	Items, Bytes int // either ends a batch
	Parallel     int // batches being written at once, while the next is gathered. With one, they keep their order.
}

// Deliver passes a source's items to write in batches, and returns once no write is running.
// A failed write stops the source, and is the result whatever the source makes of that.
func (b Batching) Deliver(ctx context.Context, source Source, write func(context.Context, []item.Item) error) error {
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(b.Parallel)
	var gathered []item.Item
	size := 0
	flush := func() error {
		items := gathered
		gathered, size = make([]item.Item, 0, len(items)), 0
		writers.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return write(ctx, items)
		})
		return ctx.Err()
	}
	err := source(ctx, func(it item.Item) error {
		if gathered, size = append(gathered, it), size+len(it); len(gathered) < b.Items && size < b.Bytes {
			return nil
		}
		return flush()
	})
	if err == nil && len(gathered) > 0 {
		err = flush()
	}
	return cmp.Or(writers.Wait(), err)
}
