package api_test

import (
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func (m *model) query() {
	index, values := modelPick(m.random, m.indexes), Item{}
	keyCondition, filter := m.keyCondition(index, values), m.filter(index, values)
	forward, limit := m.random.IntN(2) == 0, m.limit()
	m.request = fmt.Sprintf("Query %q where %q, filter %q, with %s, forward %t, limit %d",
		aws.ToString(index.Name), keyCondition.text, filter.text, harness.Format(values), forward, aws.ToInt32(limit))

	got, scanned := m.readPages(index, limit, func(start Item) modelPage {
		out, err := m.db.Query(m.t.Context(), &dynamodb.QueryInput{
			TableName: m.table.Name, IndexName: index.Name, ConsistentRead: new(!index.Global),
			KeyConditionExpression: keyCondition.expression(), FilterExpression: filter.expression(),
			ExpressionAttributeValues: values, ScanIndexForward: &forward, Limit: limit, ExclusiveStartKey: start,
		})
		require.NoError(m.t, err)
		return modelPage{out.Items, out.Count, out.ScannedCount, out.LastEvaluatedKey}
	})

	inRange := keyCondition.filter(index.Entries(m.sortedItems()))
	harness.RequireItemsInAnyOrder(m.t, filter.filter(inRange), got)
	require.Equal(m.t, len(inRange), scanned, "ScannedCount")
	// DynamoDB promises no order among entries with equal index keys.
	if !forward {
		slices.Reverse(got)
	}
	inOrder := slices.IsSortedFunc(got, func(a, b Item) int {
		return slices.CompareFunc(index.Sort, index.Sort, func(name, _ string) int { return modelCompare(a[name], b[name]) })
	})
	require.True(m.t, inOrder, "out of order: %s", harness.FormatAll(got))
}

func (m *model) scan() {
	index, values := modelPick(m.random, m.indexes), Item{}
	filter, limit, segments := m.filter(index, values), m.limit(), modelPick(m.random, []int32{1, 1, 2, 3, 7})
	m.request = fmt.Sprintf("Scan %q, filter %q, with %s, limit %d, %d segments",
		aws.ToString(index.Name), filter.text, harness.Format(values), aws.ToInt32(limit), segments)

	var got []Item
	scanned := 0
	for segment := range segments {
		in := dynamodb.ScanInput{
			TableName: m.table.Name, IndexName: index.Name, ConsistentRead: new(!index.Global),
			FilterExpression: filter.expression(), ExpressionAttributeValues: modelOrNil(values), Limit: limit,
		}
		if segments > 1 {
			in.Segment, in.TotalSegments = &segment, &segments
		}
		items, n := m.readPages(index, limit, func(start Item) modelPage {
			in.ExclusiveStartKey = start
			out, err := m.db.Scan(m.t.Context(), &in)
			require.NoError(m.t, err)
			return modelPage{out.Items, out.Count, out.ScannedCount, out.LastEvaluatedKey}
		})
		got, scanned = append(got, items...), scanned+n
	}

	entries := index.Entries(m.sortedItems())
	harness.RequireItemsInAnyOrder(m.t, filter.filter(entries), got)
	require.Equal(m.t, len(entries), scanned, "ScannedCount")
}

// filter is mostly absent, and always so on an index that does not project the attribute it tests.
func (m *model) filter(index harness.Index, values Item) modelPredicate {
	sample := Item{"pk": Null(), "sk": Null(), "a": Null(), "b": Null(), "score": Null()}
	if index.Entries([]Item{sample})[0]["score"] == nil {
		return modelAlways
	}
	return m.maybePredicate(values)
}

func (m *model) limit() *int32 {
	return modelPick(m.random, []*int32{nil, nil, new(int32(1)), new(int32(2)), new(int32(3)), new(int32(10))})
}

type modelPage struct {
	items          []Item
	count, scanned int32
	last           Item
}

// readPages follows a read to its end and checks the shape of each page. No page comes near 1 MB,
// so only the limit can end one early.
func (m *model) readPages(index harness.Index, limit *int32, read func(start Item) modelPage) (items []Item, scanned int) {
	var start Item
	for {
		page := read(start)
		items, scanned = append(items, page.items...), scanned+int(page.scanned)
		require.Len(m.t, page.items, int(page.count), "Count")
		require.LessOrEqual(m.t, scanned, len(m.items), "read more than the table holds")
		if page.last == nil {
			if limit != nil {
				require.LessOrEqual(m.t, page.scanned, *limit, "ScannedCount of the last page")
			}
			return items, scanned
		}
		require.NotNil(m.t, limit, "a page ended for no reason")
		require.Equal(m.t, *limit, page.scanned, "ScannedCount of a full page")
		require.Equal(m.t, index.Key, slices.Sorted(maps.Keys(page.last)), "attributes of LastEvaluatedKey")
		start = page.last
	}
}
