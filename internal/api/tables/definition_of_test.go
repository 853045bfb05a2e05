package tables

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/schema"
)

func TestTableThatOutgrewItsWarmthCanBeCreatedAgain(t *testing.T) {
	var definition Definition
	require.NoError(t, json.Unmarshal([]byte(`{"TableName":"warm",
		"KeySchema":[{"AttributeName":"k","KeyType":"HASH"}],"AttributeDefinitions":[{"AttributeName":"k","AttributeType":"S"}],
		"ProvisionedThroughput":{"ReadCapacityUnits":10,"WriteCapacityUnits":10},
		"WarmThroughput":{"ReadUnitsPerSecond":100,"WriteUnitsPerSecond":100}}`), &definition))
	table, err := definition.Table()
	require.NoError(t, err)
	table.Settings.Capacity.Provisioned = schema.Units{Read: 200, Write: 200}

	again, err := WholeDefinitionOf(table).Table()
	require.NoError(t, err)
	require.Equal(t, table.Settings.Capacity.Provisioned, again.Settings.Capacity.Warm)
}
