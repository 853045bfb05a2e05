package api_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// itemOfSize returns an item of a table keyed "pk:S sk:N" that is so many bytes by DynamoDB's count.
// The sort key must be from 1 to 99, which takes two bytes.
func itemOfSize(sk, size int) Item {
	return Item{"pk": S("p"), "sk": N(sk), "v": S(strings.Repeat("x", size-len("pk"+"p"+"sk"+"v")-2))}
}

func TestLimitOfItemSizeIsExact(t *testing.T) {
	t.Parallel()
	const limit = 400 << 10
	db := connect(t)
	tb := db.NewTable("pk:S sk:N")
	for name, write := range map[string]func(Item) error{
		"put": func(it Item) error {
			_, err := db.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: tb.Name, Item: it})
			return err
		},
		"update": func(it Item) error {
			_, err := db.UpdateItem(t.Context(), &dynamodb.UpdateItemInput{
				TableName: tb.Name, Key: harness.Pick(it, []string{"pk", "sk"}), UpdateExpression: new("SET v = :v"), ExpressionAttributeValues: Item{":v": it["v"]},
			})
			return err
		},
		"batch": func(it Item) error {
			_, err := db.BatchWriteItem(t.Context(), &dynamodb.BatchWriteItemInput{
				RequestItems: map[string][]types.WriteRequest{*tb.Name: {{PutRequest: &types.PutRequest{Item: it}}}},
			})
			return err
		},
		"transaction": func(it Item) error { return transactAll(t, db, transactPut(tb, it)) },
	} {
		require.NoError(t, write(itemOfSize(1, limit)), name)
		harness.RequireError(t, write(itemOfSize(2, limit+1)), "ValidationException", "has exceeded the maximum allowed size")
	}
	require.Equal(t, 1, len(tb.Items()))
}

func TestLimitOfKeySize(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S sk:S")
	tb.Put(Item{"pk": S(strings.Repeat("k", 2048)), "sk": S(strings.Repeat("é", 512))})
	for operation, member := range map[string]string{"PutItem": "Item", "GetItem": "Key"} {
		body := func(pk, sk string) string {
			return `{"TableName":"TABLE","` + member + `":{"pk":{"S":"` + pk + `"},"sk":{"S":"` + sk + `"}}}`
		}
		refusedWith(t, db, tb, operation, map[string]string{
			body(strings.Repeat("k", 2049), "k"): wereInvalid + "Size of hashkey has exceeded the maximum size limit of2048 bytes",
			body("k", strings.Repeat("é", 513)):  wereInvalid + "Aggregated size of all range keys has exceeded the size limit of 1024 bytes",
		})
	}
}

func TestLimitOfOneMegabyteEndsAPage(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S sk:N", harness.GSI("global", "pk:S"))
	putMany(t, db, tb, 25, func(i int) Item { return itemOfSize(i+1, 100<<10) })
	for _, index := range []*string{nil, new("global")} {
		pages := dynamodb.NewQueryPaginator(db, &dynamodb.QueryInput{
			TableName: tb.Name, IndexName: index, KeyConditionExpression: new("pk = :p"), ExpressionAttributeValues: Item{":p": S("p")},
			ProjectionExpression: new("sk"), ConsistentRead: new(index == nil),
		})
		var counts []int32
		for pages.HasMorePages() {
			page, err := pages.NextPage(t.Context())
			require.NoError(t, err)
			counts = append(counts, page.Count)
		}
		require.Equal(t, []int32{11, 11, 3}, counts, "the item that crosses the limit is the page's last")
	}
}

func TestLimitsOfTransactions(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S sk:N")
	puts := func(n, size int) (steps []types.TransactWriteItem) {
		for i := range n {
			steps = append(steps, transactPut(tb, itemOfSize(i+1, size)))
		}
		return steps
	}
	harness.RequireError(t, transactAll(t, db, puts(101, 10)...), "ValidationException", "Member must have length less than or equal to 100")
	harness.RequireError(t, transactAll(t, db, puts(16, 256<<10+1)...), "ValidationException", "Transaction payload size cannot exceed 4MB")
	require.Empty(t, tb.Items())
	require.NoError(t, transactAll(t, db, puts(16, 256<<10)...))
	require.NoError(t, transactAll(t, db, puts(100, 10)...))
	require.Len(t, tb.Items(), 100)
}
