package client

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// AwaitActive returns a table's description once it and all its indexes are ready. It pauses for
// a twentieth of the time that has passed, so a short wait is prompt and a long one cheap.
func (c *Client) AwaitActive(ctx context.Context, table string) (*types.TableDescription, error) {
	building := func(x types.GlobalSecondaryIndexDescription) bool { return x.IndexStatus != types.IndexStatusActive }
	for start := time.Now(); ; {
		reply, err := c.DynamoDB.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &table})
		if err != nil {
			return nil, err
		}
		if reply.Table.TableStatus == types.TableStatusActive && !slices.ContainsFunc(reply.Table.GlobalSecondaryIndexes, building) {
			return reply.Table, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Millisecond + time.Since(start)/20):
		}
	}
}
