// Salting spreads one hot counter over several partition keys, and adds them up to read it.
//
//	go run ./examples/salting -endpoint http://127.0.0.1:8000
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/route"
)

// More salts spread the writes further, and make each read larger.
const salts = 8

type counters struct {
	db    *dynamodb.Client
	table *string
}

func saltedKey(name string, salt int) map[string]types.AttributeValue {
	return map[string]types.AttributeValue{"id": &types.AttributeValueMemberS{Value: fmt.Sprintf("%s#%d", name, salt)}}
}

// add writes to one of the counter's keys, at random.
func (c counters) add(ctx context.Context, name string) error {
	_, err := c.db.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: c.table, Key: saltedKey(name, rand.IntN(salts)), UpdateExpression: aws.String("ADD likes :one"),
		ExpressionAttributeValues: map[string]types.AttributeValue{":one": &types.AttributeValueMemberN{Value: "1"}},
	})
	return err
}

// total reads all of the counter's keys at one moment.
func (c counters) total(ctx context.Context, name string) (total int, err error) {
	gets := make([]types.TransactGetItem, salts)
	for salt := range gets {
		gets[salt].Get = &types.Get{TableName: c.table, Key: saltedKey(name, salt)}
	}
	out, err := c.db.TransactGetItems(ctx, &dynamodb.TransactGetItemsInput{TransactItems: gets})
	if err != nil {
		return 0, err
	}
	for _, response := range out.Responses {
		var part struct{ Likes int }
		if err := attributevalue.UnmarshalMap(response.Item, &part); err != nil {
			return 0, err
		}
		total += part.Likes
	}
	return total, nil
}

func run(ctx context.Context, endpoint string, likes int) (err error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithBaseEndpoint(endpoint), config.WithDefaultRegion("us-east-1"))
	if err != nil {
		return err
	}
	c := counters{dynamodb.NewFromConfig(cfg, route.Direct), aws.String(fmt.Sprint("salting-", time.Now().UnixNano()))}
	if _, err := c.db.CreateTable(ctx, &dynamodb.CreateTableInput{
		TableName: c.table, BillingMode: types.BillingModePayPerRequest,
		KeySchema:            []types.KeySchemaElement{{AttributeName: aws.String("id"), KeyType: types.KeyTypeHash}},
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: aws.String("id"), AttributeType: types.ScalarAttributeTypeS}},
	}); err != nil {
		return err
	}
	defer func() {
		_, dropErr := c.db.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: c.table})
		err = errors.Join(err, dropErr)
	}()

	var fans errgroup.Group
	fans.SetLimit(8)
	for range likes {
		fans.Go(func() error { return c.add(ctx, "post-1") })
	}
	if err := fans.Wait(); err != nil {
		return err
	}
	total, err := c.total(ctx, "post-1")
	if err == nil {
		fmt.Printf("post-1 has %d likes, over %d keys\n", total, salts)
	}
	return err
}

func main() {
	endpoint := flag.String("endpoint", "http://127.0.0.1:8000", "Millrace's URL")
	likes := flag.Int("likes", 10000, "writes to make")
	flag.Parse()
	if err := run(context.Background(), *endpoint, *likes); err != nil {
		log.Fatal(err)
	}
}
