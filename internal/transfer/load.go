package transfer

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/go-faster/jx"
	"github.com/schollz/progressbar/v3"

	"github.com/millrace-db/millrace/internal/backup"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/itemfile"
	"github.com/millrace-db/millrace/internal/watch"
)

const (
	maxBatchWrites = 25 // DynamoDB's limit
	// maxBatchBytes keeps the JSON of any batch far below DynamoDB's 16 MB.
	maxBatchBytes = 512 << 10
	// A batch of Millrace's own counts as this many. Two at once keep a log busy, and more arrive out
	// of order, which costs the store compactions.
	bulkWeight = 16
)

// destination is a table that items are to be written to.
type destination struct {
	Table
	bulk   bool // its server takes Millrace's own batches
	ranged bool // and has said that the table's keys are not hashed

	started atomic.Bool // some write has been sent
}

// approach asks a table's server, with an empty batch, whether it takes Millrace's own. Whatever
// keeps it from saying yes, BatchWriteItem either works or meets the same fault and reports it.
func (t Table) approach(ctx context.Context) *destination {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var receipt backup.Receipt
	reply, err := t.Server.Post(ctx, "import", itemfile.NewBatch(t.Name, nil))
	bulk := err == nil && json.Unmarshal(reply, &receipt) == nil && receipt.Table != ""
	return &destination{Table: t, bulk: bulk, ranged: receipt.Ranged}
}

// load writes a source's items, in no fixed order. They must have distinct keys, and have passed itemfile.Check.
func (d *destination) load(ctx context.Context, parallel int, bar *progressbar.ProgressBar, source itemfile.Source) error {
	batching, write := itemfile.Batching{Items: maxBatchWrites, Bytes: maxBatchBytes, Parallel: parallel}, d.batchWrite
	if d.bulk {
		batching.Items, batching.Parallel, write = itemfile.MaxBatchItems, max(1, parallel/bulkWeight), d.bulkWrite
	}
	err := batching.Deliver(ctx, source, func(ctx context.Context, items []item.Item) error {
		d.started.Store(true)
		defer advance(bar, len(items))
		return write(ctx, items)
	})
	if err != nil && d.started.Load() {
		return fmt.Errorf("%w\n%s may hold some of the items; run the same command again to finish", err, d.Name)
	}
	return err
}

func (t Table) bulkWrite(ctx context.Context, items []item.Item) error {
	batch := itemfile.NewBatch(t.Name, items)
	_, err := insist(ctx, t.Server, patience, func(ctx context.Context) ([]byte, error) { return t.Server.Post(ctx, "import", batch) })
	return err
}

// batchWrite puts items with BatchWriteItem, which any server has.
func (t Table) batchWrite(ctx context.Context, items []item.Item) error {
	var request jx.Writer
	request.RawStr(`{"RequestItems":{`)
	request.FieldStart(t.Name)
	separator := "["
	for _, it := range items {
		request.RawStr(separator)
		request.RawStr(`{"PutRequest":{"Item":`)
		it.WriteJSON(&request)
		request.RawStr("}}")
		separator = ","
	}
	request.RawStr("]}}")
	// A server that writes none of a batch must say so with an error, so each round makes progress.
	for body, pauses := request.Buf, newBackOff(); ; {
		text, err := t.call(ctx, "BatchWriteItem", body)
		if err != nil {
			return err
		}
		var reply struct{ UnprocessedItems map[string][]json.RawMessage }
		if err := json.Unmarshal(text, &reply); err != nil {
			return fmt.Errorf("read the reply to BatchWriteItem: %w", err)
		}
		if len(reply.UnprocessedItems[t.Name]) == 0 {
			return nil
		}
		if body, err = json.Marshal(map[string]map[string][]json.RawMessage{"RequestItems": reply.UnprocessedItems}); err != nil {
			return err
		}
		if !watch.Sleep(ctx, pauses.NextBackOff()) {
			return context.Cause(ctx)
		}
	}
}
