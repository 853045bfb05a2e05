package backup

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// patience is how long a job waits out overload or a failover before its attempt ends.
const patience = 2 * time.Minute

// patiently repeats a step that is safe to repeat, unless its failure is there to stay.
func patiently[T any](ctx context.Context, step func() (T, error)) (T, error) {
	pauses := &backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: time.Second}
	result, err := backoff.Retry(ctx, func() (T, error) {
		result, err := step()
		if lasting(err) != nil {
			err = backoff.Permanent(err)
		}
		return result, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(patience))
	return result, backoff.LastError(err)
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
