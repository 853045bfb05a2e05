package backups

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/tables"
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/backup"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

type backupDetails struct {
	BackupArn, BackupName, BackupStatus, BackupType string
	BackupSizeBytes                                 int64
	BackupCreationDateTime                          tables.Timestamp
	BackupExpiryDateTime                            tables.Timestamp `json:",omitempty"`
}

func detailsOf(region string, job *backup.Job) backupDetails {
	status := map[backup.State]string{backup.Running: "CREATING", backup.Done: "AVAILABLE"}[job.State]
	return backupDetails{arnOf(region, job), job.Name, cmp.Or(status, "DELETED"), typeOf(job), job.Bytes, tables.At(job.At), tables.At(job.Expires)}
}

func typeOf(job *backup.Job) string {
	if job.System {
		return "SYSTEM"
	}
	return "USER"
}

// source names a backup's table.
type source struct {
	TableName, TableArn string
	TableID             string `json:"TableId"`
}

func sourceOf(region string, table *schema.Table) source {
	return source{table.Name, tables.ARN(region, table.Name), table.Settings.UUID}
}

type backupDescription struct {
	BackupDetails      backupDetails
	SourceTableDetails struct {
		source
		tables.Throughput
		KeySchema                 tables.KeySchema
		TableCreationDateTime     tables.Timestamp
		BillingMode               *string
		ItemCount, TableSizeBytes int64
	}
	SourceTableFeatureDetails struct {
		LocalSecondaryIndexes  []tables.Index                                   `json:",omitempty"`
		GlobalSecondaryIndexes []tables.GlobalIndex                             `json:",omitempty"`
		StreamDescription      *tables.StreamSpecification                      `json:",omitempty"`
		TimeToLiveDescription  struct{ TimeToLiveStatus, AttributeName string } `json:",omitzero"`
	}
}

type backupDescribed struct{ BackupDescription backupDescription }

func describeBackup(region string, job *backup.Job) *backupDescribed {
	d := backupDescription{BackupDetails: detailsOf(region, job)}
	table, details, features := job.Source, &d.SourceTableDetails, &d.SourceTableFeatureDetails
	definition, description := tables.DefinitionOf(table), tables.Describe(region, table, tables.Active)
	details.source, details.Throughput, details.BillingMode = sourceOf(region, table), definition.Throughput, definition.BillingMode
	details.ProvisionedThroughput = cmp.Or(details.ProvisionedThroughput, &tables.ProvisionedThroughput{ReadCapacityUnits: new(int64), WriteCapacityUnits: new(int64)})
	details.KeySchema, details.TableCreationDateTime = definition.KeySchema, description.CreationDateTime
	details.ItemCount, details.TableSizeBytes = job.Items, job.Bytes
	features.LocalSecondaryIndexes, features.GlobalSecondaryIndexes = definition.LocalSecondaryIndexes, definition.GlobalSecondaryIndexes
	features.StreamDescription = description.StreamSpecification
	if table.Expiry != nil {
		features.TimeToLiveDescription.TimeToLiveStatus, features.TimeToLiveDescription.AttributeName = "ENABLED", table.Expiry.Attribute
	}
	return &backupDescribed{d}
}

type createRequest struct{ TableName, BackupName *string }

type created struct{ BackupDetails backupDetails }

func (s service) createBackup(ctx context.Context, call *api.Call, request *createRequest) (*created, error) {
	var report validate.Report
	job := backup.Job{Kind: backup.Backup, Name: name(report.At("backupName"), request.BackupName)}
	table := tableName(report.At("tableName"), request.TableName)
	err := report.Err()
	if err == nil {
		job.Source, err = s.table(ctx, table)
	}
	if err != nil {
		return nil, err
	}
	if job.Source.Phase != schema.Ready {
		return nil, exception("TableInUse", "Table: "+table+" is being created or deleted")
	}
	started, err := s.start(ctx, job)
	if err != nil {
		return nil, err
	}
	return &created{detailsOf(call.Region, started)}, nil
}

type backupRequest struct{ BackupArn *string }

// findBackup is find. DynamoDB has no status for a backup that failed, so its absence says why.
func (s service) findBackup(ctx context.Context, arn *string) (*backup.Job, error) {
	job, err := s.find(ctx, backup.Backup, arn)
	if err == nil && job.Failure != nil {
		err = exception("BackupNotFound", "Backup not found: "+*arn+" could not be made: "+job.Failure.Message)
	}
	return job, err
}

func explainBackup(err error, arn string) error {
	switch {
	case errors.Is(err, backup.ErrNoBackup):
		return exception("BackupNotFound", "Backup not found: "+arn)
	case errors.Is(err, backup.ErrBackupInUse):
		return exception("BackupInUse", "Backup is being created or restored: "+arn)
	}
	return err
}

func (s service) describeBackup(ctx context.Context, call *api.Call, request *backupRequest) (*backupDescribed, error) {
	job, err := s.findBackup(ctx, request.BackupArn)
	if err != nil {
		return nil, err
	}
	return describeBackup(call.Region, job), nil
}

func (s service) deleteBackup(ctx context.Context, call *api.Call, request *backupRequest) (*backupDescribed, error) {
	job, err := s.findBackup(ctx, request.BackupArn)
	if err != nil {
		return nil, err
	}
	job.State = backup.Deleted
	return describeBackup(call.Region, job), explainBackup(s.DeleteBackup(ctx, job.ID), *request.BackupArn)
}

type listBackupsRequest struct {
	TableName, ExclusiveStartBackupArn, BackupType *string
	Limit                                          *int64
	TimeRangeLowerBound, TimeRangeUpperBound       *seconds
}

type backupSummary struct {
	source
	backupDetails
}

type backupsListed struct {
	BackupSummaries        []backupSummary
	LastEvaluatedBackupArn string `json:",omitempty"`
}

func (s service) listBackups(ctx context.Context, call *api.Call, request *listBackupsRequest) (*backupsListed, error) {
	var report validate.Report
	l := listing{kind: backup.Backup, table: request.TableName, limit: upTo(report.At("limit"), request.Limit, 100)}
	wanted := choice(report.At("backupType"), request.BackupType, "USER", "SYSTEM", "AWS_BACKUP", "ALL")
	if l.table != nil {
		report.At("tableName").Table(*l.table)
	}
	if err := report.Err(); err != nil {
		return nil, err
	}
	if arn := request.ExclusiveStartBackupArn; arn != nil {
		var ok bool
		if _, l.after, ok = tables.SplitARN(*arn, "backup"); !ok {
			return nil, item.Invalid("Invalid Backup ARN")
		}
	}
	lower, upper := request.TimeRangeLowerBound, request.TimeRangeUpperBound
	if lower != nil && upper != nil && *lower > *upper {
		return nil, item.Invalid("TimeRangeLowerBound must not be after TimeRangeUpperBound")
	}
	l.matches = func(job *backup.Job) bool {
		at := job.At.Truncate(time.Millisecond)
		return job.Failure == nil && (wanted == "ALL" || wanted == typeOf(job)) &&
			(lower == nil || !at.Before(lower.time())) && (upper == nil || at.Before(upper.time()))
	}
	page, last, err := s.list(ctx, l)
	reply := &backupsListed{BackupSummaries: []backupSummary{}}
	for _, job := range page {
		reply.BackupSummaries = append(reply.BackupSummaries, backupSummary{sourceOf(call.Region, job.Source), detailsOf(call.Region, job)})
	}
	if last != nil {
		reply.LastEvaluatedBackupArn = arnOf(call.Region, last)
	}
	return reply, err
}
