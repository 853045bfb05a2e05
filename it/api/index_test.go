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

func TestIndexPagesAcrossHundredsOfEqualKeys(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S sk:N",
		harness.GSI("global", "g:S"), harness.GSI("scattered", "g:S l:N"), harness.LSI("local", "pk:S l:N"),
		harness.Tag("millrace:scatter-indexes", "scattered"))
	items := putMany(t, db, tb, 600, func(i int) Item {
		pk := "p"
		if i >= 300 {
			pk = fmt.Sprint(i)
		}
		return Item{"pk": S(pk), "sk": N(i), "g": S("p"), "l": N(7)}
	})
	for index, c := range map[string]struct {
		condition string
		want      []Item
	}{"global": {"g = :p", items}, "scattered": {"g = :p", items}, "local": {"pk = :p", items[:300]}} {
		in := dynamodb.QueryInput{
			IndexName: &index, KeyConditionExpression: &c.condition, ExpressionAttributeValues: Item{":p": S("p")}, ConsistentRead: new(index == "local"),
		}
		whole := tb.Query(in)
		harness.RequireItemsInAnyOrder(t, c.want, whole, index)
		requirePagesBothWays(t, tb, in, 37, whole)
	}
}

func TestIndexWithSeveralKeyAttributes(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:N", harness.GSI("multi", "h:S,i:N a:N,b:S,c:N"))
	items := putMany(t, db, tb, 8, func(i int) Item {
		return Item{"pk": N(-i), "h": S("1"), "i": N(1), "a": N(i / 4), "b": S(fmt.Sprint(i / 2 % 2)), "c": N(i % 2)}
	})
	tb.Put(Item{"pk": N(1), "h": S("1"), "i": N(1), "a": N(1), "c": N(1)}) // without b, so not in the index
	for condition, want := range map[string][]Item{
		"":                                   items,
		" AND a < :n":                        items[:4],
		" AND a = :n":                        items[4:],
		" AND begins_with(b, :s) AND a = :n": items[6:],
		" AND a = :n AND b = :s AND c >= :n": items[7:],
	} {
		requirePagesBothWays(t, tb, dynamodb.QueryInput{
			IndexName: new("multi"), KeyConditionExpression: new("h = :s AND i = :n" + condition), ExpressionAttributeValues: Item{":s": S("1"), ":n": N(1)},
		}, 3, want)
	}
	query := func(condition string) string {
		return `{"TableName":"TABLE","IndexName":"multi","KeyConditionExpression":"` + condition + `","ExpressionAttributeValues":{":s":{"S":"1"},":n":{"N":"1"}}}`
	}
	const needed = " must have equality conditions specified in the query because a condition is present on key attribute "
	refusedWith(t, db, tb, "Query", map[string]string{
		query("h = :s AND a = :n"):                       "Query condition missed key schema element: i",
		query("h = :s AND i = :n AND b = :s"):            "RANGE key attributes a" + needed + "b",
		query("h = :s AND i = :n AND a > :n AND b = :s"): "RANGE key attributes a" + needed + "b",
	})
}

func TestIndexAttributesThatAreNotProjected(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S sk:N", harness.LSI("local", "pk:S l:N", "held"), harness.GSI("global", "l:N", "KEYS_ONLY"))
	it := Item{"pk": S("p"), "sk": N(1), "l": N(2), "held": S("x"), "extra": S("y")}
	tb.Put(it)
	local := func(selection types.Select, projection *string) []Item {
		return tb.Scan(dynamodb.ScanInput{IndexName: new("local"), Select: selection, ProjectionExpression: projection, ConsistentRead: new(true)})
	}
	harness.RequireItems(t, []Item{harness.Pick(it, []string{"pk", "sk", "l", "held"})}, local("", nil))
	harness.RequireItems(t, []Item{it}, local(types.SelectAllAttributes, nil))
	harness.RequireItems(t, []Item{{"extra": S("y")}}, local("", new("extra")))
	require.Empty(t, tb.Scan(dynamodb.ScanInput{IndexName: new("global"), FilterExpression: new("attribute_exists(extra)")}))

	const global = `{"TableName":"TABLE","IndexName":"global","KeyConditionExpression":"l = :l","ExpressionAttributeValues":{":l":{"N":"2"}},`
	refusedWith(t, db, tb, "Query", map[string]string{
		global + `"ConsistentRead":true}`: "Consistent reads are not supported on global secondary indexes",
		global + `"Select":"ALL_ATTRIBUTES"}`: wereInvalid +
			"Select type ALL_ATTRIBUTES is not supported for global secondary index global because its projection type is not ALL",
		global + `"ProjectionExpression":"pk, extra"}`: wereInvalid + "Global secondary index global does not project [extra]",
		global + `"FilterExpression":"extra = :l"}`:    wereInvalid + "Secondary index global does not project one or more filter attributes: [extra]",
	})
}

func TestIndexKeysAreChecked(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S", harness.GSI("by_g", "g:S"))
	put := func(g string) string { return `{"TableName":"TABLE","Item":{"pk":{"S":"a"},"g":` + g + `}}` }
	update := func(g string) string {
		return `{"TableName":"TABLE","Key":{"pk":{"S":"a"}},"UpdateExpression":"SET g = :g","ExpressionAttributeValues":{":g":` + g + `}}`
	}
	const (
		wrongType = wereInvalid + "Type mismatch for Index Key g Expected: S Actual: NULL IndexName: by_g"
		tooLarge  = wereInvalid + "Size limit exceeded for Index Key g Actual Size: 2049 bytes Max Size: 2048 bytes IndexName: by_g"
		empty     = "is not supported. The AttributeValue for a key attribute cannot contain an empty string value."
		emptied   = "One or more parameter values are not valid. The update expression attempted to update a secondary index key to a value that " + empty
	)
	large := `{"S":"` + strings.Repeat("x", 2049) + `"}`
	refusedWith(t, db, tb, "PutItem", map[string]string{
		put(`{"NULL":true}`): wrongType, put(large): tooLarge,
		put(`{"S":""}`): "One or more parameter values are not valid. A value specified for a secondary index key " + empty + " IndexName: by_g, IndexKey: g",
	})
	refusedWith(t, db, tb, "UpdateItem", map[string]string{update(`{"NULL":true}`): wrongType, update(large): tooLarge, update(`{"S":""}`): emptied})
	refusedWith(t, db, tb, "TransactWriteItems", map[string]string{`{"TransactItems":[{"Update":` + update(`{"S":""}`) + `}]}`: emptied})
	require.Empty(t, tb.Items())
}

func TestIndexReadHeaderIsChecked(t *testing.T) {
	t.Parallel()
	db := connect(t, harness.WithIndexReads("soon"))
	tb := db.NewTable("pk:S", harness.GSI("by_g", "g:S"))
	_, err := db.Scan(t.Context(), &dynamodb.ScanInput{TableName: tb.Name, IndexName: new("by_g")})
	harness.RequireError(t, err, "ValidationException", "X-Millrace-Index-Read must be strong or eventual")
}
