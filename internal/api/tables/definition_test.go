package tables

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/schema"
)

const everything = `{
	"TableName": "orders", "BillingMode": "PAY_PER_REQUEST", "OnDemandThroughput": {"MaxReadRequestUnits": 9},
	"AttributeDefinitions": [{"AttributeName": "g", "AttributeType": "N"}, {"AttributeName": "pk", "AttributeType": "S"}, {"AttributeName": "sk", "AttributeType": "L"}],
	"KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
	"LocalSecondaryIndexes": [{"IndexName": "near", "Projection": {"ProjectionType": "INCLUDE", "NonKeyAttributes": ["x"]},
		"KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "g", "KeyType": "RANGE"}]}],
	"GlobalSecondaryIndexes": [{"IndexName": "wide", "Projection": {"ProjectionType": "ALL"},
		"KeySchema": [{"AttributeName": "g", "KeyType": "HASH"}, {"AttributeName": "pk", "KeyType": "HASH"}]}],
	"Tags": [{"Key": "millrace:partitioning", "Value": "range"}, {"Key": "millrace:scatter-indexes", "Value": "wide"}, {"Key": "millrace:list-keys", "Value": "true"}]
}`

func tableFrom(text []byte) (*schema.Table, error) {
	var d Definition
	if err := json.Unmarshal(text, &d); err != nil {
		return nil, err
	}
	return d.Table()
}

func TestLayoutTags(t *testing.T) {
	table, err := tableFrom([]byte(everything))
	require.NoError(t, err)
	require.True(t, table.Ranged)
	require.Equal(t, schema.Scatter, table.Index("wide").Kind)
	require.Equal(t, schema.Local, table.Index("near").Kind)
}

func TestSplitARN(t *testing.T) {
	table, label, ok := SplitARN(StreamARN("cn-north-1", "orders", "2026-05-01T10:00:00.000"), "stream")
	require.Equal(t, []any{"orders", "2026-05-01T10:00:00.000", true}, []any{table, label, ok})
	for _, arn := range []string{ARN("local", "orders"), indexARN("local", "orders", "wide"), "orders/stream/x", StreamARN("local", "", "x")} {
		_, _, ok := SplitARN(arn, "stream")
		require.False(t, ok, arn)
	}
}

// FuzzDefinitions checks that whatever is accepted can be described, stored, copied and updated.
func FuzzDefinitions(f *testing.F) {
	f.Add([]byte(everything), []byte(`{"GlobalSecondaryIndexUpdates": [{"Delete": {"IndexName": "wide"}}]}`))
	f.Add([]byte(everything), []byte(`{"BillingMode": "PROVISIONED", "ProvisionedThroughput": {"ReadCapacityUnits": 1, "WriteCapacityUnits": 2},
		"GlobalSecondaryIndexUpdates": [{"Update": {"IndexName": "wide", "ProvisionedThroughput": {"ReadCapacityUnits": 3, "WriteCapacityUnits": 4}}}]}`))
	f.Add([]byte(everything), []byte(`{"AttributeDefinitions": [{"AttributeName": "n", "AttributeType": "B"}], "GlobalSecondaryIndexUpdates":
		[{"Create": {"IndexName": "new", "KeySchema": [{"AttributeName": "n", "KeyType": "HASH"}], "Projection": {"ProjectionType": "ALL"}}}]}`))
	f.Fuzz(func(t *testing.T, definition, change []byte) {
		table, err := tableFrom(definition)
		if err != nil {
			return
		}
		table.ID = schema.FirstUserID
		var update updateRequest
		if changed := table.Clone(); json.Unmarshal(change, &update) == nil && update.check() == nil && update.change(changed) == nil {
			table = changed
		}
		_, err = json.Marshal(Describe("local", table, Active))
		require.NoError(t, err)

		want, err := json.Marshal(DefinitionOf(table))
		require.NoError(t, err)
		again, err := tableFrom(want)
		require.NoError(t, err)
		got, err := json.Marshal(DefinitionOf(again))
		require.NoError(t, err)
		require.JSONEq(t, string(want), string(got))
	})
}
