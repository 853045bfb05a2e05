package api_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestExpressionsEditNestedDocuments(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S")
	key := Item{"pk": S("a")}
	tb.Put(Item{"pk": S("a"), "tags": SS("x", "y"), "doc": M(Item{"steps": L(N(1), N(2), N(3)), "count": N("0.1"), "kept": Null()})})

	update := &dynamodb.UpdateItemInput{
		TableName: tb.Name, Key: key, ReturnValues: types.ReturnValueUpdatedOld,
		UpdateExpression: new("SET doc.#count = doc.#count + :step, doc.steps[7] = doc.steps[0], " +
			"events = list_append(if_not_exists(events, :none), :first) REMOVE doc.steps[1] DELETE tags :x ADD visits :step"),
		ConditionExpression:       new("contains(doc.steps, :two) AND NOT (size(tags) < :two OR attribute_exists(visits))"),
		ExpressionAttributeNames:  map[string]string{"#count": "count"},
		ExpressionAttributeValues: Item{":step": N("0.2"), ":none": L(), ":first": L(S("first")), ":x": SS("x"), ":two": N(2)},
	}
	out, err := db.UpdateItem(t.Context(), update)
	require.NoError(t, err)
	harness.RequireItem(t, Item{"tags": SS("x", "y"), "doc": M(Item{"steps": L(N(2)), "count": N("0.1")})}, out.Attributes)
	harness.RequireItem(t, Item{
		"pk": S("a"), "tags": SS("y"), "events": L(S("first")), "visits": N("0.2"),
		"doc": M(Item{"steps": L(N(1), N(3), N(1)), "count": N("0.3"), "kept": Null()}),
	}, tb.Get(key))

	_, err = db.UpdateItem(t.Context(), update)
	harness.RequireError(t, err, "ConditionalCheckFailedException", "The conditional request failed")

	got, err := db.GetItem(t.Context(), &dynamodb.GetItemInput{
		TableName: tb.Name, Key: key, ConsistentRead: new(true), ProjectionExpression: new("doc.steps[2], doc.steps[1], doc.gone, visits"),
	})
	require.NoError(t, err)
	harness.RequireItem(t, Item{"visits": N("0.2"), "doc": M(Item{"steps": L(N(3), N(1))})}, got.Item)
}

func TestExpressionThatIsRefusedChangesNothing(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S")
	stored := Item{"pk": S("a"), "word": S("w")}
	tb.Put(stored)
	for text, message := range map[string]string{
		"SET a = :v,":               `Invalid UpdateExpression: Syntax error; token: "<EOF>", near: ","`,
		"SET status = :v":           "Attribute name is a reserved keyword; reserved keyword: status",
		"SET a = :v, b = :w":        "attribute value used in expression is not defined; attribute value: :w",
		"REMOVE word":               "unused in expressions: keys: {:v}",
		"SET a = :v REMOVE a.b":     "Two document paths overlap",
		"SET a = :v, pk = :v":       "Cannot update attribute pk",
		"SET a = :v, b.c = :v":      "The document path provided in the update expression is invalid for update",
		"SET a = :v, b = word + :v": "An operand in the update expression has an incorrect data type",
	} {
		_, err := db.UpdateItem(t.Context(), &dynamodb.UpdateItemInput{
			TableName: tb.Name, Key: Item{"pk": S("a")}, UpdateExpression: &text, ExpressionAttributeValues: Item{":v": N(1)},
		})
		harness.RequireError(t, err, "ValidationException", message)
	}
	harness.RequireItems(t, []Item{stored}, tb.Items())
}

func TestExpressionsShareTheirPlaceholders(t *testing.T) {
	t.Parallel()
	tb := connect(t).NewTable("pk:S sk:N")
	for sk := range 6 {
		tb.Put(Item{"pk": S("a"), "sk": N(sk), "a.b": N(sk % 3)})
	}
	harness.RequireItems(t, []Item{{"sk": N(4), "a.b": N(1)}}, tb.Query(dynamodb.QueryInput{
		KeyConditionExpression: new("(:one < sk) AND pk = :pk"), FilterExpression: new("#dotted IN (:pk, :one)"),
		ProjectionExpression: new("sk, #dotted"), ConsistentRead: new(true),
		ExpressionAttributeNames:  map[string]string{"#dotted": "a.b"},
		ExpressionAttributeValues: Item{":pk": S("a"), ":one": N(1)},
	}))
}
