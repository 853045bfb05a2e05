package tables

import (
	"context"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/op"
)

// The operations here ask about the account, or about features that can never be turned on.
// Tools such as Terraform call them for every table, and take an unknown operation for a failure.

type limits struct {
	AccountMaxReadCapacityUnits, AccountMaxWriteCapacityUnits int64
	TableMaxReadCapacityUnits, TableMaxWriteCapacityUnits     int64
}

// describeLimits answers with DynamoDB's default quotas. Millrace enforces none of them.
func describeLimits(context.Context, *api.Call, *struct{}) (limits, error) {
	return limits{80_000, 80_000, 40_000, 40_000}, nil
}

type endpoint struct {
	Address              string
	CachePeriodInMinutes int
}

type endpoints struct{ Endpoints []endpoint }

// describeEndpoints names the address that the caller used, since every service takes any request.
func describeEndpoints(_ context.Context, call *api.Call, _ *struct{}) (endpoints, error) {
	return endpoints{[]endpoint{{string(call.Header.Host()), 24 * 60}}}, nil
}

type kinesisDestinations struct {
	TableName                     string
	KinesisDataStreamDestinations [0]struct{}
}

func (s service) describeKinesis(ctx context.Context, _ *api.Call, request *tableRequest) (*kinesisDestinations, error) {
	table, err := s.find(ctx, request.TableName)
	if err != nil {
		return nil, err
	}
	return &kinesisDestinations{TableName: table.Name}, nil
}

type insightsRequest struct {
	TableName *string
	IndexName string
}

type insights struct {
	TableName                 string
	IndexName                 string `json:",omitempty"`
	ContributorInsightsStatus string
}

func (s service) describeInsights(ctx context.Context, _ *api.Call, request *insightsRequest) (*insights, error) {
	table, err := s.find(ctx, request.TableName)
	if err != nil {
		return nil, err
	}
	if request.IndexName != "" && table.Index(request.IndexName) == nil {
		return nil, op.Errorf(op.NotFound, "Requested resource not found: Index: %.255s not found for table: %s", request.IndexName, table.Name)
	}
	return &insights{table.Name, request.IndexName, "DISABLED"}, nil
}

func (s service) getResourcePolicy(ctx context.Context, _ *api.Call, request *resource) (struct{}, error) {
	if _, err := s.findResource(ctx, *request); err != nil {
		return struct{}{}, err
	}
	return struct{}{}, &api.Exception{
		Name:    "PolicyNotFoundException",
		Message: "Resource-based policy not found for the provided ResourceArn: " + *request.ResourceArn,
	}
}
