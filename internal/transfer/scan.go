package transfer

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/go-faster/jx"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/internal/item"
)

type scanRequest struct {
	TableName              string
	ConsistentRead         bool
	Segment, TotalSegments *int      `json:",omitempty"`
	ExclusiveStartKey      item.Item `json:",omitempty"`
}

// scan reads a whole table consistently, in parallel segments. Calls of each do not overlap.
func (t Table) scan(ctx context.Context, segments int, each func(page []item.Item) error) error {
	var turn sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for segment := range segments {
		request := scanRequest{TableName: t.Name, ConsistentRead: true}
		if segments > 1 {
			request.Segment, request.TotalSegments = &segment, &segments
		}
		// A page is parsed while the next is fetched.
		pages := make(chan []byte)
		group.Go(func() error {
			defer close(pages)
			return t.fetchPages(ctx, request, pages)
		})
		group.Go(func() error {
			for page := range pages {
				items, err := parseItems(page)
				if err != nil {
					return unreadableScan(err)
				}
				turn.Lock()
				err = each(items)
				if turn.Unlock(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// fetchPages sends each reply as it comes.
func (t Table) fetchPages(ctx context.Context, request scanRequest, pages chan<- []byte) error {
	for {
		body, err := json.Marshal(request)
		if err != nil {
			return err
		}
		reply, err := t.call(ctx, "Scan", body)
		if err != nil {
			return err
		}
		next, err := lastKey(reply)
		if err != nil {
			return unreadableScan(err)
		}
		select {
		case pages <- reply:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if request.ExclusiveStartKey = next; next.Len() == 0 {
			return nil
		}
	}
}

// lastKey returns a reply's LastEvaluatedKey. That mostly follows the items, which then need not be
// read: if the rest of the text completes one object, the name is the reply's and not an item's.
func lastKey(reply []byte) (key item.Item, err error) {
	if at := bytes.LastIndex(reply, []byte(`,"LastEvaluatedKey":`)); at >= 0 {
		if rest := append([]byte("{"), reply[at+1:]...); jx.Valid(rest) {
			reply = rest
		}
	}
	err = jx.DecodeBytes(reply).Obj(func(d *jx.Decoder, field string) (err error) {
		if field != "LastEvaluatedKey" || d.Next() != jx.Object {
			return d.Skip()
		}
		key, err = item.ReadItem(d)
		return err
	})
	return key, err
}

func parseItems(reply []byte) (items []item.Item, err error) {
	err = jx.DecodeBytes(reply).Obj(func(d *jx.Decoder, field string) error {
		if field != "Items" {
			return d.Skip()
		}
		return d.Arr(func(d *jx.Decoder) error {
			it, err := item.ReadItem(d)
			items = append(items, it)
			return err
		})
	})
	return items, err
}

func unreadableScan(err error) error { return fmt.Errorf("read the reply to Scan: %w", err) }
