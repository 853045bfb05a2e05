package transfer

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/go-faster/jx"
	"github.com/schollz/progressbar/v3"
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
func (t Table) scan(ctx context.Context, segments int, bar *progressbar.ProgressBar, each func(item.Item) error) error {
	var turn sync.Mutex
	deliver := func(items []item.Item) error {
		turn.Lock()
		defer turn.Unlock()
		for _, it := range items {
			if err := each(it); err != nil {
				return err
			}
		}
		// The total comes from DescribeTable, which may be hours behind.
		if state := bar.State(); state.Max > 0 && state.CurrentNum+int64(len(items)) >= state.Max {
			bar.ChangeMax64(state.CurrentNum + int64(len(items)) + 1)
		}
		_ = bar.Add(len(items))
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	for segment := range segments {
		request := scanRequest{TableName: t.Name, ConsistentRead: true}
		if segments > 1 {
			request.Segment, request.TotalSegments = &segment, &segments
		}
		group.Go(func() error {
			for {
				items, next, err := t.scanPage(ctx, request)
				if err != nil {
					return err
				}
				if err := deliver(items); err != nil || next.Len() == 0 {
					return err
				}
				request.ExclusiveStartKey = next
			}
		})
	}
	return group.Wait()
}

func (t Table) scanPage(ctx context.Context, request scanRequest) (items []item.Item, next item.Item, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, nil, err
	}
	reply, err := t.call(ctx, "Scan", body)
	if err != nil {
		return nil, nil, err
	}
	err = jx.DecodeBytes(reply).Obj(func(d *jx.Decoder, field string) (err error) {
		switch {
		case field == "Items":
			return d.Arr(func(d *jx.Decoder) error {
				it, err := item.ReadItem(d)
				items = append(items, it)
				return err
			})
		case field == "LastEvaluatedKey" && d.Next() == jx.Object:
			next, err = item.ReadItem(d)
			return err
		}
		return d.Skip()
	})
	if err != nil {
		return nil, nil, fmt.Errorf("read the reply to Scan: %w", err)
	}
	return items, next, nil
}
