package transfer

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/go-faster/jx"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

const (
	maxBatchItems = 25        // DynamoDB's limit
	maxBatchBytes = 512 << 10 // keeps the JSON of any batch far below DynamoDB's 16 MB
)

// batch holds items with distinct keys, as BatchWriteItem demands.
type batch struct {
	keys  []string
	items []item.Item
	size  int
}

func (b *batch) add(key schema.Key, it item.Item) (full bool) {
	if i := slices.Index(b.keys, string(key)); i >= 0 {
		b.size -= len(b.items[i])
		b.items[i] = it
	} else {
		b.keys, b.items = append(b.keys, string(key)), append(b.items, it)
	}
	b.size += len(it)
	return len(b.items) == maxBatchItems || b.size >= maxBatchBytes
}

// lane sends its batches one after another. A key always takes the same lane.
type lane struct {
	open  batch
	queue chan []item.Item
}

func (l *lane) flush(ctx context.Context) error {
	if len(l.open.items) == 0 {
		return nil
	}
	select {
	case l.queue <- l.open.items:
		l.open = batch{keys: l.open.keys[:0], items: make([]item.Item, 0, maxBatchItems)}
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// load writes every item that produce puts, and returns how many there were. The items must have
// passed itemfile.Check, and calls of put must not overlap.
func (t Table) load(ctx context.Context, keys *schema.Table, parallel int, produce func(ctx context.Context, put func(item.Item) error) error) (count int64, err error) {
	group, ctx := errgroup.WithContext(ctx)
	lanes := make([]lane, parallel)
	var started atomic.Bool
	for i := range lanes {
		queue := make(chan []item.Item, 1)
		lanes[i].queue = queue
		group.Go(func() error {
			var request jx.Writer
			for items := range queue {
				started.Store(true)
				if err := t.writeBatch(ctx, &request, items); err != nil {
					return err
				}
			}
			return nil
		})
	}
	group.Go(func() error {
		err := produce(ctx, func(it item.Item) error {
			count++
			key := keys.ItemKey(it)
			if l := &lanes[xxhash.Sum64(key)%uint64(len(lanes))]; l.open.add(key, it) {
				return l.flush(ctx)
			}
			return nil
		})
		for i := range lanes {
			if err == nil {
				err = lanes[i].flush(ctx)
			}
			close(lanes[i].queue)
		}
		return err
	})
	if err = group.Wait(); err != nil && started.Load() {
		err = fmt.Errorf("%w\n%s may hold some of the items; run the same command again to finish", err, t.Name)
	}
	return count, err
}

func (t Table) writeBatch(ctx context.Context, request *jx.Writer, items []item.Item) error {
	request.Reset()
	request.RawStr(`{"RequestItems":{`)
	request.FieldStart(t.Name)
	separator := "["
	for _, it := range items {
		request.RawStr(separator)
		request.RawStr(`{"PutRequest":{"Item":`)
		it.WriteJSON(request)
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
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
