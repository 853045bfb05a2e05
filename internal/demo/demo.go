// Package demo loads sample tables, as a client of DynamoDB's API.
//
// Invariants:
//  1. It writes to, and deletes, only tables that it created.
//  2. Apart from their times, the items are the same on every run, so that docs can quote them.
package demo

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/internal/client"
)

// The tag that marks a table as the demo's.
const markKey, markValue = "loaded-by", "millrace demo"

// writers is how many puts are in flight, and so share one commit.
const writers = 16

// Load creates and fills the tables, and returns the number of items.
func Load(ctx context.Context, server *client.Client, now time.Time) (int, error) {
	now = now.UTC().Truncate(time.Second)
	scores, posts := scoreItems(now), forumItems(now)
	if err := load(ctx, server, scoresTable(), scores); err != nil {
		return 0, err
	}
	if err := load(ctx, server, forumTable(), posts); err != nil {
		return 0, err
	}
	_, err := server.DynamoDB.UpdateTimeToLive(ctx, &dynamodb.UpdateTimeToLiveInput{
		TableName:               new(forumName),
		TimeToLiveSpecification: &types.TimeToLiveSpecification{AttributeName: new("expires_at"), Enabled: new(true)},
	})
	return len(scores) + len(posts), err
}

func load[Row any](ctx context.Context, server *client.Client, table *dynamodb.CreateTableInput, rows []Row) error {
	table.BillingMode = types.BillingModePayPerRequest
	table.StreamSpecification = &types.StreamSpecification{StreamEnabled: new(true), StreamViewType: types.StreamViewTypeNewAndOldImages}
	table.Tags = []types.Tag{{Key: new(markKey), Value: new(markValue)}}
	if _, err := server.DynamoDB.CreateTable(ctx, table); client.Code(err) == "ResourceInUseException" {
		return fmt.Errorf("the table %s exists; to load the demo afresh, run `millrace demo --remove` first", *table.TableName)
	} else if err != nil {
		return err
	}
	if _, err := server.AwaitActive(ctx, *table.TableName); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for _, row := range rows {
		group.Go(func() error {
			item, err := attributevalue.MarshalMap(row)
			if err == nil {
				_, err = server.DynamoDB.PutItem(ctx, &dynamodb.PutItemInput{TableName: table.TableName, Item: item})
			}
			return err
		})
	}
	return group.Wait()
}

// Remove deletes whichever of the tables exist.
func Remove(ctx context.Context, server *client.Client) error {
	for _, name := range []string{scoresName, forumName} {
		if err := remove(ctx, server.DynamoDB, name); err != nil && client.Code(err) != "ResourceNotFoundException" {
			return err
		}
	}
	return nil
}

func remove(ctx context.Context, db *dynamodb.Client, name string) error {
	table, err := db.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &name})
	if err != nil {
		return err
	}
	tags, err := db.ListTagsOfResource(ctx, &dynamodb.ListTagsOfResourceInput{ResourceArn: table.Table.TableArn})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(tags.Tags, func(tag types.Tag) bool { return *tag.Key == markKey && *tag.Value == markValue }) {
		return fmt.Errorf("the table %s was not made by the demo, so it stays", name)
	}
	_, err = db.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: &name})
	return err
}

// keys returns a key schema whose last attribute is the sort key.
func keys(names ...string) []types.KeySchemaElement {
	schema := make([]types.KeySchemaElement, len(names))
	for i, name := range names {
		schema[i] = types.KeySchemaElement{AttributeName: &name, KeyType: types.KeyTypeHash}
	}
	schema[len(schema)-1].KeyType = types.KeyTypeRange
	return schema
}

func attributes(kind types.ScalarAttributeType, names ...string) (list []types.AttributeDefinition) {
	for _, name := range names {
		list = append(list, types.AttributeDefinition{AttributeName: &name, AttributeType: kind})
	}
	return list
}

var everything = &types.Projection{ProjectionType: types.ProjectionTypeAll}
