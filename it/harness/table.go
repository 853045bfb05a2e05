package harness

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// Table is a table as seen through one client. Its methods fail the test on any error.
type Table struct {
	Name   *string // A pointer, as the SDK's inputs want it.
	client *Client
}

// NewTable creates the table that Definition describes and waits until it is active.
func (c *Client) NewTable(key string, options ...TableOption) *Table {
	c.t.Helper()
	in := Definition(key, options...)
	_, err := c.CreateTable(c.t.Context(), in)
	must(c.t, err)
	table := c.Table(*in.TableName)
	table.WaitActive()
	return table
}

// Table returns an existing table.
func (c *Client) Table(name string) *Table { return &Table{Name: &name, client: c} }

// Via returns the same table as seen through another client.
func (tb *Table) Via(client *Client) *Table { return client.Table(*tb.Name) }

// Describe returns the table's description.
func (tb *Table) Describe() *types.TableDescription {
	t := tb.client.t
	t.Helper()
	out, err := tb.client.DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: tb.Name})
	must(t, err)
	return out.Table
}

// WaitActive waits until the table and all its global indexes are active.
func (tb *Table) WaitActive() {
	tb.client.t.Helper()
	Eventually(tb.client.t, func() error {
		description := tb.Describe()
		if description.TableStatus != types.TableStatusActive {
			return fmt.Errorf("table %s is %s", *tb.Name, description.TableStatus)
		}
		for _, index := range description.GlobalSecondaryIndexes {
			if index.IndexStatus != types.IndexStatusActive {
				return fmt.Errorf("index %s is %s", *index.IndexName, index.IndexStatus)
			}
		}
		return nil
	})
}

// AddGSI starts adding a global index, described as for GSI. WaitActive waits for its backfill.
func (tb *Table) AddGSI(name, key string, projection ...string) {
	t := tb.client.t
	t.Helper()
	var definition dynamodb.CreateTableInput
	schema := defineKey(&definition, key)
	_, err := tb.client.UpdateTable(t.Context(), &dynamodb.UpdateTableInput{
		TableName:            tb.Name,
		AttributeDefinitions: definition.AttributeDefinitions,
		GlobalSecondaryIndexUpdates: []types.GlobalSecondaryIndexUpdate{{
			Create: &types.CreateGlobalSecondaryIndexAction{IndexName: &name, KeySchema: schema, Projection: project(projection)},
		}},
	})
	must(t, err)
}

// Put puts the items one by one.
func (tb *Table) Put(items ...Item) {
	t := tb.client.t
	t.Helper()
	for _, item := range items {
		_, err := tb.client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: tb.Name, Item: item})
		must(t, err)
	}
}

// Get reads an item consistently. It returns nil if there is none.
func (tb *Table) Get(key Item) Item {
	t := tb.client.t
	t.Helper()
	out, err := tb.client.GetItem(t.Context(), &dynamodb.GetItemInput{TableName: tb.Name, Key: key, ConsistentRead: new(true)})
	must(t, err)
	return out.Item
}

// Delete deletes an item.
func (tb *Table) Delete(key Item) {
	t := tb.client.t
	t.Helper()
	_, err := tb.client.DeleteItem(t.Context(), &dynamodb.DeleteItemInput{TableName: tb.Name, Key: key})
	must(t, err)
}

// Query fills in the table's name and returns the items of all pages.
func (tb *Table) Query(in dynamodb.QueryInput) []Item {
	t := tb.client.t
	t.Helper()
	in.TableName = tb.Name
	var items []Item
	for pages := dynamodb.NewQueryPaginator(tb.client, &in); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		must(t, err)
		items = append(items, page.Items...)
	}
	return items
}

// Scan fills in the table's name and returns the items of all pages.
func (tb *Table) Scan(in dynamodb.ScanInput) []Item {
	t := tb.client.t
	t.Helper()
	in.TableName = tb.Name
	var items []Item
	for pages := dynamodb.NewScanPaginator(tb.client, &in); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		must(t, err)
		items = append(items, page.Items...)
	}
	return items
}

// Items reads the whole table consistently.
func (tb *Table) Items() []Item {
	tb.client.t.Helper()
	return tb.Scan(dynamodb.ScanInput{ConsistentRead: new(true)})
}

// IndexItems reads a whole index.
func (tb *Table) IndexItems(index string) []Item {
	tb.client.t.Helper()
	return tb.Scan(dynamodb.ScanInput{IndexName: &index})
}
