package items

import (
	"context"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

func (s *service) getItem(ctx context.Context, call *api.Call) error {
	var r request
	if err := r.accept(call.Body, tableName|keyMember|projecting|attributesToGet|consistentRead|returnCapacity); err != nil {
		return err
	}
	if err := r.compile(); err != nil {
		return err
	}
	items, err := s.view(call)
	if err != nil {
		return err
	}
	table, err := resolve(ctx, items, r.table)
	if err != nil {
		return err
	}
	get, err := newGet(table.Table, r.item, r.consistent)
	if err != nil {
		return err
	}
	it, err := items.Get(ctx, get)
	if err != nil {
		return err
	}
	meter := newMeter(r.returnCapacity)
	meter.get(table, it, r.consistent)

	w := &call.Reply
	w.ObjStart()
	itemField(w, "Item", r.project(it))
	meter.writeOne(w)
	w.ObjEnd()
	return nil
}

// newGet checks a key, and returns the operation that reads its item.
func newGet(table *schema.Table, key item.Item, consistent bool) (op.Get, error) {
	if err := table.CheckKey(key); err != nil {
		return op.Get{}, err
	}
	return op.Get{Table: table.Ref(), Key: table.ItemKey(key), Consistent: consistent}, nil
}

// project returns the part of an item that the request asks for. An absent item stays absent.
func (r *request) project(it item.Item) item.Item {
	if !it.Exists() {
		return nil
	}
	return r.projection.Apply(it)
}
