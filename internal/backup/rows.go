package backup

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

const (
	// patience is how long a job waits out overload or a failover before its attempt ends.
	patience = 2 * time.Minute
	// A batch is small enough for the writes of users to get their turn.
	batchItems = 1000
	batchBytes = 256 << 10
)

// patiently repeats a step that is safe to repeat, unless its failure is there to stay.
func patiently[T any](ctx context.Context, step func() (T, error)) (T, error) {
	pauses := &backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: time.Second}
	return backoff.Retry(ctx, func() (T, error) {
		result, err := step()
		if lasting(err) != nil {
			err = backoff.Permanent(err)
		}
		return result, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(patience))
}

// scan visits the items that a table had at a time, in key order, from a key on.
func (s *Service) scan(ctx context.Context, table *schema.Table, at time.Time, from schema.Key, visit func(item.Item) error) error {
	read := op.Read{Table: table.Ref(), Span: schema.Everything()}
	for read.Span.Start = from; ctx.Err() == nil; {
		page, err := patiently(ctx, func() (op.Page, error) { return s.Past.At(at).Read(ctx, read) })
		if err != nil {
			return err
		}
		for _, it := range page.Items {
			if err := visit(it); err != nil {
				return err
			}
		}
		if !page.LastKey.Exists() {
			return nil
		}
		read.Span.Start = table.ItemKey(page.LastKey).Next()
	}
	return ctx.Err()
}

func (c *Count) add(it item.Item) {
	c.Items++
	c.Bytes += int64(it.Size())
}

// filler writes items to a table in batches.
type filler struct {
	service *Service
	table   *schema.Table
	writes  []op.Write
	bytes   int
	Count
}

func (s *Service) newFiller(id schema.ID) (*filler, error) {
	table := s.Catalog.Get().Tables[id]
	if table == nil || table.Phase != schema.Filling {
		return nil, op.Errorf(op.NotFound, "The table that was being filled has been deleted")
	}
	return &filler{service: s, table: table}, nil
}

// put takes an item, which must not change afterwards.
func (f *filler) put(ctx context.Context, it item.Item) error {
	f.add(it)
	f.writes = append(f.writes, op.Write{Table: f.table.Ref(), Key: f.table.ItemKey(it), Action: op.Put, Item: it})
	if f.bytes += len(it); len(f.writes) < batchItems && f.bytes < batchBytes {
		return nil
	}
	return f.flush(ctx)
}

func (f *filler) flush(ctx context.Context) error {
	if len(f.writes) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	_, err := patiently(ctx, func() (none struct{}, _ error) {
		if _, err := f.service.newFiller(f.table.ID); err != nil {
			return none, err
		}
		for _, result := range f.service.Router.WriteAll(ctx, f.writes) {
			if result.Err != nil {
				return none, result.Err
			}
		}
		return none, nil
	})
	f.writes, f.bytes = nil, 0
	return err
}
