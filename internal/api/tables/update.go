package tables

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

type updateRequest struct {
	TableName                   *string
	AttributeDefinitions        Attributes
	GlobalSecondaryIndexUpdates []indexUpdate
	Options
	Unsupported
}

// indexUpdate holds one of its three actions.
type indexUpdate struct {
	Create *GlobalIndex
	Update *struct {
		IndexName *string
		Throughput
	}
	Delete *struct{ IndexName *string }
}

func (s service) updateTable(ctx context.Context, call *api.Call, request *updateRequest) (*changed, error) {
	name, err := Name(request.TableName)
	if err != nil {
		return nil, err
	}
	if err := request.check(); err != nil {
		return nil, err
	}
	var before *schema.Table
	table, err := s.alter(ctx, name, func(table *schema.Table) error {
		before = table.Clone()
		return request.change(table)
	})
	if err != nil {
		return nil, err
	}
	status := Updating
	if request.Options == (Options{DeletionProtectionEnabled: request.DeletionProtectionEnabled}) && len(request.GlobalSecondaryIndexUpdates) == 0 {
		status = Active
	}
	description := Describe(call.Region, table, status)
	for _, x := range globalIndexes(before) {
		if table.Index(x.Name) == nil {
			description.addIndex(call.Region, before, x, Deleting)
		}
	}
	_ = description.Count(ctx, s.db, table) // the change is made, so its reply must not be an error
	return &changed{description}, nil
}

// check judges what does not depend on the table. Whether a key may be a list does.
func (r *updateRequest) check() error {
	if err := r.constrain(true); err != nil {
		return err
	}
	return cmp.Or(r.Unsupported.check(), r.Options.check(), r.checkActions())
}

func (r *updateRequest) constrain(listKeys bool) error {
	var report validate.Report
	r.AttributeDefinitions.constrain(report.At("attributeDefinitions"), listKeys)
	for i, u := range r.GlobalSecondaryIndexUpdates {
		field := report.At("globalSecondaryIndexUpdates").Member(i)
		if u.Create != nil {
			u.Create.constrain(field.At("create"))
		}
		if u.Update != nil {
			constrainName(field.At("update").At("indexName"), u.Update.IndexName)
			u.Update.ProvisionedThroughput.constrain(field.At("update").At("provisionedThroughput"))
		}
		if u.Delete != nil {
			constrainName(field.At("delete").At("indexName"), u.Delete.IndexName)
		}
	}
	r.Options.constrain(&report)
	return report.Err()
}

func (r *updateRequest) checkActions() error {
	if r.Options == (Options{}) && len(r.GlobalSecondaryIndexUpdates) == 0 {
		return item.Invalid("At least one of ProvisionedThroughput, BillingMode, UpdateStreamEnabled, GlobalSecondaryIndexUpdates or SSESpecification or ReplicaUpdates or TableClass is required")
	}
	var names []string
	updates := 0
	for i, u := range r.GlobalSecondaryIndexUpdates {
		if u.Create != nil {
			names = append(names, *u.Create.IndexName)
		}
		if u.Delete != nil {
			names = append(names, *u.Delete.IndexName)
		}
		if u.Update != nil {
			names, updates = append(names, *u.Update.IndexName), updates+1
		}
		if len(names) != i+1 {
			return invalidParameter("One of GlobalSecondaryIndexUpdate.Update, GlobalSecondaryIndexUpdate.Create, GlobalSecondaryIndexUpdate.Delete must not be null")
		}
		if u.Update != nil && u.Update.Throughput == (Throughput{}) {
			return invalidParameter("ProvisionedThroughput, OnDemandThroughput or WarmThroughput must be specified for index: %s", names[i])
		}
	}
	if name, repeats := duplicate(names); repeats {
		return invalidParameter("Only one global secondary index update per index is allowed simultaneously. Index: %s", name)
	}
	if len(names)-updates > 1 {
		return op.Errorf(op.LimitExceeded, "Subscriber limit exceeded: Only 1 online index can be created or deleted simultaneously per table")
	}
	return r.AttributeDefinitions.checkDistinct()
}

func (r *updateRequest) change(table *schema.Table) error {
	if err := r.constrain(table.Tags[listKeysTag] != ""); err != nil {
		return err
	}
	// Tools repeat the table's throughput beside the change that they mean, and DynamoDB lets them.
	alone := Options{ProvisionedThroughput: r.ProvisionedThroughput, BillingMode: r.BillingMode}
	if r.Options == alone && len(r.GlobalSecondaryIndexUpdates) == 0 {
		if err := r.checkChanges(table.Settings.Capacity, "table"); err != nil {
			return err
		}
	}
	if valueOf(r.BillingMode) == provisioned && r.ProvisionedThroughput == nil {
		return invalidParameter("ProvisionedThroughput must be specified when BillingMode is PROVISIONED")
	}
	if err := r.apply(table); err != nil {
		return err
	}
	for _, u := range r.GlobalSecondaryIndexUpdates {
		if err := u.apply(table, r.AttributeDefinitions); err != nil {
			return err
		}
	}
	for _, x := range globalIndexes(table) {
		if !table.Settings.OnDemand && x.Settings.Capacity.Provisioned == (schema.Units{}) {
			return errIndexUnprovisioned(x.Name)
		}
	}
	table.Settings.Attributes = slices.Concat(table.Settings.Attributes, r.AttributeDefinitions.names())
	table.Settings.Attributes = attributesOf(table).names() // less those that no key uses
	return nil
}

func (u indexUpdate) apply(table *schema.Table, defined Attributes) error {
	if u.Create != nil {
		return createIndex(table, u.Create, defined)
	}
	name := *cmp.Or(valueOf(u.Update).IndexName, valueOf(u.Delete).IndexName)
	x := table.Index(name)
	if x == nil || x.Kind == schema.Local {
		return op.Errorf(op.NotFound, "Requested resource not found: Index %s for table %s", name, table.Name)
	}
	if u.Delete != nil {
		table.Indexes = slices.DeleteFunc(table.Indexes, func(x schema.Index) bool { return x.Name == name })
		return nil
	}
	if u.Update.Throughput == (Throughput{ProvisionedThroughput: u.Update.ProvisionedThroughput}) {
		if err := u.Update.checkChanges(x.Settings.Capacity, "index "+name); err != nil {
			return err
		}
	}
	return u.Update.applyToIndex(table, x)
}

func createIndex(table *schema.Table, x *GlobalIndex, defined Attributes) error {
	switch name := *x.IndexName; {
	case defined == nil:
		return invalidParameter("AttributeDefinitions is not specified for index: %s", name)
	case table.Index(name) != nil:
		return item.Invalid("Attempting to create an index which already exists")
	case slices.Contains(strings.Fields(table.Tags[scatterTag]), name):
		return item.Invalidf("The tag %s names %s, but a scatter index can be made only with its table", scatterTag, name)
	case len(globalIndexes(table)) >= maxGlobalIndexes:
		return op.Errorf(op.LimitExceeded, "Subscriber limit exceeded: Number of global secondary indexes exceeds per-table limit of %d", maxGlobalIndexes)
	}
	// The request must define each of the index's attributes, but one in use keeps its type.
	defined, stored := slices.Clone(defined), attributesOf(table)
	storedNames := stored.names()
	for i, a := range defined {
		if j := slices.Index(storedNames, *a.AttributeName); j >= 0 {
			defined[i] = stored[j]
		}
	}
	if err := x.addGlobal(table, defined); err != nil {
		return err
	}
	table.Index(*x.IndexName).Backfilling = true
	return nil
}
