package partition

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/log"
)

const (
	dumpPageBytes = 1 << 20
	// dumpPatience is how long rows stay pinned for a reader that may have died.
	dumpPatience = time.Minute
)

// DumpRequest reads a page of one table's rows in a partition, all pages at one position.
type DumpRequest struct {
	Freshness
	Table  schema.Ref
	Span   schema.Span
	Resume uint64 // from the previous reply, if any
}

// DumpReply is a page of a dump.
type DumpReply struct {
	At     log.Head
	Rows   []byte // changes that create the rows: see log.Changes
	Resume uint64 // zero after the last page
}

// dump is the pinned rows that a reader has yet to fetch.
type dump struct {
	rows    store.Snapshot
	at      log.Head
	rest    schema.Span
	abandon *time.Timer
}

// dumps holds the dumps that are between pages.
type dumps struct {
	mu     sync.Mutex
	parked map[uint64]*dump
}

// Dump returns the next page of a dump.
func (h *Host) Dump(ctx context.Context, request DumpRequest) (DumpReply, error) {
	d, err := h.openDump(ctx, request)
	if err != nil {
		return DumpReply{}, err
	}
	reply := DumpReply{At: d.at}
	err = d.rows.Rows(request.Table.ID, d.rest, func(key schema.Key, row []byte) error {
		if reply.Rows = (log.Change{Space: request.Table.ID, Key: key, New: row}).Append(reply.Rows); len(reply.Rows) < dumpPageBytes {
			return nil
		}
		d.rest = d.rest.After(key, false)
		return store.Stop
	})
	if err == nil {
		// Resolved afterwards, so that a table that is being dropped does not look empty.
		_, err = h.Catalog.Resolve(ctx, request.Table)
	}
	if err != nil || len(reply.Rows) < dumpPageBytes {
		d.rows.Close()
		return reply, err
	}
	reply.Resume = h.dumps.park(d)
	return reply, nil
}

func (h *Host) openDump(ctx context.Context, request DumpRequest) (*dump, error) {
	if request.Resume != 0 {
		if d := h.dumps.take(request.Resume); d != nil {
			return d, nil
		}
		return nil, op.Errorf(op.Unavailable, "The read of partition %d was abandoned", request.Partition)
	}
	var d *dump
	affects := func(held *intent) bool { return held.row.space == request.Table.ID }
	err := h.view(ctx, request.Freshness, affects, func(r *replica) error {
		rows, at, err := r.pin()
		if err == nil {
			d = &dump{rows: rows, at: at, rest: request.Span.Intersect(r.span)}
		}
		return err
	})
	if err != nil && d != nil {
		d.rows.Close()
	}
	return d, err
}

func (ds *dumps) park(d *dump) uint64 {
	id := rand.Uint64() | 1
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if ds.parked == nil {
		ds.parked = map[uint64]*dump{}
	}
	ds.parked[id] = d
	d.abandon = time.AfterFunc(dumpPatience, func() {
		if d := ds.take(id); d != nil {
			d.rows.Close()
		}
	})
	return id
}

func (ds *dumps) take(id uint64) *dump {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	d := ds.parked[id]
	if d != nil {
		delete(ds.parked, id)
		d.abandon.Stop()
	}
	return d
}

// Close unpins the rows of unfinished dumps. It is called after the last request, before the store closes.
func (h *Host) Close() {
	h.dumps.mu.Lock()
	defer h.dumps.mu.Unlock()
	for _, d := range h.dumps.parked {
		d.abandon.Stop()
		d.rows.Close()
	}
	clear(h.dumps.parked)
}
