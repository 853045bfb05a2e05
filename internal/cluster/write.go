package cluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/partition"
)

// Write runs a write on its partition's owner.
func (r *Router) Write(ctx context.Context, write op.Write) (outcome op.Outcome, err error) {
	writes := []op.Write{write}
	err = r.atKey(ctx, write.Key, func(p *catalog.Partition) error {
		results, err := r.writeTo(ctx, p, writes)
		if err != nil {
			return err
		}
		if outcome = results[0].Outcome; results[0].Err != nil {
			return results[0].Err
		}
		return nil
	})
	return outcome, err
}

// WriteAll runs independent writes, in one call to each of their partitions.
func (r *Router) WriteAll(ctx context.Context, writes []op.Write) []op.Result {
	results, settled := make([]op.Result, len(writes)), make([]bool, len(writes))
	key := func(i int) schema.Key { return writes[i].Key }
	err := r.scatter(ctx, len(writes), key, func(p *catalog.Partition, share []int) (moved error) {
		// An owner that is losing its partition may have taken only some of a share.
		share = slices.DeleteFunc(slices.Clone(share), func(i int) bool { return settled[i] })
		got, err := r.writeTo(ctx, p, pick(writes, share))
		for n, i := range share {
			if err != nil {
				results[i] = op.Result{Err: op.AsError(err)}
			} else {
				results[i] = got[n]
			}
			if settled[i] = results[i].Err == nil || results[i].Err.Code != op.Moved; !settled[i] {
				moved = results[i].Err
			}
		}
		return moved
	})
	for i := range results {
		if !settled[i] {
			results[i].Err = op.AsError(err)
		}
	}
	return results
}

func (r *Router) writeTo(ctx context.Context, p *catalog.Partition, writes []op.Write) ([]op.Result, error) {
	reply, err := r.call(ctx, p.Owner, writeMethod, partition.WriteRequest{Partition: p.ID, Writes: writes})
	r.acknowledge(p.ID, reply.Seq)
	return reply.Results, err
}

// Sync asks every owner for a position that reflects all writes acknowledged before the call. The
// owners first see this service's catalog. If clock is set, see partition.SyncRequest.
func (r *Router) Sync(ctx context.Context, clock int64) (positions catalog.Cursors, err error) {
	err = r.hold(ctx, func(state *catalog.State) error {
		if !state.Tiled() {
			return errNoService
		}
		active := state.Active()
		heads := make([]log.Head, len(active))
		errs := together(len(active), func(i int) (err error) {
			request := partition.SyncRequest{Partition: active[i].ID, Catalog: state.Version, Clock: clock}
			heads[i], err = r.call(ctx, active[i].Owner, syncMethod, request)
			return repeatable(err)
		})
		positions = make(catalog.Cursors, len(active))
		for i, p := range active {
			positions[p.ID] = heads[i]
		}
		return cmp.Or(errs...)
	})
	return positions, err
}
