package tables

import (
	"cmp"
	"slices"
	"time"
	"uuid"

	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// Definition is the body of CreateTable, and the TableCreationParameters of an import.
type Definition struct {
	TableName              *string
	AttributeDefinitions   Attributes
	KeySchema              KeySchema
	LocalSecondaryIndexes  []Index       `json:",omitempty"`
	GlobalSecondaryIndexes []GlobalIndex `json:",omitempty"`
	Tags                   []Tag         `json:",omitempty"`
	Options
	Unsupported
}

// Table checks the definition and returns the table to create.
func (d *Definition) Table() (*schema.Table, error) {
	name, err := Name(d.TableName)
	if err != nil {
		return nil, err
	}
	if err := d.constrain(); err != nil {
		return nil, err
	}
	if err := cmp.Or(d.Unsupported.check(), d.Options.check(), d.checkCounts(), d.AttributeDefinitions.checkDistinct()); err != nil {
		return nil, err
	}
	table := &schema.Table{
		Name:     name,
		Created:  time.Now(),
		Settings: schema.TableSettings{UUID: uuid.NewV4().String(), Attributes: d.AttributeDefinitions.names()},
	}
	if table.Key, err = d.KeySchema.resolve(d.AttributeDefinitions, 1); err != nil {
		return nil, err
	}
	for _, step := range []func(*schema.Table) error{d.apply, d.addIndexes, d.checkAllUsed, d.tag} {
		if err := step(table); err != nil {
			return nil, err
		}
	}
	return table, nil
}

func (d *Definition) constrain() error {
	var report validate.Report
	if field := report.At("attributeDefinitions"); field.Required(d.AttributeDefinitions != nil) {
		// Any value will do here: a bad one is then refused by name.
		listKeys := slices.ContainsFunc(d.Tags, func(t Tag) bool { return valueOf(t.Key) == listKeysTag })
		d.AttributeDefinitions.constrain(field, listKeys)
	}
	d.KeySchema.constrain(report.At("keySchema"), 2)
	for i := range d.GlobalSecondaryIndexes {
		d.GlobalSecondaryIndexes[i].constrain(report.At("globalSecondaryIndexes").Member(i))
	}
	for i := range d.LocalSecondaryIndexes {
		d.LocalSecondaryIndexes[i].constrain(report.At("localSecondaryIndexes").Member(i), 2)
	}
	d.Options.constrain(&report)
	constrainTags(report.At("tags"), d.Tags)
	return report.Err()
}

func (d *Definition) checkCounts() error {
	local, global := d.LocalSecondaryIndexes, d.GlobalSecondaryIndexes
	switch {
	case valueOf(d.BillingMode) != payPerRequest && d.ProvisionedThroughput == nil:
		return invalidParameter("ReadCapacityUnits and WriteCapacityUnits must both be specified when BillingMode is PROVISIONED")
	case len(d.KeySchema) > len(d.AttributeDefinitions):
		return item.Invalid("Invalid KeySchema: Some index key attribute have no definition")
	case local != nil && len(local) == 0:
		return invalidParameter("List of LocalSecondaryIndexes is empty")
	case global != nil && len(global) == 0:
		return invalidParameter("List of GlobalSecondaryIndexes is empty")
	case len(local) > maxLocalIndexes:
		return invalidParameter("Number of LocalSecondaryIndexes exceeds per-table limit of %d", maxLocalIndexes)
	case len(global) > maxGlobalIndexes:
		return invalidParameter("GlobalSecondaryIndex count exceeds the per-table limit of %d", maxGlobalIndexes)
	}
	return nil
}

func (d *Definition) addIndexes(table *schema.Table) error {
	for _, x := range d.LocalSecondaryIndexes {
		if err := x.addLocal(table, d.AttributeDefinitions); err != nil {
			return err
		}
	}
	for _, x := range d.GlobalSecondaryIndexes {
		if err := x.addGlobal(table, d.AttributeDefinitions); err != nil {
			return err
		}
	}
	return nil
}

func (d *Definition) checkAllUsed(table *schema.Table) error {
	used := attributesOf(table)
	if len(used) == len(d.AttributeDefinitions) {
		return nil
	}
	if len(table.Indexes) == 0 {
		return invalidParameter("Number of attributes in KeySchema does not exactly match number of attributes defined in AttributeDefinitions")
	}
	return invalidParameter("Some AttributeDefinitions are not used. AttributeDefinitions: %s, keys used: %s",
		list(d.AttributeDefinitions.names()), list(used.names()))
}

func (d *Definition) tag(table *schema.Table) error {
	if err := addTags(table, d.Tags); err != nil {
		return err
	}
	return applyLayoutTags(table)
}
