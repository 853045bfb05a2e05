package backup

import (
	"bytes"
	"context"
	"time"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/itemfile"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

const (
	// batchBytes is small enough for the writes of users to get their turn.
	batchBytes = 256 << 10
	// mostBatches bounds the batches of clients that are being written. The memory that a request
	// reserves goes by its size, and a write of a tiny item takes much more than that.
	mostBatches = 16
	// batchWait is how long a batch queues for its turn.
	batchWait = time.Second
)

// putAll writes checked items, which must not change afterwards. Of two with one key the later wins.
// After an error some may have been written.
func (s *Service) putAll(ctx context.Context, table *schema.Table, items []item.Item) error {
	writes := make([]op.Write, len(items))
	for i, it := range items {
		writes[i] = op.Write{Table: table.Ref(), Key: table.ItemKey(it), Action: op.Put, Item: it}
	}
	for _, result := range s.Router.WriteAll(ctx, writes) {
		if result.Err != nil {
			return result.Err
		}
	}
	return nil
}

// Receipt answers a batch. An empty batch asks only for this.
type Receipt struct {
	Table  string
	Ranged bool // the table's keys are in order, not hashed, for a client that sorts its items
}

// PutBatch writes a client's batch (see itemfile.NewBatch) to a table in use. It writes nothing
// unless every item is fit.
func (s *Service) PutBatch(ctx context.Context, batch []byte) (Receipt, error) {
	select {
	case s.batches <- struct{}{}:
		defer func() { <-s.batches }()
	case <-time.After(batchWait):
		return Receipt{}, op.Errorf(op.Overloaded, "Too many batches are being written")
	}
	name, items, err := itemfile.ParseBatch(bytes.Clone(batch))
	if err != nil {
		return Receipt{}, err
	}
	table, err := s.Router.Table(ctx, name)
	if err != nil {
		return Receipt{}, err
	}
	for i, it := range items {
		if err := itemfile.Check(table, it); err != nil {
			return Receipt{}, item.Invalidf("Item %d of the batch does not fit table %s: %v", i+1, name, err)
		}
	}
	receipt := Receipt{table.Name, table.Ranged}
	if len(items) == 0 {
		return receipt, nil
	}
	return receipt, s.putAll(ctx, table, items)
}

// filling returns a table that a job is filling.
func (s *Service) filling(id schema.ID) (*schema.Table, error) {
	table := s.Catalog.Get().Tables[id]
	if table == nil || table.Phase != schema.Filling {
		return nil, op.Errorf(op.NotFound, "The table that was being filled has been deleted")
	}
	return table, nil
}

// fill writes a job's items, and counts them.
func (s *Service) fill(ctx context.Context, job *Job, source itemfile.Source) (count Count, _ error) {
	table, err := s.filling(job.Table)
	if err != nil {
		return count, err
	}
	batching := itemfile.Batching{Items: itemfile.MaxBatchItems, Bytes: batchBytes, Parallel: 2}
	if job.Kind == Import {
		batching.Parallel = 1 // only a user's files can hold a key twice
	}
	err = batching.Deliver(ctx, func(ctx context.Context, put func(item.Item) error) error {
		return source(ctx, func(it item.Item) error {
			count.add(it)
			return put(it)
		})
	}, func(ctx context.Context, items []item.Item) error {
		_, err := patiently(ctx, func() (none struct{}, _ error) {
			if _, err := s.filling(table.ID); err != nil {
				return none, err
			}
			return none, s.putAll(ctx, table, items)
		})
		return err
	})
	return count, err
}
