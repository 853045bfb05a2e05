package faults_test

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/millrace-db/millrace/it/harness"
)

// newBeacons creates a table for beacon. A change of v moves an item to another part of its index.
func newBeacons(db *harness.Client) *harness.Table {
	return db.NewTable("id:N", harness.GSI("by_v", "v:N id:N"))
}

// beacon returns a job that raises the version of its own item through one service. Another must then find
// the item at that version in a strong index read, and no longer at the last.
func beacon(table *harness.Table, id int, clients []*harness.Client) func(context.Context, *rand.Rand) error {
	var sent, acknowledged int
	return func(ctx context.Context, random *rand.Rand) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		sent++
		if _, err := harness.AnyOf(random, clients).PutItem(ctx, &dynamodb.PutItemInput{
			TableName: table.Name, Item: harness.Item{"id": harness.N(id), "v": harness.N(sent)},
			ConditionExpression:       new("attribute_not_exists(v) OR v < :v"), // stops an abandoned write that comes late
			ExpressionAttributeValues: harness.Item{":v": harness.N(sent)},
		}); err != nil {
			return err
		}
		last := acknowledged
		acknowledged = sent
		for entries, version := range []int{last, sent} {
			out, err := harness.AnyOf(random, clients).Query(ctx, &dynamodb.QueryInput{
				TableName: table.Name, IndexName: new("by_v"), KeyConditionExpression: new("v = :v AND id = :id"),
				ExpressionAttributeValues: harness.Item{":v": harness.N(version), ":id": harness.N(id)},
			})
			if err != nil {
				return err
			} else if len(out.Items) != entries {
				return harness.Wrongf("item %d is at version %d, but the index has %d entries of version %d", id, sent, len(out.Items), version)
			}
		}
		return nil
	}
}
