package items

import (
	"cmp"
	"context"

	"github.com/millrace-db/millrace/internal/api"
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
	found, err := s.db.TransactGet(ctx, gets)
	if err != nil {
		return err
	}
	meter, size := newMeter(r.returnCapacity), 0
	meter.transactional = readUnits
	for i, it := range found {
		size += it.Size()
		meter.get(tables[i], it, true)
	}
	if err := checkTransactionSize(size); err != nil {
		return err
	}

	w := &call.Reply
	w.RawStr(`{"Responses":[`)
	for i, it := range found {
		element(w)
		w.ObjStart()
		if it = steps[i].project(it); it.Len() > 0 {
			itemField(w, "Item", it)
		}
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
