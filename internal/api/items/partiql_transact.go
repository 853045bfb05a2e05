package items

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/partiql"
)

var transactStatements = statementList{"TransactStatements", "transactStatements", maxTransactItems, returnValuesOnFailure}

func (s *service) executeTransaction(ctx context.Context, call *api.Call) error {
	var r request
	statements, err := r.acceptStatements(call.Body, clientRequestToken|returnCapacity, transactStatements)
	if err != nil {
		return err
	}
	if err := parseTransaction(statements); err != nil {
		return err
	}
	if !statements[0].reads() {
		if err := call.BeginWrite(); err != nil {
			return err
		}
	}
	for i := range statements {
		if err := statements[i].resolve(ctx, s.db); err != nil {
			return err
		}
	}
	var found []item.Item
	meter := newMeter(r.returnCapacity)
	if statements[0].reads() {
		found, err = s.transactSelects(ctx, statements, &meter)
	} else {
		err = s.transactChanges(ctx, statements, r.token, &meter)
	}
	if err != nil {
		return err
	}
	for i := range found {
		found[i] = statements[i].parsed.Row(found[i])
	}
	return writeResponses(call, found, &meter)
}

func inStatement(i int, err error) error {
	return item.Invalidf("Validation failed in TransactStatements[%d]: %v", i, err)
}

// parseTransaction parses statements that must all read, or all write.
func parseTransaction(statements []statement) error {
	size := 0
	for i := range statements {
		if err := statements[i].invalid; err != nil {
			return err
		}
		size += len(*statements[i].text)
		for _, v := range statements[i].parameters {
			size += v.Size()
		}
	}
	for i := range statements {
		st := &statements[i]
		switch err := st.parse(); {
		case err != nil:
			return inStatement(i, err)
		case st.parsed.Returning.Wanted:
			return inStatement(i, item.Invalid("RETURNING clause is not supported in ExecuteTransaction."))
		case st.parsed.Index != "" && st.reads():
			return inStatement(i, item.Invalid("Reads on indices are not supported within transactions."))
		case st.parsed.Index != "":
			return inStatement(i, item.Invalid("Operations on indices are not supported in transactions"))
		case st.reads() != statements[0].reads():
			return item.Invalid("ExecuteTransaction API does not support both read and write operations in the same request.")
		}
	}
	return checkTransactionSize(size)
}

func (s *service) transactSelects(ctx context.Context, statements []statement, meter *meter) ([]item.Item, error) {
	var refused refusals
	gets, tables := make([]op.Get, len(statements)), make([]target, len(statements))
	for i := range statements {
		var err error
		statements[i].consistent, tables[i] = true, statements[i].target
		switch gets[i], err = statements[i].lowerGet("ExecuteTransaction"); {
		case cancels(err):
			refused.add(i, len(statements), err)
		case err != nil:
			return nil, inStatement(i, err)
		case repeatsGet(gets[:i], gets[i]):
			return nil, errRepeatedItem
		}
	}
	if err := refused.err(); err != nil {
		return nil, err
	}
	return s.readTogether(ctx, gets, tables, meter)
}

func (s *service) transactChanges(ctx context.Context, statements []statement, token string, meter *meter) error {
	var refused refusals
	writes, tables := make([]op.Write, len(statements)), make([]target, len(statements))
	for i := range statements {
		var err error
		tables[i] = statements[i].target
		switch writes[i], err = statements[i].lowerWrite(meter.on()); {
		case cancels(err):
			refused.add(i, len(statements), err)
		case errors.Is(err, partiql.ErrBareExists):
			return inStatement(i, err)
		case err != nil:
			return err
		case repeatsWrite(writes[:i], &writes[i]):
			return errRepeatedItem
		}
	}
	if err := refused.err(); err != nil {
		return err
	}
	err := s.commit(ctx, op.Transaction{Writes: writes, Token: token, Digest: digestStatements(statements)}, tables, meter)
	if !op.Is(err, op.Canceled) {
		return err
	}
	canceled := *op.AsError(err)
	canceled.Reasons = slices.Clone(canceled.Reasons)
	for i := range canceled.Reasons {
		reason := &canceled.Reasons[i]
		reason.Code, reason.Message = statements[i].blame(reason.Code, reason.Message)
	}
	return &canceled
}

func digestStatements(statements []statement) [16]byte {
	b := make([]byte, 1, 1024) // the digest of a TransactWriteItems never begins with a zero
	for i := range statements {
		b = item.AppendField(statements[i].parsed.AppendIdentity(b), statements[i].returnValuesOnFailure)
	}
	sum := sha256.Sum256(b)
	return [16]byte(sum[:])
}
