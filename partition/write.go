package partition

import (
	"context"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/log"
)

// WriteRequest is independent writes to one partition.
type WriteRequest struct {
	Partition catalog.PartitionID
	Writes    []op.Write
}

// WriteReply has one result for each write, and a position that reflects them all.
type WriteReply struct {
	Results []op.Result
	Seq     uint64
}

// Write runs writes as the partition's owner. They are all enqueued before any is awaited, so that
// they share a frame.
func (h *Host) Write(ctx context.Context, request WriteRequest) (WriteReply, error) {
	o, err := h.owning(request.Partition)
	if err != nil {
		return WriteReply{}, err
	}
	reply := WriteReply{Results: make([]op.Result, len(request.Writes))}
	tickets := o.putStretches(ctx, request.Writes)
	for i := len(tickets); i < len(request.Writes); i++ {
		claim, err := o.write(ctx, &request.Writes[i], &reply.Results[i].Outcome)
		if tickets = append(tickets, claim); err != nil {
			reply.Results[i].Err = op.AsError(err)
		}
	}
	for i, claim := range tickets {
		head, err := claim.wait()
		if reply.Seq = max(reply.Seq, head.Seq); err != nil {
			reply.Results[i] = op.Result{Err: op.AsError(err)}
		}
	}
	return reply, nil
}

func (o *owner) write(ctx context.Context, write *op.Write, outcome *op.Outcome) (ticket, error) {
	table, err := o.host.Catalog.Resolve(ctx, write.Table)
	if err == nil {
		err = o.host.admitWrite(write)
	}
	if err != nil {
		return ticket{}, err
	}
	o.load.record(table.ID, write.Key)
	return o.submit(lockFor(write.Key), func(e *edit) error {
		if holder := o.holderOf(table.ID, write.Key, true); holder != nil {
			return blocked{holder}
		}
		before, err := e.get(table.ID, write.Key)
		if err != nil {
			return err
		}
		after, err := write.Decide(table, before)
		if err != nil {
			return err
		}
		e.put(log.Change{Space: table.ID, Key: write.Key, Old: before, New: after})
		if write.WantImages {
			*outcome = op.Outcome{Old: before, New: after}
		}
		return nil
	})
}

// SyncRequest asks a partition's owner for its position.
type SyncRequest struct {
	Partition catalog.PartitionID
	// Catalog makes the owner see this version first, so that all its later frames carry it.
	Catalog uint64
	// Clock, if set, makes the owner commit a frame after this time and wait for the transactions
	// then prepared, so that the position reflects every change that history places up to it.
	Clock int64
}

// Sync returns a position that reflects every write acknowledged before the call.
func (h *Host) Sync(ctx context.Context, request SyncRequest) (log.Head, error) {
	if _, err := h.Catalog.AtLeast(ctx, request.Catalog); err != nil {
		return log.Head{}, err
	}
	o, err := h.owning(request.Partition)
	if err != nil {
		return log.Head{}, err
	}
	if request.Clock > 0 {
		if err := o.passTime(request.Clock); err != nil {
			return log.Head{}, err
		}
	}
	return o.head.Get(), o.confirm()
}

func (o *owner) passTime(clock int64) error {
	if o.head.Get().Time <= clock {
		g, err := o.enqueue(func(g *group) { g.notBefore = max(g.notBefore, clock+1) })
		if err != nil {
			return err
		}
		if _, err := g.wait(); err != nil {
			return errMoved
		}
	}
	return o.awaitWrites(func(*intent) bool { return true })
}
