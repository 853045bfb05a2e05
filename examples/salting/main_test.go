package main

import (
	"os"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestSalting(t *testing.T) {
	server := harness.Serve(t, "--partitions", "4")
	db := harness.Connect(t, server.URL())
	table := db.NewTable("id:S")
	c := counters{db.Client, table.Name}
	for range 40 {
		require.NoError(t, c.add(t.Context(), "post"))
	}
	total, err := c.total(t.Context(), "post")
	require.NoError(t, err)
	require.Equal(t, 40, total)
	require.Greater(t, len(table.Items()), 1)

	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	require.NoError(t, run(t.Context(), server.URL(), 20))
	tables, err := db.ListTables(t.Context(), &dynamodb.ListTablesInput{})
	require.NoError(t, err)
	require.Equal(t, []string{*table.Name}, tables.TableNames, "the example leaves nothing behind")
}
