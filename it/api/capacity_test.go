package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// charged spells consumed capacity as "total = table + index:units ...".
func charged(c *types.ConsumedCapacity) string {
	var indexes []string
	for _, byName := range []map[string]types.Capacity{c.GlobalSecondaryIndexes, c.LocalSecondaryIndexes} {
		for name, capacity := range byName {
			indexes = append(indexes, fmt.Sprintf(" + %s:%v", name, *capacity.CapacityUnits))
		}
	}
	return fmt.Sprintf("%v = %v%s", *c.CapacityUnits, *c.Table.CapacityUnits, strings.Join(indexes, ""))
}

func TestCapacityOfWrites(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S sk:N", harness.GSI("global", "g:S", "held"), harness.LSI("local", "pk:S l:S"))
	key, small, large := Item{"pk": S("p"), "sk": N(1)}, S("x"), S(strings.Repeat("x", 1024))
	for _, c := range []struct {
		update string
		value  harness.Value
		want   string
	}{
		{"SET extra = :v", small, "1 = 1"},
		{"SET g = :v, l = :v", small, "3 = 1 + global:1 + local:1"},
		{"SET g = :v", small, "1 = 1"},
		{"SET g = :v", S("moved"), "4 = 1 + global:2 + local:1"},
		{"SET extra = :v", large, "4 = 2 + local:2"},
		{"SET extra = :v REMOVE g", small, "5 = 2 + global:1 + local:2"},
	} {
		out, err := db.UpdateItem(t.Context(), &dynamodb.UpdateItemInput{
			TableName: tb.Name, Key: key, UpdateExpression: &c.update, ExpressionAttributeValues: Item{":v": c.value}, ReturnConsumedCapacity: "INDEXES",
		})
		require.NoError(t, err)
		require.Equal(t, c.want, charged(out.ConsumedCapacity), c.update)
	}

	batch, err := db.BatchWriteItem(t.Context(), &dynamodb.BatchWriteItemInput{
		RequestItems: map[string][]types.WriteRequest{*tb.Name: {
			{DeleteRequest: &types.DeleteRequest{Key: key}}, {DeleteRequest: &types.DeleteRequest{Key: Item{"pk": S("p"), "sk": N(2)}}},
		}},
		ReturnConsumedCapacity: "INDEXES", ReturnItemCollectionMetrics: "SIZE",
	})
	require.NoError(t, err)
	require.Equal(t, "3 = 2 + local:1", charged(&batch.ConsumedCapacity[0]))
	require.Len(t, batch.ItemCollectionMetrics[*tb.Name], 1)
	harness.RequireItem(t, Item{"pk": S("p")}, batch.ItemCollectionMetrics[*tb.Name][0].ItemCollectionKey)
}

func TestCapacityOfReads(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S sk:N", harness.GSI("global", "l:N"), harness.LSI("local", "pk:S l:N", "KEYS_ONLY"))
	putMany(t, db, tb, 3, func(i int) Item { return Item{"pk": S("p"), "sk": N(i), "l": N(i), "v": S(strings.Repeat("x", 4096))} })
	present, absent := Item{"pk": S("p"), "sk": N(0)}, Item{"pk": S("p"), "sk": N(9)}

	get, err := db.GetItem(t.Context(), &dynamodb.GetItemInput{
		TableName: tb.Name, Key: present, ProjectionExpression: new("sk"), ConsistentRead: new(true), ReturnConsumedCapacity: "TOTAL",
	})
	require.NoError(t, err)
	require.Equal(t, &types.ConsumedCapacity{TableName: tb.Name, CapacityUnits: new(2.0)}, get.ConsumedCapacity)

	batch, err := db.BatchGetItem(t.Context(), &dynamodb.BatchGetItemInput{
		RequestItems: map[string]types.KeysAndAttributes{*tb.Name: {Keys: []Item{present, absent}, ConsistentRead: new(true)}}, ReturnConsumedCapacity: "INDEXES",
	})
	require.NoError(t, err)
	require.Equal(t, "3 = 3", charged(&batch.ConsumedCapacity[0]))

	together, err := db.TransactGetItems(t.Context(), &dynamodb.TransactGetItemsInput{
		TransactItems: []types.TransactGetItem{{Get: &types.Get{TableName: tb.Name, Key: present}}}, ReturnConsumedCapacity: "INDEXES",
	})
	require.NoError(t, err)
	require.Equal(t, "4 = 4", charged(&together.ConsumedCapacity[0]))

	for want, in := range map[string]dynamodb.ScanInput{
		"4 = 4":            {ConsistentRead: new(true), FilterExpression: new("attribute_not_exists(v)")},
		"2 = 0 + global:2": {IndexName: new("global")},
		"1 = 0 + local:1":  {ConsistentRead: new(true), IndexName: new("local")},
		"7 = 6 + local:1":  {ConsistentRead: new(true), IndexName: new("local"), Select: types.SelectAllAttributes},
	} {
		in.TableName, in.ReturnConsumedCapacity = tb.Name, "INDEXES"
		out, err := db.Scan(t.Context(), &in)
		require.NoError(t, err)
		require.Equal(t, want, charged(out.ConsumedCapacity))
	}
}
