package cluster

import (
	"context"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/partition"
)

// Dump visits a table's rows in a partition, as changes that create them, and returns their position.
func (r *Router) Dump(ctx context.Context, id catalog.PartitionID, table schema.Ref, visit func(changes []byte) error) (log.Head, error) {
	return r.DumpSpan(ctx, partition.DumpRequest{Partition: id, Table: table, Span: schema.Everything()}, visit)
}

// DumpSpan is Dump with a choice of keys and of freshness. It fails as Unavailable if the partition closes first.
func (r *Router) DumpSpan(ctx context.Context, request partition.DumpRequest, visit func(changes []byte) error) (log.Head, error) {
	var source catalog.ServiceID
	var page partition.DumpReply
	err := r.hold(ctx, func(state *catalog.State) error {
		p := state.Partitions[request.Partition]
		if p == nil || p.Phase != catalog.Active {
			return op.Errorf(op.Unavailable, "Partition %d has been split or merged", request.Partition)
		}
		after := request.After
		return r.onReplica(p, request.Consistent, func(service catalog.ServiceID, fresh partition.Freshness) (err error) {
			attempt := request
			attempt.After, source = max(after, fresh.After), service
			page, err = r.call(ctx, source, dumpMethod, attempt)
			return err
		})
	})
	for err == nil {
		if err = visit(page.Rows); err != nil || page.Resume == 0 {
			break
		}
		request.Resume = page.Resume
		page, err = r.call(ctx, source, dumpMethod, request)
	}
	return page.At, err
}
