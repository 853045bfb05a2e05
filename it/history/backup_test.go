package history_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func enableRecovery(t *testing.T, db *harness.Client, tb *harness.Table) {
	_, err := db.UpdateContinuousBackups(t.Context(), &dynamodb.UpdateContinuousBackupsInput{
		TableName: tb.Name, PointInTimeRecoverySpecification: &types.PointInTimeRecoverySpecification{PointInTimeRecoveryEnabled: new(true)},
	})
	require.NoError(t, err)
}

func awaitBackup(t *testing.T, db *harness.Client, arn *string) (found *types.BackupDescription) {
	harness.Eventually(t, func() error {
		reply, err := db.DescribeBackup(t.Context(), &dynamodb.DescribeBackupInput{BackupArn: arn})
		require.NoError(t, err)
		if found = reply.BackupDescription; found.BackupDetails.BackupStatus != types.BackupStatusAvailable {
			return fmt.Errorf("the backup is %s", found.BackupDetails.BackupStatus)
		}
		return nil
	})
	return found
}

func makeBackup(t *testing.T, db *harness.Client, tb *harness.Table) *string {
	reply, err := db.CreateBackup(t.Context(), &dynamodb.CreateBackupInput{TableName: tb.Name, BackupName: new("nightly")})
	require.NoError(t, err)
	return awaitBackup(t, db, reply.BackupDetails.BackupArn).BackupDetails.BackupArn
}

func restoreBackup(t *testing.T, db *harness.Client, in dynamodb.RestoreTableFromBackupInput) *harness.Table {
	in.TargetTableName = new(harness.TableName())
	reply, err := db.RestoreTableFromBackup(t.Context(), &in)
	require.NoError(t, err)
	require.Equal(t, types.TableStatusCreating, reply.TableDescription.TableStatus)
	restored := db.Table(*in.TargetTableName)
	restored.WaitActive()
	return restored
}

func restoreTo(t *testing.T, db *harness.Client, tb *harness.Table, at time.Time) *harness.Table {
	restored := db.Table(harness.TableName())
	_, err := db.RestoreTableToPointInTime(t.Context(), &dynamodb.RestoreTableToPointInTimeInput{SourceTableName: tb.Name, TargetTableName: restored.Name, RestoreDateTime: &at})
	require.NoError(t, err)
	restored.WaitActive()
	return restored
}

// nextMillisecond waits for a time that the SDK can send unchanged.
func nextMillisecond() time.Time {
	at := time.Now().Truncate(time.Millisecond).Add(time.Millisecond)
	time.Sleep(time.Until(at))
	return at
}

func TestBackupOutlivesItsTable(t *testing.T) {
	db, ctx := connect(t), t.Context()
	tb := db.NewTable("pk:S sk:N", harness.LSI("by_l", "pk:S l:N"))
	tb.Put(Item{"pk": S("a"), "sk": N(1), "g": S("x"), "l": N(2)}, Item{"pk": S("b"), "sk": N(1), "g": N(7)})
	tb.AddGSI("by_g", "g:S") // which the second item does not fit
	tb.WaitActive()
	want, arn := tb.Items(), makeBackup(t, db, tb)
	tb.Put(Item{"pk": S("later"), "sk": N(1)})
	require.EqualValues(t, 2, *awaitBackup(t, db, arn).SourceTableDetails.ItemCount)

	_, err := db.RestoreTableFromBackup(ctx, &dynamodb.RestoreTableFromBackupInput{BackupArn: arn, TargetTableName: tb.Name})
	harness.RequireError(t, err, "TableAlreadyExistsException", *tb.Name)
	_, err = db.RestoreTableToPointInTime(ctx, &dynamodb.RestoreTableToPointInTimeInput{SourceTableName: tb.Name, TargetTableName: new("other"), UseLatestRestorableTime: new(true)})
	harness.RequireError(t, err, "PointInTimeRecoveryUnavailableException", "not enabled")
	enableRecovery(t, db, tb)
	_, err = db.RestoreTableToPointInTime(ctx, &dynamodb.RestoreTableToPointInTimeInput{SourceTableName: tb.Name, TargetTableName: new("other"), RestoreDateTime: new(time.Now().Add(-time.Hour))})
	harness.RequireError(t, err, "InvalidRestoreTimeException", "between")
	last := tb.Items()
	_, err = db.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: tb.Name})
	require.NoError(t, err)

	restored := restoreBackup(t, db, dynamodb.RestoreTableFromBackupInput{BackupArn: arn})
	harness.RequireItems(t, want, restored.Items())
	require.Len(t, restored.IndexItems("by_g"), 1)
	require.Len(t, restored.IndexItems("by_l"), 1)
	require.Equal(t, arn, restored.Describe().RestoreSummary.SourceBackupArn)

	var parting []types.BackupSummary
	harness.Eventually(t, func() error {
		listed, err := db.ListBackups(ctx, &dynamodb.ListBackupsInput{TableName: tb.Name, BackupType: types.BackupTypeFilterSystem})
		require.NoError(t, err)
		if parting = listed.BackupSummaries; len(parting) != 1 {
			return fmt.Errorf("the deleted table has %d system backups", len(parting))
		}
		return nil
	})
	awaitBackup(t, db, parting[0].BackupArn)
	bare := restoreBackup(t, db, dynamodb.RestoreTableFromBackupInput{BackupArn: parting[0].BackupArn, GlobalSecondaryIndexOverride: []types.GlobalSecondaryIndex{}})
	harness.RequireItems(t, last, bare.Items())
	require.Empty(t, bare.Describe().GlobalSecondaryIndexes)

	_, err = db.DeleteBackup(ctx, &dynamodb.DeleteBackupInput{BackupArn: arn})
	require.NoError(t, err)
	_, err = db.DescribeBackup(ctx, &dynamodb.DescribeBackupInput{BackupArn: arn})
	harness.RequireError(t, err, "BackupNotFoundException", *arn)
}

func TestNoCopyHoldsHalfATransaction(t *testing.T) {
	const accounts = 12
	db := connect(t)
	tb := db.NewTable("pk:N")
	for i := range accounts {
		tb.Put(Item{"pk": N(i), "balance": N(0)})
	}
	enableRecovery(t, db, tb)
	ctx, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	var transfers atomic.Int64
	for range 3 {
		workers.Go(func() {
			add := func(account, amount int) types.TransactWriteItem {
				return types.TransactWriteItem{Update: &types.Update{
					TableName: tb.Name, Key: Item{"pk": N(account)}, UpdateExpression: new("ADD balance :n"), ExpressionAttributeValues: Item{":n": N(amount)},
				}}
			}
			for ctx.Err() == nil {
				pair, amount := rand.Perm(accounts), 1+rand.IntN(1000)
				in := dynamodb.TransactWriteItemsInput{TransactItems: []types.TransactWriteItem{add(pair[0], amount), add(pair[1], -amount)}}
				if _, err := db.TransactWriteItems(ctx, &in); err == nil {
					transfers.Add(1)
				}
			}
		})
	}
	balanced := func(copied *harness.Table) []Item {
		items, sum := copied.Items(), 0
		for _, it := range items {
			balance, err := strconv.Atoi(it["balance"].(*types.AttributeValueMemberN).Value)
			require.NoError(t, err)
			sum += balance
		}
		require.Len(t, items, accounts)
		require.Zero(t, sum)
		return items
	}
	moments := map[time.Time][]Item{}
	observe := func() (at time.Time) {
		for goal := transfers.Load() + 40; transfers.Load() < goal; {
			at = nextMillisecond()
			moments[at] = balanced(tb.Via(connect(t, asOf(at))))
		}
		return at
	}
	early := observe()
	split := harness.Run(t, "partition", "split", "1", "--endpoint", db.Endpoint)
	require.Zero(t, split.ExitCode, split.Stderr)
	tb.AddGSI("by_balance", "balance:N")
	tb.WaitActive()
	late := observe()
	restored := restoreBackup(t, db, dynamodb.RestoreTableFromBackupInput{BackupArn: makeBackup(t, db, tb)})
	balanced(restored)
	for _, at := range []time.Time{early, late} {
		restored := restoreTo(t, db, tb, at)
		harness.RequireItems(t, moments[at], restored.Items())
		restored.RequireIndexesMatch()
	}
}

func TestRestoreSurvivesTheLossOfItsService(t *testing.T) {
	var front *harness.Process
	var writers []*harness.Process
	if shared.Name() == "serve" {
		front = harness.Serve(t)
		writers = append(writers, front)
	} else {
		cluster := harness.StartCluster(t, harness.Shape{Logs: 1, Writers: 2, Indexers: 1, Partitions: 2})
		front, writers = cluster.Indexers[0], cluster.Writers
	}
	db := harness.Connect(t, front.URL(), harness.WithRetries())
	tb := db.NewTable("pk:N", harness.GSI("by_g", "g:N", "KEYS_ONLY"))
	for i := range 60 {
		tb.Put(Item{"pk": N(i), "g": N(i), "padding": harness.B(string(make([]byte, 300<<10)))})
	}
	restored := db.Table(harness.TableName())
	_, err := db.RestoreTableFromBackup(t.Context(), &dynamodb.RestoreTableFromBackupInput{BackupArn: makeBackup(t, db, tb), TargetTableName: restored.Name})
	require.NoError(t, err)
	count := func() (int32, error) {
		reply, err := db.Scan(t.Context(), &dynamodb.ScanInput{TableName: restored.Name, IndexName: new("by_g")})
		if err != nil {
			return 0, err
		}
		return reply.Count, nil
	}
	if n, err := count(); err != nil {
		harness.RequireError(t, err, "ResourceNotFoundException", "")
	} else {
		require.EqualValues(t, 60, n, "a table that answers is whole")
	}
	harness.Eventually(t, func() error {
		for _, writer := range writers {
			if strings.Contains(writer.Log(), "kind=restore") {
				if writer.Kill(); writer == front {
					writer.Restart()
				}
				return nil
			}
		}
		return errors.New("no writer has begun the restore")
	})
	restored.WaitActive()
	t.Log("taken over:", slices.ContainsFunc(writers, func(writer *harness.Process) bool { return strings.Contains(writer.Log(), "kind=restore attempt=2") }))
	n, err := count()
	require.NoError(t, err)
	require.EqualValues(t, 60, n)
}
