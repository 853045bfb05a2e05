// Package backups serves DynamoDB's operations on backups, point-in-time recovery, exports and
// imports, and the requests behind `millrace import`, `backup` and `restore`.
//
// Invariants:
//  1. Every table that a job makes has passed the checks of CreateTable.
//  2. A bucket name and a prefix that pass here name nothing outside the bucket root.
//  3. A setting that Millrace cannot honor is refused.
package backups

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/tables"
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/backup"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

type service struct{ *backup.Service }

// Operations returns the package's operations.
func Operations(jobs *backup.Service) []api.Operation {
	s := service{jobs}
	return api.PresentOnly([]api.Operation{
		{Target: api.DynamoDB + "CreateBackup", Writes: true, Serve: tables.Adapt(s.createBackup)},
		{Target: api.DynamoDB + "DeleteBackup", Writes: true, Serve: tables.Adapt(s.deleteBackup)},
		{Target: api.DynamoDB + "DescribeBackup", Serve: tables.Adapt(s.describeBackup)},
		{Target: api.DynamoDB + "ListBackups", Serve: tables.Adapt(s.listBackups)},
		{Target: api.DynamoDB + "RestoreTableFromBackup", Writes: true, Serve: tables.Adapt(s.restoreFromBackup)},
		{Target: api.DynamoDB + "UpdateContinuousBackups", Writes: true, Serve: tables.Adapt(s.updateRecovery)},
		{Target: api.DynamoDB + "DescribeContinuousBackups", Serve: tables.Adapt(s.describeRecovery)},
		{Target: api.DynamoDB + "RestoreTableToPointInTime", Writes: true, Serve: tables.Adapt(s.restoreToTime)},
		{Target: api.DynamoDB + "ExportTableToPointInTime", Writes: true, Serve: tables.Adapt(s.exportTable)},
		{Target: api.DynamoDB + "DescribeExport", Serve: tables.Adapt(s.describeExport)},
		{Target: api.DynamoDB + "ListExports", Serve: tables.Adapt(s.listExports)},
		{Target: api.DynamoDB + "ImportTable", Writes: true, Serve: tables.Adapt(s.importTable)},
		{Target: api.DynamoDB + "DescribeImport", Serve: tables.Adapt(s.describeImport)},
		{Target: api.DynamoDB + "ListImports", Serve: tables.Adapt(s.listImports)},
	})
}

func exception(name, message string) error {
	return &api.Exception{Name: name + "Exception", Message: message}
}

func errNoTable(name string) error { return exception("TableNotFound", "Table not found: "+name) }

func unsupported(what string) error { return item.Invalid("Millrace does not support " + what) }

// table returns a table in any phase.
func (s service) table(ctx context.Context, name string) (*schema.Table, error) {
	table, err := s.Router.Describe(ctx, name)
	if op.Is(err, op.NotFound) {
		return nil, errNoTable(name)
	}
	return table, err
}

// start starts a job, and words its refusal.
func (s service) start(ctx context.Context, job backup.Job) (*backup.Job, error) {
	started, err := s.Start(ctx, job)
	switch taken := errors.Is(err, backup.ErrTargetTaken); {
	case errors.Is(err, backup.ErrNoSource):
		err = errNoTable(job.Source.Name)
	case errors.Is(err, backup.ErrTokenReused) && job.Kind == backup.Export:
		err = exception("ExportConflict", "Export conflict: Duplicate request detected with conflicting parameters")
	case errors.Is(err, backup.ErrTokenReused):
		err = exception("ImportConflict", "Import conflict: Duplicate request detected with conflicting parameters")
	case job.Kind == backup.Import && (taken || errors.Is(err, backup.ErrTargetBusy)):
		err = op.Errorf(op.InUse, "Table already exists: %s", job.Target.Name)
	case taken:
		err = exception("TableAlreadyExists", "Table already exists: "+job.Target.Name)
	case errors.Is(err, backup.ErrTargetBusy):
		err = exception("TableInUse", "Table: "+job.Target.Name+" is being created or deleted")
	}
	return started, err
}

// tableOf returns the table that a job is named after.
func tableOf(job *backup.Job) *schema.Table {
	if job.Kind == backup.Import {
		return job.Target
	}
	return job.Source
}

func arnOf(region string, job *backup.Job) string {
	return tables.ARN(region, tableOf(job).Name) + "/" + string(job.Kind) + "/" + job.ID
}

// titles are the kinds of job as the names of members and exceptions spell them.
var titles = map[backup.Kind]string{backup.Backup: "Backup", backup.Export: "Export", backup.Import: "Import"}

// find returns the job with an ARN.
func (s service) find(ctx context.Context, kind backup.Kind, arn *string) (*backup.Job, error) {
	var report validate.Report
	if field := report.At(string(kind) + "Arn"); field.Required(arn != nil) {
		field.Length(*arn, 37, 1024)
	}
	if err := report.Err(); err != nil {
		return nil, err
	}
	table, id, ok := tables.SplitARN(*arn, string(kind))
	if !ok {
		return nil, item.Invalidf("Invalid %s ARN", titles[kind])
	}
	job, err := s.Find(ctx, kind, id)
	if err == nil && (job == nil || tableOf(job).Name != table) {
		err = exception(titles[kind]+"NotFound", titles[kind]+" not found: "+*arn)
	}
	return job, err
}

// listing is a request for a page of jobs.
type listing struct {
	kind    backup.Kind
	table   *string // a name or an ARN
	after   string  // a job's ID
	limit   int64
	matches func(*backup.Job) bool // nil for all
}

// list returns a page of jobs, and the last of them if there are more.
func (s service) list(ctx context.Context, l listing) (page []*backup.Job, last *backup.Job, err error) {
	page, err = s.List(ctx, l.kind)
	page = slices.DeleteFunc(page, func(job *backup.Job) bool {
		return job.ID <= l.after || l.table != nil && tableOf(job).Name != validate.TableName(*l.table) || l.matches != nil && !l.matches(job)
	})
	if int64(len(page)) > l.limit {
		return page[:l.limit], page[l.limit-1], err
	}
	return page, nil, err
}

// upTo checks a number from 1 to most, which is also its default.
func upTo(field validate.Field, limit *int64, most int64) int64 {
	if limit == nil {
		return most
	}
	field.Range(*limit, 1, most)
	return *limit
}

// seconds is a time in a request.
type seconds float64

func (s seconds) time() time.Time {
	const farFuture = 1e11
	return time.UnixMicro(int64(math.Round(min(max(float64(s), 0), farFuture) * 1e6)))
}

// choice checks an optional member of an enumeration, whose default is the first that is allowed.
func choice(field validate.Field, value *string, allowed ...string) string {
	if value == nil {
		return allowed[0]
	}
	field.Enum(*value, allowed...)
	return *value
}

// name checks a required name.
func name(field validate.Field, value *string) string {
	if !field.Required(value != nil) {
		return ""
	}
	field.Name(*value)
	return *value
}

// tableName checks a required name or ARN of a table.
func tableName(field validate.Field, value *string) string {
	if !field.Required(value != nil) {
		return ""
	}
	return field.Table(*value)
}
