package elastic_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestRangeTables(t *testing.T) {
	t.Parallel()
	o := operate(t, harness.Serve(t, "--partitions", "2"))
	ranged := harness.Tag("millrace:partitioning", "range")
	tb := o.NewTable("pk:N sk:N", ranged, harness.GSI("global", "g:N"), harness.LSI("local", "pk:N g:N"))
	words := o.NewTable("pk:S", ranged)
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(60) {
		tb.Put(Item{"pk": N(i/2 - 10), "sk": N(i % 2), "g": N(i)})
	}
	words.Put(Item{"pk": S("b")}, Item{"pk": S("ab")}, Item{"pk": S("a")}, Item{"pk": S("ac")})

	check := func() {
		t.Helper()
		require.Equal(t, upTo(0, 60), numbers(tb.Scan(dynamodb.ScanInput{Limit: new(int32(7))}), "g"))
		var segments []Item
		for i := range int32(3) {
			segments = append(segments, tb.Scan(dynamodb.ScanInput{Segment: &i, TotalSegments: new(int32(3))})...)
		}
		require.ElementsMatch(t, upTo(0, 60), numbers(segments, "g"))

		out, err := o.Scan(t.Context(), &dynamodb.ScanInput{
			TableName: tb.Name, FilterExpression: new("pk > :a AND pk <= :b"), ExpressionAttributeValues: Item{":a": N(-3), ":b": N(7)},
		})
		require.NoError(t, err)
		require.Equal(t, upTo(16, 36), numbers(out.Items, "g"))
		require.EqualValues(t, 20, out.ScannedCount, "only the range is read")

		out, err = o.Scan(t.Context(), &dynamodb.ScanInput{
			TableName: words.Name, FilterExpression: new("begins_with(pk, :a)"), ExpressionAttributeValues: Item{":a": S("a")},
		})
		require.NoError(t, err)
		harness.RequireItems(t, []Item{{"pk": S("a")}, {"pk": S("ab")}, {"pk": S("ac")}}, out.Items)
		require.EqualValues(t, 3, out.ScannedCount)

		for _, pk := range []int{-1, 0, 4, 5} { // either side of the boundaries
			require.Equal(t, []int{1, 0}, numbers(tb.Query(dynamodb.QueryInput{
				KeyConditionExpression: new("pk = :k"), ExpressionAttributeValues: Item{":k": N(pk)}, ScanIndexForward: new(false),
			}), "sk"))
		}
		tb.RequireIndexesMatch()
	}
	check()
	o.split(1, "--table", *tb.Name, "--key", 0)
	o.split(2, "--table", *tb.Name, "--key", 5)
	o.split(3, "--table", *words.Name, "--key", "ab")
	require.Equal(t, []string{*tb.Name + ":5", *words.Name + ":ab"}, []string{o.partition(3).Start, o.partition(3).End})
	check()
	o.merge(2)
	check()
}

// pages returns each page of a query as text, with its counts and its last key.
func pages(t *testing.T, db *harness.Client, in dynamodb.QueryInput) (all []string) {
	for pages := dynamodb.NewQueryPaginator(db, &in); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		require.NoError(t, err)
		all = append(all, fmt.Sprint(harness.FormatAll(page.Items), page.Count, page.ScannedCount, harness.Format(page.LastEvaluatedKey)))
	}
	return all
}

func TestAScatterIndexAnswersLikeAGlobalOne(t *testing.T) {
	t.Parallel()
	o := operate(t, harness.Serve(t, "--partitions", "3"))
	tb := o.NewTable("pk:N", harness.Tag("millrace:scatter-indexes", "scatter"),
		harness.GSI("global", "g:N r:N", "odd"), harness.GSI("scatter", "g:N r:N", "odd"))
	random := rand.New(rand.NewPCG(1, 1))
	churn := func() {
		for range 80 {
			it := Item{"pk": N(random.IntN(60)), "g": N(random.IntN(2)), "r": N(random.IntN(8)), "odd": N(random.IntN(2)), "hidden": N(1)}
			if random.IntN(6) == 0 {
				delete(it, "r")
			}
			tb.Put(it)
		}
		tb.Delete(Item{"pk": N(random.IntN(60))})
	}
	for _, step := range []func(){func() {}, func() { o.split(1) }, func() { o.merge(0) }} {
		churn()
		step()
		tb.RequireIndexesMatch()
		for range 12 {
			in := dynamodb.QueryInput{
				TableName: tb.Name, IndexName: new("global"), Limit: new(1 + random.Int32N(12)), ScanIndexForward: new(random.IntN(2) == 0),
				KeyConditionExpression: new("g = :g AND r >= :r"), ExpressionAttributeValues: Item{":g": N(random.IntN(2)), ":r": N(random.IntN(4))},
			}
			if random.IntN(2) == 0 {
				in.FilterExpression = new("odd = :g")
			}
			if random.IntN(4) == 0 {
				in.Select = types.SelectCount
			}
			want := pages(t, o.Client, in)
			in.IndexName = new("scatter")
			require.Equal(t, want, pages(t, o.Client, in))
		}
	}
}

func TestAScatterIndexPagesByBytesLikeAGlobalOne(t *testing.T) {
	t.Parallel()
	o := operate(t, harness.Serve(t, "--partitions", "2"))
	tb := o.NewTable("pk:N", harness.Tag("millrace:scatter-indexes", "scatter"), harness.GSI("global", "g:N pk:N"), harness.GSI("scatter", "g:N pk:N"))
	for i := range 24 {
		tb.Put(Item{"pk": N(i), "g": N(0), "filler": S(strings.Repeat("x", 150_000))})
	}
	in := dynamodb.QueryInput{
		TableName: tb.Name, IndexName: new("global"), ProjectionExpression: new("pk"),
		KeyConditionExpression: new("g = :g"), ExpressionAttributeValues: Item{":g": N(0)},
	}
	want := pages(t, o.Client, in)
	require.Greater(t, len(want), 3)
	in.IndexName = new("scatter")
	require.Equal(t, want, pages(t, o.Client, in))
}

func TestListSortKeys(t *testing.T) {
	t.Parallel()
	o := operate(t, harness.Serve(t, "--partitions", "2"))
	_, err := o.CreateTable(t.Context(), harness.Definition("pk:S sk:L"))
	harness.RequireError(t, err, "ValidationException", "Member must satisfy enum value set")

	tb := o.NewTable("pk:S sk:L", harness.Tag("millrace:list-keys", "true"), harness.Tag("millrace:scatter-indexes", "scatter"),
		harness.GSI("global", "g:S sk:L"), harness.GSI("scatter", "g:S sk:L"))
	ranked := []harness.Value{
		L(N(-5)), L(N(9), N(100)), L(N(90)), L(N(90), N(8)), L(N(90), N(85)), L(N(90), N(85), N(7)), L(N(90), N(85), N(70)), L(N(90), N(850)), L(N(100)),
	}
	for rank, scores := range slices.Backward(ranked) {
		tb.Put(Item{"pk": S("one"), "sk": scores, "rank": N(rank)}, Item{"pk": S(fmt.Sprint(rank)), "sk": scores, "g": S("one"), "rank": N(rank)})
	}
	for _, step := range []func(){func() {}, func() { o.split(0) }} {
		step()
		for _, index := range []*string{nil, new("global"), new("scatter")} {
			ranks := func(condition string, value harness.Value) []int {
				hash := map[bool]string{true: "pk", false: "g"}[index == nil]
				return numbers(tb.Query(dynamodb.QueryInput{
					IndexName: index, Limit: new(int32(2)), KeyConditionExpression: new(hash + " = :k AND " + condition),
					ExpressionAttributeValues: Item{":k": S("one"), ":v": value},
				}), "rank")
			}
			require.Equal(t, upTo(0, 9), ranks("sk >= :v", ranked[0]))
			require.Equal(t, upTo(5, 9), ranks("sk > :v", L(N(90), N(85))))
			require.Equal(t, upTo(4, 7), ranks("begins_with(sk, :v)", L(N(90), N(85))))
		}
	}
	for _, bad := range []harness.Value{L(L(N(1))), L(harness.Null()), N(1)} {
		_, err = o.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: tb.Name, Item: Item{"pk": S("one"), "sk": bad}})
		harness.RequireError(t, err, "ValidationException", "")
	}
	for _, tag := range []types.Tag{
		{Key: new("millrace:list-keys"), Value: new("false")}, {Key: new("millrace:partitioning"), Value: new("range")},
		{Key: new("millrace:scatter-indexes"), Value: new("global")},
	} {
		_, err = o.TagResource(t.Context(), &dynamodb.TagResourceInput{ResourceArn: tb.Describe().TableArn, Tags: []types.Tag{tag}})
		harness.RequireError(t, err, "ValidationException", *tag.Key)
	}
}
