package items

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

var writeKinds = []stepKind{
	{"Put", "put", op.Put, tableName | itemMember, conditional},
	{"Update", "update", op.Update, tableName | keyMember | updateExpression, conditional},
	{"Delete", "delete", op.Delete, tableName | keyMember, conditional},
	{"ConditionCheck", "conditionCheck", op.Check, tableName | keyMember | conditionExpression, conditional},
}

func (s *service) transactWriteItems(ctx context.Context, call *api.Call) error {
	var r request
	steps, err := r.acceptSteps(call.Body, clientRequestToken|returnCapacity|returnMetrics, writeKinds)
	if err != nil {
		return err
	}
	writes, tables, err := s.lowerWrites(ctx, steps)
	if err != nil {
		return err
	}
	tx := op.Transaction{Writes: writes, Token: r.token}
	if r.has(clientRequestToken) {
		tx.Digest = digest(steps, call.Reply.Buf)
	}
	meter := newMeter(r.returnCapacity)
	if err := s.commit(ctx, tx, tables, &meter); err != nil {
		return err
	}
	var touched collections
	for i := range steps {
		if r.wantsMetrics(tables[i]) && writes[i].Action != op.Check {
			touched.add(tables[i], steps[i].item)
		}
	}

	w := &call.Reply
	w.ObjStart()
	meter.writeAll(w)
	touched.write(w)
	w.ObjEnd()
	return nil
}

func (s *service) lowerWrites(ctx context.Context, steps []step) (writes []op.Write, tables []target, err error) {
	size := 0
	for i := range steps {
		if err := steps[i].compileWrite(); err != nil {
			return nil, nil, err
		}
		size += steps[i].item.Size() + steps[i].values.Size()
	}
	if err := checkTransactionSize(size); err != nil {
		return nil, nil, err
	}
	var refused refusals
	writes, tables = make([]op.Write, len(steps)), make([]target, len(steps))
	for i := range steps {
		if tables[i], err = resolve(ctx, s.db, steps[i].table); err != nil {
			return nil, nil, err
		}
		if writes[i], err = steps[i].write(tables[i].Table, steps[i].kind.action); cancels(err) {
			refused.add(i, len(steps), err)
		} else if err != nil || repeatsWrite(writes[:i], &writes[i]) {
			return nil, nil, cmp.Or(err, error(errRepeatedItem))
		}
	}
	return writes, tables, refused.err()
}

func (s *step) compileWrite() error {
	switch {
	case s.kinds == 0:
		return item.Invalid("Invalid Request: TransactWriteRequest should contain Delete or Put or Update request")
	case s.kinds > 1:
		return item.Invalid("TransactItems can only contain one of Check, Put, Update or Delete")
	}
	return cmp.Or(s.compile(), checkSize(s.kind.action, s.item))
}

// commit runs a transaction whose i'th write is to tables[i], and meters it.
func (s *service) commit(ctx context.Context, tx op.Transaction, tables []target, meter *meter) error {
	for i := range tx.Writes {
		tx.Writes[i].WantImages = meter.on()
	}
	committed, err := s.db.Transact(ctx, tx)
	if err != nil {
		// DynamoDB finds an empty index key in the request, and Millrace only in the updated item.
		for _, reason := range op.AsError(err).Reasons {
			if schema.IsEmptyIndexKey(reason.Message) {
				return item.Invalid(reason.Message)
			}
		}
		return err
	}
	if committed.Replayed && meter.on() {
		return s.meterReplay(ctx, tx, tables, meter)
	}
	meter.transactional = writeUnits
	for i, outcome := range committed.Outcomes {
		meter.write(tables[i], outcome)
	}
	return nil
}

// meterReplay charges for a repeated transaction, which costs a reading of its items.
func (s *service) meterReplay(ctx context.Context, tx op.Transaction, tables []target, meter *meter) error {
	gets := make([]op.Get, len(tx.Writes))
	for i, write := range tx.Writes {
		gets[i] = op.Get{Table: write.Table, Key: write.Key, Consistent: true}
	}
	found, err := s.db.GetAll(ctx, gets)
	meter.transactional = readUnits
	for i, it := range found {
		meter.get(tables[i], it, true)
	}
	return err
}

// digest hashes what a transaction means. Items are canonical, so only the names need sorting to
// make it blind to the order of JSON. It works in the spare capacity of scratch.
func digest(steps []step, scratch []byte) [16]byte {
	b := scratch[len(scratch):]
	for i := range steps {
		s := &steps[i]
		b = append(b, byte(s.kind.action))
		for _, text := range [...]string{s.table, s.conditionText, s.updateText, s.returnValuesOnFailure} {
			b = item.AppendField(b, text)
		}
		b = item.AppendField(item.AppendField(b, s.item), s.values)
		slices.SortStableFunc(s.names, func(a, b alias) int { return strings.Compare(a.key, b.key) })
		b = binary.AppendUvarint(b, uint64(len(s.names)))
		for _, a := range s.names {
			b = item.AppendField(item.AppendField(b, a.key), a.name)
		}
	}
	sum := sha256.Sum256(b)
	return [16]byte(sum[:])
}
