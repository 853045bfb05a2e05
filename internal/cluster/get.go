package cluster

import (
	"context"
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/partition"
)

// Get reads one item.
func (r *Router) Get(ctx context.Context, get op.Get) (found item.Item, err error) {
	gets := []op.Get{get}
	err = r.atKey(ctx, get.Key, func(p *catalog.Partition) error {
		items, err := r.getFrom(ctx, p, gets)
		if err == nil {
			found = items[0]
		}
		return err
	})
	return found, err
}

// GetAll reads items, in one call to each of their partitions.
func (r *Router) GetAll(ctx context.Context, gets []op.Get) ([]item.Item, error) {
	found := make([]item.Item, len(gets))
	key := func(i int) schema.Key { return gets[i].Key }
	return found, r.scatter(ctx, len(gets), key, func(p *catalog.Partition, share []int) error {
		items, err := r.getFrom(ctx, p, pick(gets, share))
		for n, it := range items {
			found[share[n]] = it
		}
		return err
	})
}

func (r *Router) getFrom(ctx context.Context, p *catalog.Partition, gets []op.Get) (items []item.Item, err error) {
	consistent := slices.ContainsFunc(gets, func(get op.Get) bool { return get.Consistent })
	err = r.onReplica(p, consistent, func(service catalog.ServiceID, fresh partition.Freshness) (err error) {
		items, err = r.call(ctx, service, getMethod, partition.GetRequest{Freshness: fresh, Gets: gets})
		return err
	})
	return items, err
}
