// Command subscribe prints a table's items and then its changes, and goes on where it stopped when run again.
//
//	millrace serve --nats-listen 127.0.0.1:4222
//	go run ./examples/subscribe -table orders -filter 'attribute_exists(shipped)'
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/nats-io/nats.go"

	"github.com/millrace-db/millrace/streams/subscribe"
)

func main() {
	endpoint := flag.String("endpoint", "http://127.0.0.1:8000", "Millrace's URL")
	natsURL := flag.String("nats", "nats://127.0.0.1:4222", "where Millrace accepts subscribers")
	table := flag.String("table", "orders", "a table whose stream has new images")
	name := flag.String("name", "example", "the subscription's name")
	filter := flag.String("filter", "", "a condition expression")
	flag.Parse()

	connection, err := nats.Connect(*natsURL, nats.MaxReconnects(-1))
	if err != nil {
		log.Fatal(err)
	}
	db := dynamodb.New(dynamodb.Options{
		BaseEndpoint: endpoint, Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("local", "local", ""),
	})
	log.Fatal(subscribe.Subscription{
		NATS: connection, Table: *table, Name: *name,
		Start: subscribe.FromTable, Scanner: db, Filter: subscribe.Filter{Expression: *filter},
	}.Run(context.Background(), show))
}

func show(_ context.Context, changes []subscribe.Change) error {
	for _, change := range changes {
		image := change.New
		if change.Kind == subscribe.Remove {
			image = change.Keys
		}
		text, err := attributevalue.MarshalMapJSON(image)
		if err != nil {
			return err
		}
		fmt.Println(change.Kind, string(text))
	}
	return nil
}
