//go:build fixture

package formats_test

import (
	"archive/zip"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

var fixtureName = flag.String("fixture", "", "the name of the new fixture")

func TestWriteFixture(t *testing.T) {
	require.NotEmpty(t, *fixtureName, "-fixture")
	server := harness.Serve(t, "--history", "0s")
	db := harness.Connect(t, server.URL(), harness.WithRetries())
	split := func(id string) {
		result := harness.Run(t, "partition", "split", id, "--endpoint", server.URL())
		require.Zero(t, result.ExitCode, result)
	}
	table := db.NewTable("pk:S sk:N",
		harness.GSI("by_team", "team:S sk:N"), harness.GSI("scattered", "team:S", "KEYS_ONLY"), harness.LSI("local", "pk:S team:S", "amount"),
		harness.Tag("millrace:scatter-indexes", "scattered"),
		func(in *dynamodb.CreateTableInput) {
			in.TableName = new(ordersTable)
			in.StreamSpecification = &types.StreamSpecification{StreamEnabled: new(true), StreamViewType: types.StreamViewTypeNewAndOldImages}
		})
	_, err := db.UpdateTimeToLive(t.Context(), &dynamodb.UpdateTimeToLiveInput{
		TableName: table.Name, TimeToLiveSpecification: &types.TimeToLiveSpecification{Enabled: new(true), AttributeName: new("expires")},
	})
	require.NoError(t, err)
	db.NewTable("pk:B", harness.Tag("millrace:partitioning", "range"), func(in *dynamodb.CreateTableInput) { in.TableName = new(rangedTable) }).
		Put(rangedItems()...)
	transact := func(items []Item) { // the SDK adds a token
		var writes []types.TransactWriteItem
		for _, item := range items {
			writes = append(writes, types.TransactWriteItem{Put: &types.Put{TableName: table.Name, Item: item}})
		}
		_, err := db.TransactWriteItems(t.Context(), &dynamodb.TransactWriteItemsInput{TransactItems: writes})
		require.NoError(t, err)
	}

	// These end up in snapshots, since no history is kept.
	transact(orders()[:10])
	table.Put(order(orderCount))
	split("1")
	harness.Eventually(t, func() error {
		if _, err := os.Stat(filepath.Join(server.Dir, streams, "MILLRACE_PARTITION_1")); err == nil {
			return errors.New("the parent is still there")
		}
		return nil
	})

	// These stay in the logs of a closed partition and of active ones.
	server.Args = []string{"serve"}
	server.Restart()
	transact(orders()[10:20])
	split("2")
	table.Put(orders()[20:]...)
	table.Delete(harness.Pick(order(orderCount), []string{"pk", "sk"}))
	_, err = db.CreateBackup(t.Context(), &dynamodb.CreateBackupInput{TableName: table.Name, BackupName: new(backupName)})
	require.NoError(t, err)
	harness.Eventually(t, func() error {
		listed, err := db.ListBackups(t.Context(), &dynamodb.ListBackupsInput{})
		if err == nil && listed.BackupSummaries[0].BackupStatus != types.BackupStatusAvailable {
			return errors.New("the backup is not finished")
		}
		return err
	})
	table.RequireIndexesMatch()
	server.Stop()

	file, err := os.OpenFile(filepath.Join("testdata", *fixtureName+".zip"), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, errors.Join(archive.AddFS(os.DirFS(server.Dir)), archive.Close(), file.Close()))
}
