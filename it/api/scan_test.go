package api_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestScanSegmentsCoverEachItemOnce(t *testing.T) {
	t.Parallel()
	db := connect(t)
	for _, partitioning := range [][]harness.TableOption{nil, {harness.Tag("millrace:partitioning", "range")}} {
		tb := db.NewTable("pk:N", append(partitioning, harness.GSI("by_g", "g:N"))...)
		items := putMany(t, db, tb, 100, func(i int) Item { return Item{"pk": N(i), "g": N(i % 20)} })
		for _, index := range []*string{nil, new("by_g")} {
			var found []Item
			for segment := range int32(7) {
				found = append(found, tb.Scan(dynamodb.ScanInput{
					IndexName: index, Segment: &segment, TotalSegments: aws.Int32(7), Limit: aws.Int32(6), ConsistentRead: new(index == nil),
				})...)
			}
			harness.RequireItemsInAnyOrder(t, items, found)
		}
	}
}

func TestScanOfRangedTableReadsOnlyWhatTheFilterBounds(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:N sk:N", harness.Tag("millrace:partitioning", "range"))
	items := putMany(t, db, tb, 40, func(i int) Item { return Item{"pk": N(i/2 - 5), "sk": N(i % 2)} })
	harness.RequireItems(t, items, tb.Scan(dynamodb.ScanInput{Limit: aws.Int32(7), ConsistentRead: new(true)}))

	for filter, want := range map[string]struct {
		items   []Item
		scanned int32
	}{
		"pk BETWEEN :a AND :b":          {items[10:18], 8},
		"pk > :a AND :b > pk":           {items[12:16], 4},
		"pk = :b AND sk = :a":           {items[16:17], 2},
		"pk < :a AND pk > :b":           {nil, 0},
		"pk < :a OR pk <= :b":           {items[:18], 40},
		"NOT pk < :a AND NOT (pk > :b)": {items[10:18], 40},
	} {
		in := dynamodb.ScanInput{
			TableName: tb.Name, FilterExpression: &filter, ExpressionAttributeValues: Item{":a": N(0), ":b": N(3)}, ConsistentRead: new(true),
		}
		out, err := db.Scan(t.Context(), &in)
		require.NoError(t, err)
		require.Equal(t, want.scanned, out.ScannedCount, filter)
		in.Limit = aws.Int32(3)
		harness.RequireItems(t, want.items, tb.Scan(in), filter)
	}
}

func TestScanRefusals(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S")
	refusedWith(t, db, tb, "Scan", map[string]string{
		`{"TableName":"TABLE","Segment":0}`:                   "The TotalSegments parameter is required but was not present in the request when Segment parameter is present",
		`{"TableName":"TABLE","TotalSegments":2}`:             "The Segment parameter is required but was not present in the request when parameter TotalSegments is present",
		`{"TableName":"TABLE","Segment":2,"TotalSegments":2}`: "The Segment parameter is zero-based and must be less than parameter TotalSegments",
		`{"TableName":"TABLE","Segment":0,"TotalSegments":1000001}`: oneError +
			"Value at 'TotalSegments' failed to satisfy constraint: Member must have value less than or equal to 1000000",
		`{"TableName":"TABLE","Segment":0,"TotalSegments":1000000,"ExclusiveStartKey":{"pk":{"S":"a"}}}`: "The provided starting key is invalid: " +
			"Invalid ExclusiveStartKey. Please use ExclusiveStartKey with correct Segment. TotalSegments: 1000000 Segment: 0",
		`{"TableName":"TABLE","ExclusiveStartKey":{"pk":{"N":"1"}}}`: "The provided starting key is invalid",
		`{"TableName":"TABLE","Select":"SPECIFIC_ATTRIBUTES"}`: oneError +
			"Must specify the AttributesToGet or ProjectionExpression when choosing to get SPECIFIC_ATTRIBUTES",
	})
}
