package api_test

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestLegacyWrites(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S")
	key := Item{"pk": S("a")}
	tb.Put(Item{"pk": S("a"), "n": N(1), "tags": SS("x", "y"), "gone": Null()})
	update := dynamodb.UpdateItemInput{
		TableName: tb.Name, Key: key,
		AttributeUpdates: map[string]types.AttributeValueUpdate{
			"n": {Action: "ADD", Value: N(2)}, "tags": {Action: "DELETE", Value: SS("x")}, "gone": {Action: "DELETE"}, "a.b": {Value: S("new")},
		},
		Expected: map[string]types.ExpectedAttributeValue{
			"n": {ComparisonOperator: "BETWEEN", AttributeValueList: []harness.Value{N(0), N(1)}}, "tags": {Exists: new(false)},
		},
	}
	_, err := db.UpdateItem(t.Context(), &update)
	require.ErrorAs(t, err, new(*types.ConditionalCheckFailedException))

	update.ConditionalOperator = types.ConditionalOperatorOr
	_, err = db.UpdateItem(t.Context(), &update)
	require.NoError(t, err)
	harness.RequireItem(t, Item{"pk": S("a"), "n": N(3), "tags": SS("y"), "a.b": S("new")}, tb.Get(key))
}

func TestLegacyUpdateThatOnlyDeletesCreatesNothing(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S")
	key := Item{"pk": S("a")}
	_, err := db.UpdateItem(t.Context(), &dynamodb.UpdateItemInput{
		TableName: tb.Name, Key: key, AttributeUpdates: map[string]types.AttributeValueUpdate{"gone": {Action: "DELETE"}},
	})
	require.NoError(t, err)
	harness.RequireItem(t, nil, tb.Get(key))
}

func TestLegacyFilterIsBoundedLikeAnExpression(t *testing.T) {
	t.Parallel()
	db := connect(t)
	_, err := db.Scan(t.Context(), &dynamodb.ScanInput{TableName: db.NewTable("pk:S").Name, ScanFilter: map[string]types.Condition{
		"v": {ComparisonOperator: "IN", AttributeValueList: slices.Repeat([]harness.Value{N(1)}, 2048)},
	}})
	harness.RequireError(t, err, "ValidationException", "at most 2048")
}

func TestLegacyReads(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S sk:N")
	items := putMany(t, db, tb, 6, func(i int) Item { return Item{"pk": S("p"), "sk": N(i), "v": N(i % 2)} })
	is := func(operator types.ComparisonOperator, values ...harness.Value) types.Condition {
		return types.Condition{ComparisonOperator: operator, AttributeValueList: values}
	}
	keys := map[string]types.Condition{"pk": is("EQ", S("p")), "sk": is("GT", N(1))}
	want := []Item{{"sk": N(3)}, {"sk": N(5)}}
	harness.RequireItems(t, want, tb.Query(dynamodb.QueryInput{
		KeyConditions: keys, QueryFilter: map[string]types.Condition{"v": is("NE", N(0))}, AttributesToGet: []string{"sk"}, ConsistentRead: new(true),
	}))
	harness.RequireItems(t, want, tb.Query(dynamodb.QueryInput{
		KeyConditions: keys, FilterExpression: new("v = :v"), ExpressionAttributeValues: Item{":v": N(1)}, ProjectionExpression: new("sk"),
		ConsistentRead: new(true),
	}), "KeyConditions may go with the other expressions")
	harness.RequireItems(t, items[4:], tb.Scan(dynamodb.ScanInput{
		ScanFilter: map[string]types.Condition{"sk": is("IN", N(4), N(5)), "v": is("NULL")}, ConditionalOperator: "OR", ConsistentRead: new(true),
	}))
}

func TestLegacyRefusals(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S")
	const keyed = `{"TableName":"TABLE","Key":{"pk":{"S":"a"}},`
	refusedWith(t, db, tb, "UpdateItem", map[string]string{
		keyed + `"AttributeUpdates":{},"Expected":{},"UpdateExpression":"REMOVE a"}`: oneError + "Can not use both expression and non-expression " +
			"parameters in the same request: Non-expression parameters: {AttributeUpdates, Expected} Expression parameters: {UpdateExpression}",
		keyed + `"AttributeUpdates":{"pk":{"Action":"DELETE"}}}`: wereInvalid + "Cannot update attribute pk. This attribute is part of the key",
		keyed + `"Expected":{"a":{"Exists":true}}}`:              oneError + wereInvalid + "Value must be provided when Exists is true for Attribute: a",
	})
	refusedWith(t, db, tb, "Scan", map[string]string{
		`{"TableName":"TABLE","ScanFilter":{"a":{}}}`: oneError +
			"Value null at 'scanFilter.a.member.comparisonOperator' failed to satisfy constraint: Member must not be null",
		`{"TableName":"TABLE","AttributesToGet":[]}`: oneError +
			"Value '[]' at 'attributesToGet' failed to satisfy constraint: Member must have length greater than or equal to 1",
	})
}
