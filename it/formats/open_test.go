package formats_test

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	streamtypes "github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

const streams = "log/jetstream/LOG/streams"

// unpack returns a server, not yet started, whose directory is a copy of the fixture.
func unpack(t *testing.T, fixture string) *harness.Process {
	t.Helper()
	archive, err := zip.OpenReader(fixture)
	require.NoError(t, err)
	defer archive.Close()
	server := harness.NewProcess(t, "serve", "millrace", "serve")
	require.NoError(t, os.CopyFS(server.Dir, archive))
	return server
}

func TestEveryFixtureOpensWhole(t *testing.T) {
	t.Parallel()
	fixtures, err := filepath.Glob("testdata/*.zip")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			t.Parallel()
			server := unpack(t, fixture)
			require.Equal(t, "Nothing needs repair.\n", harness.Run(t, "repair", "--data", server.Dir).Stdout)
			requireWhole(t, server)
			require.NotContains(t, server.Log(), "loading a snapshot", "the stores were not used")
		})
		t.Run(filepath.Base(fixture)+" from the log alone", func(t *testing.T) {
			t.Parallel()
			server := unpack(t, fixture)
			for _, name := range []string{"tables", "indexes", "catalog.json.gz"} {
				require.NoError(t, os.RemoveAll(filepath.Join(server.Dir, name)))
			}
			requireWhole(t, server)
		})
	}
}

// Tokens and change records have expired by now, so of those it asks only that new ones can follow them.
func requireWhole(t *testing.T, server *harness.Process) {
	t.Helper()
	server.Restart()
	db := harness.Connect(t, server.URL())
	table := db.Table(ordersTable)
	harness.RequireItemsInAnyOrder(t, orders(), table.Items())
	harness.RequireItems(t, rangedItems(), db.Table(rangedTable).Items())
	require.Len(t, table.Indexes(), 4) // the table is one
	table.RequireIndexesMatch()
	expiry, err := db.DescribeTimeToLive(t.Context(), &dynamodb.DescribeTimeToLiveInput{TableName: table.Name})
	require.NoError(t, err)
	require.Equal(t, new("expires"), expiry.TimeToLiveDescription.AttributeName)

	backups, err := db.ListBackups(t.Context(), &dynamodb.ListBackupsInput{})
	require.NoError(t, err)
	require.Len(t, backups.BackupSummaries, 1)
	require.Equal(t, new(backupName), backups.BackupSummaries[0].BackupName)
	_, err = db.RestoreTableFromBackup(t.Context(), &dynamodb.RestoreTableFromBackupInput{
		BackupArn: backups.BackupSummaries[0].BackupArn, TargetTableName: new("restored"),
	})
	require.NoError(t, err)
	db.Table("restored").WaitActive()
	harness.RequireItemsInAnyOrder(t, orders(), db.Table("restored").Items())

	const fresh = 1000
	reply := db.Call("TransactWriteItems", fmt.Sprintf(
		`{"ClientRequestToken":"new","TransactItems":[{"Put":{"TableName":%q,"Item":{"pk":{"S":"new"},"sk":{"N":"%d"}}}}]}`, ordersTable, fresh))
	require.Equal(t, 200, reply.Status, reply.Body)
	arn := table.Describe().LatestStreamArn
	harness.Eventually(t, func() error { return findRecord(t, db, arn, fmt.Sprint(fresh)) })
	verdict := harness.Run(t, "verify", "--endpoint", server.URL())
	require.Zero(t, verdict.ExitCode, verdict)
}

// findRecord reads every shard from its beginning, and looks for a sort key.
func findRecord(t *testing.T, db *harness.Client, arn *string, sortKey string) error {
	t.Helper()
	stream, err := db.Streams.DescribeStream(t.Context(), &dynamodbstreams.DescribeStreamInput{StreamArn: arn})
	require.NoError(t, err)
	missing := fmt.Errorf("no record has the sort key %s", sortKey)
	for _, shard := range stream.StreamDescription.Shards {
		start, err := db.Streams.GetShardIterator(t.Context(), &dynamodbstreams.GetShardIteratorInput{
			StreamArn: arn, ShardId: shard.ShardId, ShardIteratorType: streamtypes.ShardIteratorTypeTrimHorizon,
		})
		require.NoError(t, err)
		page, err := db.Streams.GetRecords(t.Context(), &dynamodbstreams.GetRecordsInput{ShardIterator: start.ShardIterator})
		require.NoError(t, err)
		for _, record := range page.Records {
			if record.Dynamodb.Keys["sk"].(*streamtypes.AttributeValueMemberN).Value == sortKey {
				missing = nil
			}
		}
	}
	return missing
}
