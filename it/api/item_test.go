package api_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// refusedWith sends each literal body, in which TABLE stands for the table's name, and requires a
// ValidationException with exactly the message given.
func refusedWith(t *testing.T, db *harness.Client, tb *harness.Table, operation string, messages map[string]string) {
	t.Helper()
	for body, message := range messages {
		reply := db.Call(operation, strings.ReplaceAll(body, "TABLE", *tb.Name))
		var failure struct {
			Type    string `json:"__type"`
			Message string
		}
		require.NoError(t, json.Unmarshal([]byte(reply.Body), &failure))
		assert.Contains(t, failure.Type, "#ValidationException", "%.200s", body)
		assert.Equal(t, strings.ReplaceAll(message, "TABLE", *tb.Name), failure.Message, "%.200s", body)
	}
}

// Phrases that many of DynamoDB's messages share.
const (
	oneError      = "1 validation error detected: "
	wereInvalid   = "One or more parameter values were invalid: "
	keyMismatch   = "The provided key element does not match the schema"
	emptyKeyValue = "One or more parameter values are not valid. The AttributeValue for a key attribute cannot contain an empty string value. Key: "
)

func TestItemOfEveryTypeRoundTrips(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:B sk:N")
	key := Item{"pk": B("\x00\xff"), "sk": N("-1.5")}
	it := Item{
		"pk": key["pk"], "sk": key["sk"], "s": S("é\"\n"), "empty": S(""), "n": N(strings.Repeat("9", 38)), "b": B(""),
		"ss": SS("", "a"), "ns": NS("1", "-2"), "bs": BS("\x00"), "yes": Bool(true), "null": Null(),
		"l": L(L(), M(Item{"a.b": N(0)})),
	}
	tb.Put(it)
	harness.RequireItem(t, it, tb.Get(Item{"pk": key["pk"], "sk": N("-15.0e-1")}))

	byARN, err := db.GetItem(t.Context(), &dynamodb.GetItemInput{TableName: tb.Describe().TableArn, Key: key, ConsistentRead: new(true)})
	require.NoError(t, err)
	harness.RequireItem(t, it, byARN.Item)

	tb.Delete(key)
	require.Nil(t, tb.Get(key))
}

func TestItemProjectedToNothingStillExists(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S")
	tb.Put(Item{"pk": S("a")})
	for pk, want := range map[string]string{"a": `{"Item":{}}`, "b": `{}`} {
		reply := db.Call("GetItem", `{"TableName":"`+*tb.Name+`","Key":{"pk":{"S":"`+pk+`"}},"ProjectionExpression":"x","ConsistentRead":true}`)
		require.JSONEq(t, want, reply.Body)
	}
}

func TestItemReturnValues(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S")
	key := Item{"pk": S("a")}
	before := Item{"pk": S("a"), "n": N(1), "gone": S("x"), "kept": S("y")}
	for form, want := range map[types.ReturnValue]Item{
		types.ReturnValueNone:       nil,
		types.ReturnValueAllOld:     before,
		types.ReturnValueAllNew:     {"pk": S("a"), "n": N(2), "fresh": N(1), "kept": S("y")},
		types.ReturnValueUpdatedOld: {"n": N(1), "gone": S("x")},
		types.ReturnValueUpdatedNew: {"n": N(2), "fresh": N(1)},
	} {
		tb.Put(before)
		out, err := db.UpdateItem(t.Context(), &dynamodb.UpdateItemInput{
			TableName: tb.Name, Key: key, ReturnValues: form,
			UpdateExpression: new("SET n = n + :one, fresh = :one REMOVE gone"), ExpressionAttributeValues: Item{":one": N(1)},
		})
		require.NoError(t, err)
		harness.RequireItem(t, want, out.Attributes, form)
	}

	tb.Put(before)
	put, err := db.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: tb.Name, Item: key, ReturnValues: types.ReturnValueAllOld})
	require.NoError(t, err)
	harness.RequireItem(t, before, put.Attributes)
	for _, want := range []Item{key, nil} {
		deleted, err := db.DeleteItem(t.Context(), &dynamodb.DeleteItemInput{TableName: tb.Name, Key: key, ReturnValues: types.ReturnValueAllOld})
		require.NoError(t, err)
		harness.RequireItem(t, want, deleted.Attributes)
	}

	_, err = db.UpdateItem(t.Context(), &dynamodb.UpdateItemInput{TableName: tb.Name, Key: key})
	require.NoError(t, err)
	harness.RequireItem(t, key, tb.Get(key), "an update of nothing creates the item")
}

func TestItemOfFailedConditionIsReturnedOnRequest(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S")
	it := Item{"pk": S("a"), "n": N(1)}
	tb.Put(it)
	for form, want := range map[types.ReturnValuesOnConditionCheckFailure]Item{"": nil, "NONE": nil, "ALL_OLD": it} {
		_, err := db.PutItem(t.Context(), &dynamodb.PutItemInput{
			TableName: tb.Name, Item: Item{"pk": S("a")},
			ConditionExpression: new("attribute_not_exists(pk)"), ReturnValuesOnConditionCheckFailure: form,
		})
		var failed *types.ConditionalCheckFailedException
		require.ErrorAs(t, err, &failed)
		harness.RequireItem(t, want, failed.Item)
	}
	harness.RequireItems(t, []Item{it}, tb.Items())
}

func TestItemRefusals(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S sk:N")
	const key = `{"pk":{"S":"a"},"sk":{"N":"1"}}`
	const put, keyed = `{"TableName":"TABLE","Item":` + key, `{"TableName":"TABLE","Key":` + key
	refusedWith(t, db, tb, "PutItem", map[string]string{
		`{"Item":{}}`: oneError + "Value null at 'tableName' failed to satisfy constraint: Member must not be null",
		`{"TableName":"x!","Item":{},"ReturnValues":"X"}`: oneError + "Value 'x!' at 'tableName' failed to satisfy constraint: Member must have length greater than or equal to 3",
		`{"TableName":"TABLE","ReturnConsumedCapacity":"X"}`: "2 validation errors detected: " +
			"Value 'X' at 'returnConsumedCapacity' failed to satisfy constraint: Member must satisfy enum value set: [INDEXES, TOTAL, NONE]; " +
			"Value null at 'item' failed to satisfy constraint: Member must not be null",
		`{"TableName":"absent","Item":{"a":{"N":"x"}}}`:                       oneError + "The parameter cannot be converted to a numeric value: x",
		`{"TableName":"TABLE","Item":{"pk":{"S":"a"}}}`:                       wereInvalid + "Missing the key sk in the item",
		`{"TableName":"TABLE","Item":{"pk":{"N":"1"}}}`:                       wereInvalid + "Type mismatch for key pk expected: S actual: N",
		`{"TableName":"TABLE","Item":{"pk":{"S":""},"sk":{"N":"1"}}}`:         emptyKeyValue + "pk",
		put + `,"ReturnValues":"ALL_NEW"}`:                                    oneError + "ReturnValues can only be ALL_OLD or NONE",
		put + `,"ExpressionAttributeValues":{":a":{"N":"1"}}}`:                oneError + "ExpressionAttributeValues can only be specified when using expressions",
		put + `,"ConditionExpression":"a = b","ExpressionAttributeNames":{}}`: oneError + "ExpressionAttributeNames must not be empty",
	})
	refusedWith(t, db, tb, "UpdateItem", map[string]string{
		keyed + `,"ReturnConsumedCapacity":"X","ReturnValues":"X"}`: oneError +
			"Value 'X' at 'returnValues' failed to satisfy constraint: Member must satisfy enum value set: [ALL_NEW, UPDATED_OLD, ALL_OLD, NONE, UPDATED_NEW]",
		keyed + `,"UpdateExpression":"REMOVE sk"}`: wereInvalid + "Cannot update attribute sk. This attribute is part of the key",
		keyed + `,"UpdateExpression":"REMOVE a","ExpressionAttributeNames":{"#b":"b"}}`: oneError +
			"Value provided in ExpressionAttributeNames unused in expressions: keys: {#b}",
	})
	for _, operation := range []string{"GetItem", "UpdateItem", "DeleteItem"} {
		refusedWith(t, db, tb, operation, map[string]string{
			`{"TableName":"TABLE","Key":{"pk":{"S":"a"}}}`:                              keyMismatch,
			`{"TableName":"TABLE","Key":{"pk":{"S":"a"},"sk":{"S":"1"}}}`:               keyMismatch,
			`{"TableName":"TABLE","Key":{"pk":{"S":"a"},"sk":{"N":"1"},"x":{"N":"1"}}}`: keyMismatch,
		})
	}
	_, err := db.GetItem(t.Context(), &dynamodb.GetItemInput{TableName: new(harness.TableName()), Key: Item{"pk": S("a")}})
	harness.RequireError(t, err, "ResourceNotFoundException", "Requested resource not found")
	require.Empty(t, tb.Items())
}
