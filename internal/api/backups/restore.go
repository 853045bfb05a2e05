package backups

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/tables"
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/backup"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// overrides is how a restored table is to differ from its source.
type overrides struct {
	TargetTableName               *string
	BillingModeOverride           *string
	GlobalSecondaryIndexOverride  []tables.GlobalIndex
	LocalSecondaryIndexOverride   []tables.Index
	ProvisionedThroughputOverride *tables.ProvisionedThroughput
	OnDemandThroughputOverride    *tables.OnDemandThroughput
	SSESpecificationOverride      *tables.SSESpecification
}

func (o *overrides) constrain(report *validate.Report) {
	name(report.At("targetTableName"), o.TargetTableName)
	choice(report.At("billingModeOverride"), o.BillingModeOverride, "PROVISIONED", "PAY_PER_REQUEST")
}

// target returns the table to make from a source.
func (o *overrides) target(source *schema.Table) (*schema.Table, error) {
	kept, err := o.withIndexes(source)
	if err != nil {
		return nil, err
	}
	d := tables.DefinitionOf(kept)
	if mode := o.BillingModeOverride; mode != nil && *mode != *d.BillingMode {
		d.BillingMode, d.Throughput = mode, tables.Throughput{}
		for i := range d.GlobalSecondaryIndexes {
			d.GlobalSecondaryIndexes[i].Throughput = tables.Throughput{}
		}
	}
	for i := range d.GlobalSecondaryIndexes {
		for _, given := range o.GlobalSecondaryIndexOverride {
			if x := &d.GlobalSecondaryIndexes[i]; *x.IndexName == *given.IndexName && given.Throughput != (tables.Throughput{}) {
				x.Throughput = given.Throughput
			}
		}
	}
	d.TableName, d.SSESpecification = o.TargetTableName, o.SSESpecificationOverride
	d.ProvisionedThroughput = cmp.Or(o.ProvisionedThroughputOverride, d.ProvisionedThroughput)
	d.OnDemandThroughput = cmp.Or(o.OnDemandThroughputOverride, d.OnDemandThroughput)
	return d.Table()
}

// withIndexes returns the source without the indexes that the overrides leave out. They can add none.
func (o *overrides) withIndexes(source *schema.Table) (*schema.Table, error) {
	d := tables.DefinitionOf(source)
	plain := func(global []tables.GlobalIndex) (indexes []tables.Index) {
		for _, x := range global {
			indexes = append(indexes, x.Index)
		}
		return indexes
	}
	kept := source.Clone()
	for _, kind := range []struct {
		overridden   bool
		given, known []tables.Index
	}{
		{o.LocalSecondaryIndexOverride != nil, o.LocalSecondaryIndexOverride, d.LocalSecondaryIndexes},
		{o.GlobalSecondaryIndexOverride != nil, plain(o.GlobalSecondaryIndexOverride), plain(d.GlobalSecondaryIndexes)},
	} {
		for _, given := range kind.given {
			if !slices.ContainsFunc(kind.known, func(known tables.Index) bool { return sameIndex(given, known) }) {
				return nil, item.Invalidf("Invalid Request: The index override %.255q does not match a secondary index of the source table", *cmp.Or(given.IndexName, new("")))
			}
		}
		for _, known := range kind.known {
			if kind.overridden && !slices.ContainsFunc(kind.given, func(given tables.Index) bool { return *given.IndexName == *known.IndexName }) {
				kept.Indexes = slices.DeleteFunc(kept.Indexes, func(x schema.Index) bool { return x.Name == *known.IndexName })
			}
		}
	}
	return kept, nil
}

func sameIndex(a, b tables.Index) bool {
	for _, x := range []*tables.Index{&a, &b} {
		if p := x.Projection; p != nil {
			x.Projection = &tables.Projection{ProjectionType: p.ProjectionType, NonKeyAttributes: slices.SortedFunc(slices.Values(p.NonKeyAttributes), strings.Compare)}
		}
	}
	return reflect.DeepEqual(a, b)
}

type restored struct{ TableDescription *tables.Description }

func (s service) restore(ctx context.Context, call *api.Call, o *overrides, source *schema.Table, job backup.Job, at time.Time) (_ *restored, err error) {
	if job.Target, err = o.target(source); err != nil {
		return nil, err
	}
	job.Kind, job.Target.Settings.Restored = backup.Restore, &schema.Restored{Table: source.Name, Backup: job.From, At: at}
	if _, err := s.start(ctx, job); err != nil {
		return nil, err
	}
	return &restored{tables.Describe(call.Region, job.Target, tables.Creating)}, nil
}

type fromBackupRequest struct {
	BackupArn *string
	overrides
}

func (s service) restoreFromBackup(ctx context.Context, call *api.Call, request *fromBackupRequest) (*restored, error) {
	var report validate.Report
	if request.constrain(&report); report.Err() != nil {
		return nil, report.Err()
	}
	from, err := s.findBackup(ctx, request.BackupArn)
	if err != nil {
		return nil, err
	}
	reply, err := s.restore(ctx, call, &request.overrides, from.Source, backup.Job{From: from.ID}, from.At)
	return reply, explainBackup(err, *request.BackupArn)
}

type toTimeRequest struct {
	SourceTableName, SourceTableArn *string
	UseLatestRestorableTime         bool
	RestoreDateTime                 *seconds
	overrides
}

func (s service) restoreToTime(ctx context.Context, call *api.Call, request *toTimeRequest) (*restored, error) {
	var report validate.Report
	request.constrain(&report)
	var name string
	if given := cmp.Or(request.SourceTableName, request.SourceTableArn); given != nil {
		name = report.At("sourceTableName").Table(*given)
	}
	switch err := report.Err(); {
	case err != nil:
		return nil, err
	case (request.SourceTableName == nil) == (request.SourceTableArn == nil):
		return nil, item.Invalid("Invalid Request: Exactly one of SourceTableArn and SourceTableName must be specified")
	case request.UseLatestRestorableTime == (request.RestoreDateTime != nil):
		return nil, item.Invalid("Invalid Request: Exactly one of RestoreDateTime and UseLatestRestorableTime must be specified")
	}
	source, at, err := s.pointInTime(ctx, name, request.RestoreDateTime, "InvalidRestoreTime")
	if err != nil {
		return nil, err
	}
	return s.restore(ctx, call, &request.overrides, source, backup.Job{Source: source, At: at}, cmp.Or(at, time.Now()))
}
