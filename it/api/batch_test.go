package api_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// putMany writes n items in batches, and returns them.
func putMany(t *testing.T, db *harness.Client, tb *harness.Table, n int, nth func(i int) Item) []Item {
	t.Helper()
	items := make([]Item, n)
	requests := make([]types.WriteRequest, n)
	for i := range items {
		items[i] = nth(i)
		requests[i].PutRequest = &types.PutRequest{Item: items[i]}
	}
	for chunk := range slices.Chunk(requests, 25) {
		for left := map[string][]types.WriteRequest{*tb.Name: chunk}; len(left) > 0; {
			out, err := db.BatchWriteItem(t.Context(), &dynamodb.BatchWriteItemInput{RequestItems: left})
			require.NoError(t, err)
			left = out.UnprocessedItems
		}
	}
	return items
}

func TestBatchAcrossTables(t *testing.T) {
	t.Parallel()
	db := connect(t)
	first, second := db.NewTable("pk:N"), db.NewTable("pk:N")
	secondARN := *second.Describe().TableArn
	one, two := Item{"pk": N(1)}, Item{"pk": N(2)}
	first.Put(two)
	written, err := db.BatchWriteItem(t.Context(), &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{
		*first.Name: {{PutRequest: &types.PutRequest{Item: one}}, {DeleteRequest: &types.DeleteRequest{Key: two}}},
		secondARN:   {{PutRequest: &types.PutRequest{Item: Item{"pk": N(1), "v": S("x")}}}},
	}})
	require.NoError(t, err)
	require.Equal(t, map[string][]types.WriteRequest{}, written.UnprocessedItems)

	got, err := db.BatchGetItem(t.Context(), &dynamodb.BatchGetItemInput{RequestItems: map[string]types.KeysAndAttributes{
		*first.Name: {Keys: []Item{two, one}, ConsistentRead: new(true)},
		secondARN:   {Keys: []Item{one, two}, ConsistentRead: new(true), ProjectionExpression: new("v")},
	}})
	require.NoError(t, err)
	harness.RequireItems(t, []Item{one}, got.Responses[*first.Name])
	harness.RequireItems(t, []Item{{"v": S("x")}}, got.Responses[secondARN])
	require.Equal(t, map[string]types.KeysAndAttributes{}, got.UnprocessedKeys)
}

func TestBatchGetLeavesKeysBeyond16MB(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:N")
	var keys []Item
	putMany(t, db, tb, 55, func(i int) Item {
		keys = append(keys, Item{"pk": N(i)})
		return Item{"pk": N(i), "v": S(strings.Repeat("x", 300<<10)), "other": N(i)}
	})
	left := map[string]types.KeysAndAttributes{*tb.Name: {
		Keys: keys, ConsistentRead: new(true), ProjectionExpression: new("pk, #v"), ExpressionAttributeNames: map[string]string{"#v": "v"},
	}}
	var found []Item
	for _, want := range []int{52, 3} {
		out, err := db.BatchGetItem(t.Context(), &dynamodb.BatchGetItemInput{RequestItems: left})
		require.NoError(t, err)
		require.Equal(t, want, len(out.Responses[*tb.Name]))
		for _, it := range out.Responses[*tb.Name] {
			found = append(found, harness.Pick(it, []string{"pk", "other"}))
		}
		left = out.UnprocessedKeys
	}
	require.Empty(t, left)
	harness.RequireItemsInAnyOrder(t, keys, found)
}

func TestBatchRefusals(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S")
	const key, arn = `{"pk":{"S":"a"}}`, "arn:aws:dynamodb:us-east-1:000000000000:table/TABLE"
	const put = `{"PutRequest":{"Item":` + key + `}}`
	times := func(n int, text string) string { return "[" + strings.Repeat(text+",", n-1) + text + "]" }
	refusedWith(t, db, tb, "BatchWriteItem", map[string]string{
		`{"RequestItems":{}}`: "The requestItems parameter is required for BatchWriteItem",
		`{"RequestItems":{"TABLE":[` + put + `,{"DeleteRequest":{"Key":` + key + `}}]}}`:    "Provided list of item keys contains duplicates",
		`{"RequestItems":{"TABLE":[` + put + `],"` + arn + `":[` + put + `]}}`:              "Provided list of item keys contains duplicates",
		`{"RequestItems":{"TABLE":[` + put + `,{"PutRequest":{"Item":{"pk":{"N":"1"}}}}]}}`: keyMismatch,
		`{"RequestItems":{"TABLE":` + times(13, put) + `,"other":` + times(13, put) + `}}`:  "Too many items requested for the BatchWriteItem call",
	})
	refusedWith(t, db, tb, "BatchGetItem", map[string]string{
		`{"RequestItems":{}}`: oneError + "Value at 'RequestItems' failed to satisfy constraint: Member must have length greater than or equal to 1",
		`{"RequestItems":{"TABLE":{"Keys":` + times(2, key) + `}}}`: "Provided list of item keys contains duplicates",
		`{"RequestItems":{"TABLE":{"Keys":` + times(500, key) + `}}}`: oneError +
			"Value at 'RequestItems.TABLE.member.Keys' failed to satisfy constraint: Member must have length less than or equal to 100",
		`{"RequestItems":{"TABLE":{"Keys":` + times(51, key) + `},"other":{"Keys":` + times(50, key) + `}}}`: "Too many items requested for the BatchGetItem call",
	})
	require.Empty(t, tb.Items())
}
