package damage_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestDamagedBackupIsNamedAndNotRestored(t *testing.T) {
	t.Parallel()
	const backupLog = streams + "MILLRACE_BACKUP_*"
	for name, harm := range map[string]func(*site){
		"flipped":   func(s *site) { s.flip(backupLog+block, "") },
		"truncated": func(s *site) { s.truncate(backupLog+block, ""); s.remove(backupLog + indexFile) },
		"missing":   func(s *site) { s.remove(backupLog) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			db := harness.Connect(t, s.URL())
			made, err := db.CreateBackup(t.Context(), &dynamodb.CreateBackupInput{TableName: s.table.Name, BackupName: new("nightly")})
			require.NoError(t, err)
			arn := made.BackupDetails.BackupArn
			harness.Eventually(t, func() error {
				found, err := db.DescribeBackup(t.Context(), &dynamodb.DescribeBackupInput{BackupArn: arn})
				if err == nil && found.BackupDescription.BackupDetails.BackupStatus != types.BackupStatusAvailable {
					return errors.New("the backup is not finished")
				}
				return err
			})
			require.Contains(t, s.verify().Stdout, "backups: 1.\nAll is whole.")
			s.Stop()
			harm(s)
			s.Restart()

			verdict := s.verify()
			require.Equal(t, damaged, verdict.ExitCode, verdict)
			require.Regexp(t, `Backup nightly \(\S+\) of table \S+ is not whole \(damaged log`, verdict.Stdout)

			_, err = db.RestoreTableFromBackup(t.Context(), &dynamodb.RestoreTableFromBackupInput{BackupArn: arn, TargetTableName: new("restored")})
			require.NoError(t, err)
			harness.Eventually(t, func() error {
				_, err := db.DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: new("restored")})
				if _, gone := errors.AsType[*types.ResourceNotFoundException](err); !gone || !strings.Contains(s.Log(), "damaged log MILLRACE_BACKUP_") {
					return fmt.Errorf("the restore has not failed with its cause (%w)", err)
				}
				return nil
			})

			_, err = db.DeleteBackup(t.Context(), &dynamodb.DeleteBackupInput{BackupArn: arn})
			require.NoError(t, err)
			s.command("verify")
		})
	}
}
