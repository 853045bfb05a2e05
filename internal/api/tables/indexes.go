package tables

import (
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/schema"
)

// DynamoDB's limits on indexes.
const (
	maxLocalIndexes  = 5
	maxGlobalIndexes = 20
	maxIncluded      = 20  // attributes, in one index
	maxAllIncluded   = 100 // over all of a table's indexes
)

// Projection says which attributes an index holds.
type Projection struct {
	ProjectionType   *string
	NonKeyAttributes []string `json:",omitempty"`
}

// Index is what the definitions of local and global indexes have in common.
type Index struct {
	IndexName  *string
	KeySchema  KeySchema
	Projection *Projection
}

// GlobalIndex is a global index's definition.
type GlobalIndex struct {
	Index
	Throughput
}

func (x *Index) constrain(field validate.Field, keyElements int) {
	constrainName(field.At("indexName"), x.IndexName)
	x.KeySchema.constrain(field.At("keySchema"), keyElements)
	projection := field.At("projection")
	if !projection.Required(x.Projection != nil) {
		return
	}
	constrainEnum(projection.At("projectionType"), x.Projection.ProjectionType, "ALL", "INCLUDE", "KEYS_ONLY")
	if names := x.Projection.NonKeyAttributes; names != nil {
		included := projection.At("nonKeyAttributes")
		included.Count(len(names), 1, maxIncluded, func() string { return list(names) })
		for i, name := range names {
			included.Member(i).Length(name, 1, maxAttributeName)
		}
	}
}

func (x *GlobalIndex) constrain(field validate.Field) {
	x.Index.constrain(field, 2*schema.MaxKeyAttributes)
	x.ProvisionedThroughput.constrain(field.At("provisionedThroughput"))
}

// addLocal adds the index to a table under construction.
func (x *Index) addLocal(table *schema.Table, defined Attributes) error {
	if len(table.Key.Range) == 0 {
		return invalidParameter("Table KeySchema does not have a range key, which is required when specifying a LocalSecondaryIndex")
	}
	key, err := x.KeySchema.resolve(defined, 1)
	switch {
	case err != nil:
		return err
	case len(key.Range) == 0:
		return invalidParameter("Index KeySchema does not have a range key for index: %s", *x.IndexName)
	case key.Hash[0] != table.Key.Hash[0]:
		return invalidParameter("Index KeySchema does not have the same leading hash key as table KeySchema for index: %s. index hash key: %s, table hash key: %s",
			*x.IndexName, key.Hash[0].Name, table.Key.Hash[0].Name)
	}
	return x.add(table, schema.Index{Kind: schema.Local, Key: key})
}

func (x *GlobalIndex) addGlobal(table *schema.Table, defined Attributes) error {
	key, err := x.KeySchema.resolve(defined, schema.MaxKeyAttributes)
	if err != nil {
		return err
	}
	if err := x.add(table, schema.Index{Kind: schema.Global, Key: key}); err != nil {
		return err
	}
	if !table.Settings.OnDemand && x.ProvisionedThroughput == nil {
		return errIndexUnprovisioned(*x.IndexName)
	}
	return x.applyToIndex(table, table.Index(*x.IndexName))
}

func errIndexUnprovisioned(name string) error {
	return invalidParameter("ProvisionedThroughput must be specified for index: %s", name)
}

func (t Throughput) applyToIndex(table *schema.Table, x *schema.Index) error {
	if table.Settings.OnDemand && t.ProvisionedThroughput != nil {
		return invalidParameter("ProvisionedThroughput should not be specified for index: %s when BillingMode is PAY_PER_REQUEST", x.Name)
	}
	return t.apply(table, &x.Settings.Capacity, "index "+x.Name)
}

// add completes index with x's name and projection, and appends it to the table.
func (x *Index) add(table *schema.Table, index schema.Index) error {
	index.Name, index.Included = *x.IndexName, x.Projection.NonKeyAttributes
	index.Projection = schema.Projection(valueOf(x.Projection.ProjectionType))
	included := len(index.Included)
	for _, other := range table.Indexes {
		included += len(other.Included)
	}
	repeated, repeats := duplicate(index.Included)
	switch {
	case index.Projection == "":
		return invalidParameter("Unknown ProjectionType: null")
	case index.Projection == schema.ProjectIncluded && index.Included == nil:
		return invalidParameter("ProjectionType is INCLUDE, but NonKeyAttributes is not specified")
	case index.Projection != schema.ProjectIncluded && index.Included != nil:
		return invalidParameter("ProjectionType is %s, but NonKeyAttributes is specified", index.Projection)
	case repeats:
		return invalidParameter("Duplicate element in NonKeyAttributes: %s", repeated)
	case table.Index(index.Name) != nil:
		return invalidParameter("Duplicate index name: %s", index.Name)
	case included > maxAllIncluded:
		return invalidParameter("Number of projected attributes in all indexes exceeds limit of %d, number of projected attributes: %d", maxAllIncluded, included)
	}
	table.Indexes = append(table.Indexes, index)
	return nil
}

// globalIndexes returns the indexes that users know as global, scatter indexes among them.
func globalIndexes(table *schema.Table) (indexes []*schema.Index) {
	for i := range table.Indexes {
		if table.Indexes[i].Kind != schema.Local {
			indexes = append(indexes, &table.Indexes[i])
		}
	}
	return indexes
}
