// Package tables serves the operations on definitions: tables, indexes, tags and time to live.
//
// Invariants:
//  1. A request is judged in DynamoDB's order: each member's constraints, then the members
//     against each other, then against the table.
//  2. Whatever depends on the table's current definition is judged inside op.Tables.Alter, so
//     concurrent changes cannot combine into an invalid one.
//  3. A setting that Millrace cannot honor is refused, but for those in schema.TableSettings.
package tables

import (
	"context"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

type service struct{ db op.Tables }

// Operations returns the package's operations on db.
func Operations(db op.Tables) []api.Operation {
	s := service{db}
	return api.PresentOnly([]api.Operation{
		{Target: api.DynamoDB + "CreateTable", Writes: true, Serve: Adapt(s.createTable)},
		{Target: api.DynamoDB + "UpdateTable", Writes: true, Serve: Adapt(s.updateTable)},
		{Target: api.DynamoDB + "DeleteTable", Writes: true, Serve: Adapt(s.deleteTable)},
		{Target: api.DynamoDB + "DescribeTable", Serve: Adapt(s.describeTable)},
		{Target: api.DynamoDB + "ListTables", Serve: Adapt(s.listTables)},
		{Target: api.DynamoDB + "TagResource", Writes: true, Serve: Adapt(s.tagResource)},
		{Target: api.DynamoDB + "UntagResource", Writes: true, Serve: Adapt(s.untagResource)},
		{Target: api.DynamoDB + "ListTagsOfResource", Serve: Adapt(s.listTags)},
		{Target: api.DynamoDB + "UpdateTimeToLive", Writes: true, Serve: Adapt(s.updateTimeToLive)},
		{Target: api.DynamoDB + "DescribeTimeToLive", Serve: Adapt(s.describeTimeToLive)},
		{Target: api.DynamoDB + "DescribeLimits", Serve: Adapt(describeLimits)},
		{Target: api.DynamoDB + "DescribeEndpoints", Serve: Adapt(describeEndpoints)},
		{Target: api.DynamoDB + "DescribeKinesisStreamingDestination", Serve: Adapt(s.describeKinesis)},
		{Target: api.DynamoDB + "DescribeContributorInsights", Serve: Adapt(s.describeInsights)},
		{Target: api.DynamoDB + "GetResourcePolicy", Serve: Adapt(s.getResourcePolicy)},
	})
}

// maxRequestBytes is several times the largest valid definition. Decoding a list of empty
// structures takes far more memory than their text, so the limit on all requests is too lax here.
const maxRequestBytes = 1 << 20

// Adapt is api.JSON for a request that may hold a definition.
func Adapt[Request, Response any](serve func(context.Context, *api.Call, *Request) (Response, error)) func(context.Context, *api.Call) error {
	decoded := api.JSON(serve)
	return func(ctx context.Context, call *api.Call) error {
		if len(call.Body) > maxRequestBytes {
			return item.Invalidf("A request about a table's definition cannot exceed %d bytes", maxRequestBytes)
		}
		return decoded(ctx, call)
	}
}

// tableRequest is a request that only names a table.
type tableRequest struct{ TableName *string }

// changed is the reply to a change of definition.
type changed struct{ TableDescription *Description }

func (s service) createTable(ctx context.Context, call *api.Call, request *Definition) (*changed, error) {
	table, err := request.Table()
	if err != nil {
		return nil, err
	}
	created, err := s.db.Create(ctx, table)
	if op.Is(err, op.InUse) {
		return nil, op.Errorf(op.InUse, "Table already exists: %s", table.Name)
	} else if err != nil {
		return nil, err
	}
	return &changed{Describe(call.Region, created, Creating)}, nil
}

func (s service) deleteTable(ctx context.Context, call *api.Call, request *tableRequest) (*changed, error) {
	name, err := Name(request.TableName)
	if err != nil {
		return nil, err
	}
	table, err := s.db.Drop(ctx, name, func(table *schema.Table) error {
		if table.Settings.Protected {
			return item.Invalid("Resource cannot be deleted as it is currently protected against deletion. Disable deletion protection first.")
		}
		return nil
	})
	if err != nil {
		return nil, nameMissing(err, name)
	}
	return &changed{Describe(call.Region, table, Deleting)}, nil
}

type described struct{ Table *Description }

func (s service) describeTable(ctx context.Context, call *api.Call, request *tableRequest) (*described, error) {
	table, err := s.find(ctx, request.TableName)
	if err != nil {
		return nil, err
	}
	description := Describe(call.Region, table, phases[table.Phase])
	if table.Phase != schema.Ready {
		return &described{description}, nil
	}
	return &described{description}, nameMissing(description.Count(ctx, s.db, table), table.Name)
}

func (s service) find(ctx context.Context, nameOrARN *string) (*schema.Table, error) {
	name, err := Name(nameOrARN)
	if err != nil {
		return nil, err
	}
	table, err := s.db.Describe(ctx, name)
	return table, nameMissing(err, name)
}

// alter is op.Tables.Alter, with DynamoDB's words for a missing table.
func (s service) alter(ctx context.Context, name string, change func(*schema.Table) error) (*schema.Table, error) {
	var refusal error
	table, err := s.db.Alter(ctx, name, func(table *schema.Table) error {
		refusal = change(table)
		return refusal
	})
	if refusal != nil {
		return nil, refusal
	}
	return table, nameMissing(err, name)
}

func nameMissing(err error, name string) error {
	if op.Is(err, op.NotFound) {
		return op.Errorf(op.NotFound, "Requested resource not found: Table: %s not found", name)
	}
	return err
}

// isNew reports whether the table is being created. DynamoDB words some refusals differently then.
func isNew(table *schema.Table) bool { return table.ID == 0 }

func invalidParameter(format string, args ...any) error {
	return item.Invalidf(item.BadParameter+format, args...)
}

func unsupported(parameter, feature string) error {
	return item.Invalidf("%s cannot be used: Millrace does not support %s", parameter, feature)
}
