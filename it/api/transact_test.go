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

func transactPut(tb *harness.Table, it Item) types.TransactWriteItem {
	return types.TransactWriteItem{Put: &types.Put{TableName: tb.Name, Item: it}}
}

func transactAdd(tb *harness.Table, key Item, n int) types.TransactWriteItem {
	return types.TransactWriteItem{Update: &types.Update{
		TableName: tb.Name, Key: key, UpdateExpression: new("ADD n :n"), ExpressionAttributeValues: Item{":n": N(n)},
	}}
}

func transactAll(t *testing.T, db *harness.Client, steps ...types.TransactWriteItem) error {
	_, err := db.TransactWriteItems(t.Context(), &dynamodb.TransactWriteItemsInput{TransactItems: steps})
	return err
}

func requireCanceled(t *testing.T, err error, codes ...string) []types.CancellationReason {
	t.Helper()
	var canceled *types.TransactionCanceledException
	require.ErrorAs(t, err, &canceled)
	require.Equal(t, "Transaction cancelled, please refer cancellation reasons for specific reasons ["+strings.Join(codes, ", ")+"]", canceled.ErrorMessage())
	require.Len(t, canceled.CancellationReasons, len(codes))
	for i, reason := range canceled.CancellationReasons {
		require.Equal(t, codes[i], *reason.Code)
	}
	return canceled.CancellationReasons
}

func TestTransactEveryActionAcrossTables(t *testing.T) {
	t.Parallel()
	db := connect(t)
	first, second := db.NewTable("pk:N"), db.NewTable("pk:N")
	one, two := Item{"pk": N(1)}, Item{"pk": N(2)}
	second.Put(one, two)
	require.NoError(t, transactAll(t, db, transactPut(first, one), transactAdd(first, two, 5),
		types.TransactWriteItem{Delete: &types.Delete{TableName: second.Name, Key: one}},
		types.TransactWriteItem{ConditionCheck: &types.ConditionCheck{TableName: second.Name, Key: two, ConditionExpression: new("attribute_exists(pk)")}}))

	out, err := db.TransactGetItems(t.Context(), &dynamodb.TransactGetItemsInput{TransactItems: []types.TransactGetItem{
		{Get: &types.Get{TableName: first.Name, Key: one}}, {Get: &types.Get{TableName: first.Name, Key: two, ProjectionExpression: new("n")}},
		{Get: &types.Get{TableName: second.Name, Key: one}}, {Get: &types.Get{TableName: second.Name, Key: two}},
	}})
	require.NoError(t, err)
	for i, want := range []Item{one, {"n": N(5)}, nil, two} {
		harness.RequireItem(t, want, out.Responses[i].Item, i)
	}
}

func TestTransactCancellationGivesReasonsAndChangesNothing(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:N", harness.GSI("by_g", "g:S"))
	text := Item{"pk": N(1), "n": S("text")}
	tb.Put(text)
	fresh := transactPut(tb, Item{"pk": N(2), "g": S("x")})

	reasons := requireCanceled(t, transactAll(t, db, fresh, types.TransactWriteItem{Delete: &types.Delete{
		TableName: tb.Name, Key: Item{"pk": N(1)}, ConditionExpression: new("attribute_not_exists(n)"), ReturnValuesOnConditionCheckFailure: "ALL_OLD",
	}}), "None", "ConditionalCheckFailed")
	harness.RequireItem(t, text, reasons[1].Item)

	requireCanceled(t, transactAll(t, db, transactAdd(tb, Item{"pk": N(1)}, 1), fresh), "ValidationError", "None")

	reasons = requireCanceled(t, transactAll(t, db, fresh, transactAdd(tb, Item{"pk": S("1")}, 1), transactPut(tb, Item{"pk": N(3), "g": N(1)})),
		"None", "ValidationError", "ValidationError")
	require.Equal(t, keyMismatch, *reasons[1].Message)

	harness.RequireItems(t, []Item{text}, tb.Items())
	require.Empty(t, tb.IndexItems("by_g"))
}

func TestTransactTokenMakesRepeatsHarmless(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:N")
	key, token := Item{"pk": N(1)}, fmt.Sprintf("%.36s", *tb.Name)
	send := func(n int) (*dynamodb.TransactWriteItemsOutput, error) {
		return db.TransactWriteItems(t.Context(), &dynamodb.TransactWriteItemsInput{
			ClientRequestToken: &token, TransactItems: []types.TransactWriteItem{transactAdd(tb, key, n)}, ReturnConsumedCapacity: "TOTAL",
		})
	}
	for _, want := range []types.ConsumedCapacity{{WriteCapacityUnits: new(2.0)}, {ReadCapacityUnits: new(2.0)}} {
		out, err := send(5)
		require.NoError(t, err)
		want.TableName, want.CapacityUnits = tb.Name, new(2.0)
		require.Equal(t, []types.ConsumedCapacity{want}, out.ConsumedCapacity)
	}
	_, err := send(6)
	require.ErrorAs(t, err, new(*types.IdempotentParameterMismatchException))
	harness.RequireItem(t, Item{"pk": N(1), "n": N(5)}, tb.Get(key))
}

func TestTransactRefusals(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S")
	const keyed = `{"TableName":"TABLE","Key":{"pk":{"S":"a"}}}`
	const repeated = "Transaction request cannot include multiple operations on one item"
	refusedWith(t, db, tb, "TransactWriteItems", map[string]string{
		`{"TransactItems":[]}`: oneError + "Value '[]' at 'transactItems' failed to satisfy constraint: Member must have length greater than or equal to 1",
		`{"TransactItems":[{"Delete":` + keyed + `},{"Update":` + keyed + `}]}`: oneError +
			"Value null at 'transactItems.2.member.update.updateExpression' failed to satisfy constraint: Member must not be null",
		`{"TransactItems":[{}]}`: "Invalid Request: TransactWriteRequest should contain Delete or Put or Update request",
		`{"TransactItems":[{"Delete":` + keyed + `},{"Delete":` + keyed + `}]}`:      repeated,
		`{"TransactItems":[{"Delete":{"TableName":"TABLE","Key":{"pk":{"S":""}}}}]}`: emptyKeyValue + "pk",
		`{"TransactItems":[{"Delete":{"TableName":"absent","Key":{}}},{"Delete":{"TableName":"TABLE","Key":{},"ConditionExpression":""}}]}`: "" +
			"Invalid ConditionExpression: The expression can not be empty;",
	})
	refusedWith(t, db, tb, "TransactGetItems", map[string]string{
		`{"TransactItems":[{"Get":` + keyed + `},{"Get":` + keyed + `}]}`: repeated,
		`{"TransactItems":[{}]}`: oneError + "Value null at 'transactItems.1.member.get' failed to satisfy constraint: Member must not be null",
	})
}
