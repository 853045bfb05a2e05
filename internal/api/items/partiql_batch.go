package items

import (
	"context"

	"github.com/go-faster/jx"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
)

var batchStatements = statementList{"Statements", "statements", 25, consistentRead | returnValuesOnFailure}

// batchMember is a statement of a batch, and its fate. Each fails or succeeds alone.
type batchMember struct {
	*statement
	ran    bool
	result item.Item
	err    error
}

func (s *service) batchExecuteStatement(ctx context.Context, call *api.Call) error {
	var r request
	statements, err := r.acceptStatements(call.Body, returnCapacity, batchStatements)
	if err != nil {
		return err
	}
	batch := make([]batchMember, len(statements))
	var reads, writes []*batchMember
	for i := range batch {
		m := &batch[i]
		m.statement = &statements[i]
		switch m.err = m.parseAlone(); {
		case m.err != nil:
		case m.reads():
			reads = append(reads, m)
		default:
			writes = append(writes, m)
		}
	}
	meter := newMeter(r.returnCapacity)
	switch {
	case len(reads) > 0 && len(writes) > 0:
		err = item.Invalid("Read and write requests together in the same batch is not supported.")
	case len(writes) == 0:
		err = s.runBatchReads(ctx, call, reads, &meter)
	default:
		if err = call.BeginWrite(); err == nil {
			err = s.runBatchWrites(ctx, writes, &meter)
		}
	}
	if err != nil {
		return err
	}

	w := &call.Reply
	w.RawStr(`{"Responses":[`)
	for i := range batch {
		element(w)
		batch[i].writeResponse(w)
	}
	w.ArrEnd()
	meter.writeAll(w)
	w.ObjEnd()
	return nil
}

func (s *service) runBatchReads(ctx context.Context, call *api.Call, batch []*batchMember, meter *meter) error {
	gets, running := make([]op.Get, 0, len(batch)), batch[:0]
	for _, m := range batch {
		var get op.Get
		if m.err = m.resolve(ctx, s.db); m.err == nil {
			get, m.err = m.lowerGet("BatchExecuteStatement")
		}
		if m.err != nil {
			continue
		}
		if repeatsGet(gets, get) {
			return errDuplicateKeys
		}
		gets, running = append(gets, get), append(running, m)
	}
	if len(gets) == 0 {
		return nil
	}
	found, err := s.db.GetAll(ctx, gets)
	if err != nil {
		return err
	}
	for i, m := range running {
		m.ran, m.result = true, m.parsed.Row(found[i])
		meter.get(m.target, found[i], m.consistent)
	}
	return call.ExpectItems(found)
}

func (s *service) runBatchWrites(ctx context.Context, batch []*batchMember, meter *meter) error {
	writes, running := make([]op.Write, 0, len(batch)), batch[:0]
	for _, m := range batch {
		var write op.Write
		if m.err = m.resolve(ctx, s.db); m.err == nil {
			write, m.err = m.lowerWrite(meter.on())
		}
		if m.err != nil {
			continue
		}
		if repeatsWrite(writes, &write) {
			return errDuplicateKeys
		}
		writes, running = append(writes, write), append(running, m)
	}
	if len(writes) == 0 {
		return nil
	}
	for i, result := range s.db.WriteAll(ctx, writes) {
		m := running[i]
		if m.ran = true; result.Err != nil {
			m.err = result.Err
			continue
		}
		m.result = m.parsed.Returned(result.Outcome)
		meter.write(m.target, result.Outcome)
	}
	return nil
}

// dropItems keeps a statement's items out of a reply that is too large already.
func (m *batchMember) dropItems() {
	switch {
	case m.err != nil:
		failure := *op.AsError(m.err)
		failure.Item = nil
		m.err = &failure
	case m.result.Exists() && m.reads():
		m.result, m.err = nil, errReplyTooLarge
	case m.result.Exists():
		m.result, m.err = nil, op.Errorf(op.Internal, "The statement has succeeded, but its item cannot be returned. %v", errReplyTooLarge)
	}
}

func (m *batchMember) writeResponse(w *jx.Writer) {
	w.ObjStart()
	if m.ran {
		field(w, "TableName")
		w.Str(m.target.calledAs)
	}
	if len(w.Buf) > api.MaxReplyBytes {
		m.dropItems()
	}
	itemField(w, "Item", m.result)
	if m.err != nil {
		failure := op.AsError(m.err)
		code, message := m.blame(failure.Code, failure.Message)
		field(w, "Error")
		w.ObjStart()
		field(w, "Code")
		w.Str(api.ReasonCode(code))
		field(w, "Message")
		w.Str(message)
		itemField(w, "Item", failure.Item)
		w.ObjEnd()
	}
	w.ObjEnd()
}
