package api_test

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestQueryRangesInBothDirections(t *testing.T) {
	t.Parallel()
	tb := connect(t).NewTable("pk:S sk:S")
	var items []Item
	for _, sk := range []string{"a", "b", "b\x00", "ba", "c", "é"} {
		items = append(items, Item{"pk": S("p"), "sk": S(sk)})
		tb.Put(items[len(items)-1], Item{"pk": S("p\x00"), "sk": S(sk)})
	}
	for condition, want := range map[string][]Item{
		"sk = :b": items[1:2], "sk < :b": items[:1], "sk <= :b": items[:2], "sk > :b": items[2:], ":b <= sk": items[1:],
		"begins_with(sk, :b)": items[1:4], "sk BETWEEN :b AND :p": items[1:5],
	} {
		in := dynamodb.QueryInput{
			KeyConditionExpression: new("pk = :p AND " + condition), ExpressionAttributeValues: Item{":p": S("p"), ":b": S("b")},
			ConsistentRead: new(true),
		}
		requirePagesBothWays(t, tb, in, 2, want)
	}
}

// requirePagesBothWays requires a query to give the items, and their reverse, in pages of the given size.
func requirePagesBothWays(t *testing.T, tb *harness.Table, in dynamodb.QueryInput, limit int32, want []Item) {
	t.Helper()
	in.Limit = &limit
	harness.RequireItems(t, want, tb.Query(in), *in.KeyConditionExpression)
	in.ScanIndexForward = new(false)
	backwards := tb.Query(in)
	slices.Reverse(backwards)
	harness.RequireItems(t, want, backwards, *in.KeyConditionExpression)
}

func TestQueryLimitCountsItemsBeforeTheFilter(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S sk:N")
	for i := range 4 {
		tb.Put(Item{"pk": S("p"), "sk": N(i), "odd": Bool(i%2 == 1)})
	}
	in := dynamodb.QueryInput{
		TableName: tb.Name, KeyConditionExpression: new("pk = :p"), FilterExpression: new("odd = :yes"),
		ExpressionAttributeValues: Item{":p": S("p"), ":yes": Bool(true)}, Limit: aws.Int32(3), ConsistentRead: new(true),
	}
	for _, selection := range []types.Select{types.SelectAllAttributes, types.SelectCount} {
		in.Select = selection
		out, err := db.Query(t.Context(), &in)
		require.NoError(t, err)
		require.Equal(t, []int32{1, 3}, []int32{out.Count, out.ScannedCount})
		require.Equal(t, selection == types.SelectCount, out.Items == nil)
		harness.RequireItem(t, Item{"pk": S("p"), "sk": N(2)}, out.LastEvaluatedKey)
	}
}

func TestQueryListSortKeys(t *testing.T) {
	t.Parallel()
	tb := connect(t).NewTable("pk:S sk:L", harness.Tag("millrace:list-keys", "true"))
	var items []Item
	for _, sk := range []harness.Value{L(N(9), N(99)), L(N(90)), L(N(90), N(8)), L(N(90), N(85), N(70)), L(N(100))} {
		items = append(items, Item{"pk": S("p"), "sk": sk})
	}
	tb.Put(items...)
	for condition, want := range map[string][]Item{
		"sk = :v": items[1:2], "sk > :v": items[2:], "sk <= :v": items[:2], "begins_with(sk, :v)": items[1:4],
		"sk BETWEEN :v AND :v": items[1:2],
	} {
		requirePagesBothWays(t, tb, dynamodb.QueryInput{
			KeyConditionExpression: new("pk = :p AND " + condition), ExpressionAttributeValues: Item{":p": S("p"), ":v": L(N(90))},
			ConsistentRead: new(true),
		}, 2, want)
	}
}

func TestQueryRefusals(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S sk:S")
	query := func(condition, value, more string) string {
		return `{"TableName":"TABLE","KeyConditionExpression":"` + condition + `","ExpressionAttributeValues":{":v":` + value + `}` + more + `}`
	}
	const text = `{"S":"m"}`
	refusedWith(t, db, tb, "Query", map[string]string{
		`{"TableName":"TABLE"}`:                                                                    "Either the KeyConditions or KeyConditionExpression parameter must be specified in the request.",
		query("sk = :v", text, ""):                                                                 "Query condition missed key schema element: pk",
		query("pk = :v AND x = :v", text, ""):                                                      "Query condition missed key schema element: sk",
		query("pk > :v", text, ""):                                                                 "Query key condition not supported",
		query("pk = :v AND sk = :v AND x = :v", text, ""):                                          "The number of query conditions (3) exceeds the number of key attributes defined in the schema (2)",
		query("pk = :v", `{"N":"1"}`, ""):                                                          wereInvalid + "Condition parameter type does not match schema type",
		query("pk = :v", `{"S":""}`, ""):                                                           emptyKeyValue + "pk",
		query("pk < :v", `{"L":[]}`, ""):                                                           "Invalid KeyConditionExpression: Incorrect operand type for operator or function; operator or function: <, operand type: L",
		query("pk = :v", text, `,"Limit":0`):                                                       oneError + "Value at 'Limit' failed to satisfy constraint: Member must have value greater than or equal to 1",
		query("pk = :v", text, `,"IndexName":"absent"`):                                            "The table does not have the specified index: absent",
		query("pk = :v", text, `,"FilterExpression":"sk = :v"`):                                    "Filter Expression can only contain non-primary key attributes: Primary key attribute: sk",
		query("pk = :v", text, `,"Select":"COUNT","ProjectionExpression":"a"`):                     oneError + "Cannot specify the ProjectionExpression when choosing to get only the Count",
		query("pk = :v", text, `,"ExclusiveStartKey":{"pk":{"S":"m"}}`):                            "The provided starting key is invalid",
		query("pk = :v", text, `,"ExclusiveStartKey":{"pk":{"S":"a"},"sk":{"S":"a"}}`):             "The provided starting key is outside query boundaries based on provided conditions",
		query("pk = :v AND sk > :v", text, `,"ExclusiveStartKey":{"pk":{"S":"m"},"sk":{"S":"m"}}`): "The provided starting key does not match the range key predicate",
	})
}
