package backups

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/tables"
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/history"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

const (
	day              = 24 * time.Hour
	mostRecoveryDays = 35
)

type recoveryDescription struct {
	PointInTimeRecoveryStatus                            string
	RecoveryPeriodInDays                                 int64            `json:",omitempty"`
	EarliestRestorableDateTime, LatestRestorableDateTime tables.Timestamp `json:",omitempty"`
}

type recoveryDescribed struct {
	ContinuousBackupsDescription struct {
		ContinuousBackupsStatus        string
		PointInTimeRecoveryDescription recoveryDescription
	}
}

// earliest returns the oldest time to which a table with recovery can be restored.
func (s service) earliest(table *schema.Table) time.Time {
	kept := history.Earliest(s.Catalog.Get(), table, schema.Everything())
	return slices.MaxFunc([]time.Time{table.Recovery.Earliest(time.Now()), kept}, time.Time.Compare)
}

func (s service) recoveryOf(table *schema.Table) *recoveryDescribed {
	var reply recoveryDescribed
	d := &reply.ContinuousBackupsDescription
	d.ContinuousBackupsStatus, d.PointInTimeRecoveryDescription.PointInTimeRecoveryStatus = "ENABLED", "DISABLED"
	if table.Recovery != nil {
		// Rounded up, so that the earliest is restorable and the latest holds every write so far.
		at := func(t time.Time) tables.Timestamp { return tables.At(t.Add(time.Millisecond - 1)) }
		d.PointInTimeRecoveryDescription = recoveryDescription{"ENABLED", int64(table.Recovery.Period / day), at(s.earliest(table)), at(time.Now())}
	}
	return &reply
}

type tableRequest struct{ TableName *string }

func (s service) describeRecovery(ctx context.Context, _ *api.Call, request *tableRequest) (*recoveryDescribed, error) {
	name, err := tables.Name(request.TableName)
	if err != nil {
		return nil, err
	}
	table, err := s.table(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.recoveryOf(table), nil
}

type recoveryRequest struct {
	TableName                        *string
	PointInTimeRecoverySpecification *struct {
		PointInTimeRecoveryEnabled *bool
		RecoveryPeriodInDays       *int64
	}
}

func (s service) updateRecovery(ctx context.Context, _ *api.Call, request *recoveryRequest) (*recoveryDescribed, error) {
	name, err := tables.Name(request.TableName)
	if err != nil {
		return nil, err
	}
	var report validate.Report
	var days int64
	wanted := request.PointInTimeRecoverySpecification
	if field := report.At("pointInTimeRecoverySpecification"); field.Required(wanted != nil) {
		field.At("pointInTimeRecoveryEnabled").Required(wanted.PointInTimeRecoveryEnabled != nil)
		days = upTo(field.At("recoveryPeriodInDays"), wanted.RecoveryPeriodInDays, mostRecoveryDays)
	}
	if err := report.Err(); err != nil {
		return nil, err
	}
	if !*wanted.PointInTimeRecoveryEnabled && wanted.RecoveryPeriodInDays != nil {
		return nil, item.Invalid("Invalid Request: Cannot specify RecoveryPeriodInDays when disabling point-in-time recovery")
	}
	table, err := s.Router.Alter(ctx, name, func(table *schema.Table) error {
		since := time.Now()
		if table.Recovery != nil {
			since = table.Recovery.Earliest(since) // a longer period cannot bring back what is gone
		}
		if table.Recovery = nil; *wanted.PointInTimeRecoveryEnabled {
			table.Recovery = &schema.Recovery{Since: since, Period: time.Duration(days) * day}
		}
		return nil
	})
	switch {
	case op.Is(err, op.NotFound):
		return nil, errNoTable(name)
	case op.Is(err, op.InUse):
		return nil, exception("ContinuousBackupsUnavailable", "Backups are being enabled for the table: "+name+". Please retry later")
	case err != nil:
		return nil, err
	}
	return s.recoveryOf(table), nil
}

// pointInTime finds a table with recovery, and checks a time of it. No time gives the zero time, for the present.
func (s service) pointInTime(ctx context.Context, name string, wanted *seconds, refusal string) (table *schema.Table, at time.Time, err error) {
	if table, err = s.table(ctx, name); err != nil {
		return nil, at, err
	}
	if table.Recovery == nil {
		return nil, at, exception("PointInTimeRecoveryUnavailable", "Point in time recovery is not enabled for table '"+name+"'")
	}
	if wanted == nil {
		return table, at, nil
	}
	// Clients round times to the second, and the earliest moves on while they ask.
	const slack = time.Second
	at, earliest, latest := wanted.time(), s.earliest(table), time.Now()
	switch {
	case at.Before(earliest.Add(-slack)) || at.After(latest.Add(slack)):
		err = exception(refusal, fmt.Sprintf("The time must be between %s and %s", history.Format(earliest), history.Format(latest)))
	case at.Before(earliest):
		at = earliest
	case at.After(latest):
		at = time.Time{}
	}
	return table, at, err
}
