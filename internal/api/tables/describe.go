package tables

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// Status is the state of a table or an index. Changes take effect before their replies, so but
// for an index being backfilled and a table in the hands of a job, only the reply to a change
// shows anything other than Active.
type Status string

// The statuses.
const (
	Creating Status = "CREATING"
	Updating Status = "UPDATING"
	Deleting Status = "DELETING"
	Active   Status = "ACTIVE"
)

var phases = map[schema.Phase]Status{schema.Ready: Active, schema.Filling: Creating, schema.Leaving: Deleting}

// Timestamp is a time on the wire: seconds since 1970, to the millisecond.
type Timestamp = json.Number

// At returns t's wire form, which is empty for the zero time.
func At(t time.Time) Timestamp {
	if t.IsZero() {
		return ""
	}
	return Timestamp(strconv.FormatFloat(float64(t.UnixMilli())/1000, 'f', 3, 64))
}

// Description is DynamoDB's TableDescription.
type Description struct {
	TableName                 string
	TableArn                  string
	TableID                   string `json:"TableId"`
	TableStatus               Status
	CreationDateTime          Timestamp
	AttributeDefinitions      Attributes
	KeySchema                 KeySchema
	ItemCount, TableSizeBytes int64
	DeletionProtectionEnabled bool
	CapacityDescription

	LocalSecondaryIndexes  []IndexDescription       `json:",omitempty"`
	GlobalSecondaryIndexes []GlobalIndexDescription `json:",omitempty"`

	StreamSpecification                *StreamSpecification `json:",omitempty"`
	LatestStreamArn, LatestStreamLabel string               `json:",omitempty"`

	BillingModeSummary struct {
		BillingMode                       string
		LastUpdateToPayPerRequestDateTime Timestamp
	} `json:",omitzero"`
	TableClassSummary struct{ TableClass string } `json:",omitzero"`
	RestoreSummary    struct {
		SourceTableArn    string
		SourceBackupArn   string `json:",omitempty"`
		RestoreDateTime   Timestamp
		RestoreInProgress bool
	} `json:",omitzero"`
}

// IndexDescription describes a local index, and the like part of a global one.
type IndexDescription struct {
	Index
	IndexArn                  string
	ItemCount, IndexSizeBytes int64
}

// GlobalIndexDescription describes a global index.
type GlobalIndexDescription struct {
	IndexDescription
	IndexStatus Status
	Backfilling bool `json:",omitempty"`
	CapacityDescription
}

// Describe returns the table's description, with counts of zero.
func Describe(region string, table *schema.Table, status Status) *Description {
	settings := table.Settings
	d := &Description{
		TableName:                 table.Name,
		TableArn:                  ARN(region, table.Name),
		TableID:                   settings.UUID,
		TableStatus:               status,
		CreationDateTime:          At(table.Created),
		AttributeDefinitions:      attributesOf(table),
		KeySchema:                 describeKey(table.Key),
		DeletionProtectionEnabled: settings.Protected,
		CapacityDescription:       describeCapacity(settings.Capacity, settings.OnDemand),
	}
	for i := range table.Indexes {
		d.addIndex(region, table, &table.Indexes[i], status)
	}
	if stream := table.Stream; stream != nil {
		d.LatestStreamArn, d.LatestStreamLabel = StreamARN(region, table.Name, stream.Label), stream.Label
		if stream.Enabled {
			d.StreamSpecification = &StreamSpecification{new(true), new(string(stream.View))}
		}
	}
	if !settings.OnDemandSince.IsZero() {
		d.BillingModeSummary.BillingMode = billingMode(table)
		d.BillingModeSummary.LastUpdateToPayPerRequestDateTime = At(settings.OnDemandSince)
	}
	if from := settings.Restored; from != nil {
		summary := &d.RestoreSummary
		summary.SourceTableArn, summary.RestoreDateTime, summary.RestoreInProgress = ARN(region, from.Table), At(from.At), status == Creating
		if from.Backup != "" {
			summary.SourceBackupArn = summary.SourceTableArn + "/backup/" + from.Backup
		}
	}
	d.TableClassSummary.TableClass = settings.Class
	return d
}

func (d *Description) addIndex(region string, table *schema.Table, x *schema.Index, status Status) {
	common := IndexDescription{Index: indexOf(x), IndexArn: indexARN(region, table.Name, x.Name)}
	if x.Kind == schema.Local {
		d.LocalSecondaryIndexes = append(d.LocalSecondaryIndexes, common)
		return
	}
	if x.Backfilling && status != Deleting {
		status = Creating
	} else if status == Updating {
		status = Active
	}
	d.GlobalSecondaryIndexes = append(d.GlobalSecondaryIndexes, GlobalIndexDescription{
		IndexDescription:    common,
		IndexStatus:         status,
		Backfilling:         x.Backfilling,
		CapacityDescription: describeCapacity(x.Settings.Capacity, table.Settings.OnDemand),
	})
}

// Count fills in the numbers of items and bytes. It asks for all at once, since each answer may take a
// while when a service is down.
func (d *Description) Count(ctx context.Context, db op.Tables, table *schema.Table) error {
	var counting errgroup.Group
	count := func(x *schema.Index, items, bytes *int64) {
		counting.Go(func() error {
			stats, err := db.Stats(ctx, table, x)
			if *items, *bytes = stats.Items, stats.Bytes; x != nil && op.Is(err, op.NotFound) {
				return nil // the index has just been dropped
			}
			return err
		})
	}
	count(nil, &d.ItemCount, &d.TableSizeBytes)
	for i := range d.LocalSecondaryIndexes {
		x := &d.LocalSecondaryIndexes[i]
		count(table.Index(*x.IndexName), &x.ItemCount, &x.IndexSizeBytes)
	}
	for i := range d.GlobalSecondaryIndexes {
		if x := &d.GlobalSecondaryIndexes[i]; x.IndexStatus == Active {
			count(table.Index(*x.IndexName), &x.ItemCount, &x.IndexSizeBytes)
		}
	}
	return counting.Wait()
}
