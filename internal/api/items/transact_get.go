package items

import (
	"cmp"
	"context"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
)

var getKinds = []stepKind{{name: "Get", path: "get", required: tableName | keyMember, optional: projecting}}

func (s *service) transactGetItems(ctx context.Context, call *api.Call) error {
	var r request
	steps, err := r.acceptSteps(call.Body, returnCapacity, getKinds)
	if err != nil {
		return err
	}
	gets, tables, err := s.lowerGets(ctx, steps)
	if err != nil {
		return err
	}
	meter := newMeter(r.returnCapacity)
	found, err := s.readTogether(ctx, gets, tables, &meter)
	if err != nil {
		return err
	}
	for i := range found {
		if found[i] = steps[i].project(found[i]); found[i].Len() == 0 {
			found[i] = nil
		}
	}
	return writeResponses(call, found, &meter)
}

// readTogether runs the gets of a transaction.
func (s *service) readTogether(ctx context.Context, gets []op.Get, tables []target, meter *meter) ([]item.Item, error) {
	found, err := s.db.TransactGet(ctx, gets)
	if err != nil {
		return nil, err
	}
	size := 0
	meter.transactional = readUnits
	for i, it := range found {
		size += it.Size()
		meter.get(tables[i], it, true)
	}
	return found, checkTransactionSize(size)
}

// writeResponses writes the reply to a transaction, with an element for each item.
func writeResponses(call *api.Call, items []item.Item, meter *meter) error {
	if err := call.ExpectItems(items); err != nil {
		return err
	}
	w := &call.Reply
	w.RawStr(`{"Responses":[`)
	for _, it := range items {
		if len(w.Buf) > api.MaxReplyBytes {
			return errReplyTooLarge
		}
		element(w)
		w.ObjStart()
		itemField(w, "Item", it)
		w.ObjEnd()
	}
	w.ArrEnd()
	meter.writeAll(w)
	w.ObjEnd()
	return nil
}

func (s *service) lowerGets(ctx context.Context, steps []step) (gets []op.Get, tables []target, err error) {
	for i := range steps {
		if err := steps[i].compile(); err != nil {
			return nil, nil, err
		}
	}
	var refused refusals
	gets, tables = make([]op.Get, len(steps)), make([]target, len(steps))
	for i := range steps {
		if tables[i], err = resolve(ctx, s.db, steps[i].table); err != nil {
			return nil, nil, err
		}
		if gets[i], err = newGet(tables[i].Table, steps[i].item, true); cancels(err) {
			refused.add(i, len(steps), err)
		} else if err != nil || repeatsGet(gets[:i], gets[i]) {
			return nil, nil, cmp.Or(err, error(errRepeatedItem))
		}
	}
	return gets, tables, refused.err()
}
