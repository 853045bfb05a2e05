package items

import (
	"context"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// The values of ReturnValues.
const (
	none       = "NONE"
	allOld     = "ALL_OLD"
	allNew     = "ALL_NEW"
	updatedOld = "UPDATED_OLD"
	updatedNew = "UPDATED_NEW"
)

func (s *service) putItem(ctx context.Context, call *api.Call) error {
	return s.writeItem(ctx, call, op.Put, writing|itemMember)
}

func (s *service) updateItem(ctx context.Context, call *api.Call) error {
	return s.writeItem(ctx, call, op.Update, writing|keyMember|updateExpression|attributeUpdates)
}

func (s *service) deleteItem(ctx context.Context, call *api.Call) error {
	return s.writeItem(ctx, call, op.Delete, writing|keyMember)
}

func (s *service) writeItem(ctx context.Context, call *api.Call, action op.Action, accepted members) error {
	var r request
	if err := r.accept(call.Body, accepted); err != nil {
		return err
	}
	wantValues := r.has(returnValues) && r.returnValues != none
	if wantValues && action != op.Update && r.returnValues != allOld {
		return enveloped(item.Invalid("ReturnValues can only be ALL_OLD or NONE"))
	}
	if err := r.compile(); err != nil {
		return enveloped(err)
	}
	if err := checkSize(action, r.item); err != nil {
		return err
	}
	table, err := resolve(ctx, s.db, r.table)
	if err != nil {
		return err
	}
	write, err := r.write(table.Table, action)
	if err != nil {
		return err
	}
	meter := newMeter(r.returnCapacity)
	write.WantImages = wantValues || meter.on()
	outcome, err := s.db.Write(ctx, write)
	if err != nil {
		return err
	}
	meter.write(table, outcome)

	w := &call.Reply
	w.ObjStart()
	itemField(w, "Attributes", returned(r.returnValues, r.update, outcome))
	meter.writeOne(w)
	if r.wantsMetrics(table) {
		field(w, "ItemCollectionMetrics")
		writeCollectionMetrics(w, table, r.item)
	}
	w.ObjEnd()
	return nil
}

// checkSize refuses a put of too large an item. DynamoDB does so before it looks for the table.
func checkSize(action op.Action, it item.Item) error {
	if action == op.Put && it.TooLarge() {
		return item.ErrTooLarge
	}
	return nil
}

// write returns the operation that a compiled request describes.
func (r *request) write(table *schema.Table, action op.Action) (op.Write, error) {
	write, err := newWrite(table, action, r.item, r.update)
	write.Condition, write.WantOldOnFailure = r.condition, r.returnValuesOnFailure == allOld
	return write, err
}

// newWrite checks an item to put, or else a key, against the table, and returns the operation.
func newWrite(table *schema.Table, action op.Action, it item.Item, update *expr.Update) (op.Write, error) {
	var err error
	if action == op.Put {
		err = table.CheckItem(it)
	} else if err = table.CheckKey(it); err == nil && update != nil {
		err = checkKeepsKey(it, update)
	}
	if err != nil {
		return op.Write{}, err
	}
	write := op.Write{Table: table.Ref(), Key: table.ItemKey(it), Action: action, Update: update}
	if action == op.Put || action == op.Update {
		write.Item = it
	}
	return write, nil
}

func checkKeepsKey(key item.Item, update *expr.Update) error {
	for name := range update.Attributes() {
		if key.Get(name) != nil {
			return item.Invalidf(item.BadParameter+"Cannot update attribute %s. This attribute is part of the key", name)
		}
	}
	return nil
}

// returned is what ReturnValues asks for, or absent.
func returned(form string, update *expr.Update, outcome op.Outcome) item.Item {
	switch {
	case form == allOld:
		return outcome.Old
	case form == allNew:
		return outcome.New
	case form == updatedOld && update != nil:
		return update.Touched(outcome.Old)
	case form == updatedNew && update != nil:
		return update.Touched(outcome.New)
	default:
		return nil
	}
}
