// Package items serves DynamoDB's operations on items: it reads a request, lowers it to package op,
// and writes the reply.
//
// Invariants:
//  1. A request is judged in DynamoDB's order: its JSON, the constraints on its members, its values
//     and expressions, and only then what depends on a table. Nothing is written before all pass.
//  2. Operations own their memory: nothing in them points into a call's body.
//  3. Memory is proportional to the body. Entries beyond a limit are counted, not kept.
package items

import (
	"context"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// Database runs the operations.
type Database interface {
	op.Items
	op.Transactions
}

// Reader is what GetItem, Query and Scan need of the present or of the past.
type Reader interface {
	Table(ctx context.Context, name string) (*schema.Table, error)
	Get(ctx context.Context, get op.Get) (item.Item, error)
	Read(ctx context.Context, read op.Read) (op.Page, error)
}

// Options are the server's defaults.
type Options struct {
	// StrongIndexReads makes reads of global indexes wait for earlier writes, unless a table's tag
	// or a request's header says otherwise.
	StrongIndexReads bool
	// AsOf returns the items as they were at a time, given in the words of a request.
	AsOf func(time string) (Reader, error)
}

type service struct {
	db      Database
	options Options
}

// Operations returns the operations on the items of db.
func Operations(db Database, options Options) []api.Operation {
	s := &service{db, options}
	others := append([]api.Operation{
		{Target: api.DynamoDB + "BatchGetItem", Serve: s.batchGetItem},
		{Target: api.DynamoDB + "TransactGetItems", Serve: s.transactGetItems},
		{Target: api.DynamoDB + "PutItem", Serve: s.putItem, Writes: true},
		{Target: api.DynamoDB + "UpdateItem", Serve: s.updateItem, Writes: true},
		{Target: api.DynamoDB + "DeleteItem", Serve: s.deleteItem, Writes: true},
		{Target: api.DynamoDB + "BatchWriteItem", Serve: s.batchWriteItem, Writes: true},
		{Target: api.DynamoDB + "TransactWriteItems", Serve: s.transactWriteItems, Writes: true},
	}, s.partiQLOperations()...)
	return append([]api.Operation{
		{Target: api.DynamoDB + "GetItem", Serve: s.getItem},
		{Target: api.DynamoDB + "Query", Serve: s.query},
		{Target: api.DynamoDB + "Scan", Serve: s.scan},
	}, api.PresentOnly(others)...)
}

// view returns the items that a GetItem, Query or Scan reads.
func (s *service) view(call *api.Call) (Reader, error) {
	times := call.Header.PeekAll(api.AsOfHeader)
	switch {
	case len(times) == 0:
		return s.db, nil
	case len(times) > 1:
		return nil, item.Invalid(api.AsOfHeader + " must be given once")
	}
	return s.options.AsOf(string(times[0]))
}

// target is a table, and the name or ARN by which a request calls it. Replies echo that name.
type target struct {
	*schema.Table
	calledAs string
}

func resolve(ctx context.Context, items Reader, nameOrARN string) (target, error) {
	table, err := items.Table(ctx, validate.TableName(nameOrARN))
	if op.Is(err, op.NotFound) {
		err = op.Errorf(op.NotFound, "Requested resource not found")
	}
	return target{table, nameOrARN}, err
}
