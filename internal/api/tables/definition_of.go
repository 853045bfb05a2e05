package tables

import (
	"maps"
	"slices"

	"github.com/millrace-db/millrace/internal/schema"
)

// DefinitionOf returns a definition from which a table of the same shape and capacity can be made.
// It leaves out what a restored table does not inherit: the stream, the protection from deletion,
// and all tags but those that fix the table's layout.
func DefinitionOf(table *schema.Table) *Definition {
	d := &Definition{
		TableName:            new(table.Name),
		AttributeDefinitions: attributesOf(table),
		KeySchema:            describeKey(table.Key),
		Tags:                 layoutTagsOf(table),
	}
	d.Throughput, d.BillingMode = throughputOf(table.Settings.Capacity), new(billingMode(table))
	for i := range table.Indexes {
		if x := &table.Indexes[i]; x.Kind == schema.Local {
			d.LocalSecondaryIndexes = append(d.LocalSecondaryIndexes, indexOf(x))
		} else {
			d.GlobalSecondaryIndexes = append(d.GlobalSecondaryIndexes, GlobalIndex{indexOf(x), throughputOf(x.Settings.Capacity)})
		}
	}
	return d
}

func indexOf(x *schema.Index) Index {
	return Index{new(x.Name), describeKey(x.Key), &Projection{new(string(x.Projection)), x.Included}}
}

func throughputOf(c schema.Capacity) (t Throughput) {
	if c.Provisioned != (schema.Units{}) {
		t.ProvisionedThroughput = &ProvisionedThroughput{&c.Provisioned.Read, &c.Provisioned.Write}
	}
	if limit := (OnDemandThroughput{ifLimited(c.Maximum.Read), ifLimited(c.Maximum.Write)}); limit != (OnDemandThroughput{}) {
		t.OnDemandThroughput = &limit
	}
	return t
}

func ifLimited(units int64) *int64 {
	if units > 0 {
		return &units
	}
	return nil
}

func billingMode(table *schema.Table) string {
	if table.Settings.OnDemand {
		return payPerRequest
	}
	return provisioned
}

// WholeDefinitionOf is DefinitionOf with everything else that CreateTable can set.
func WholeDefinitionOf(table *schema.Table) *Definition {
	d, settings := DefinitionOf(table), table.Settings
	for _, key := range slices.Sorted(maps.Keys(table.Tags)) {
		if !slices.Contains(layoutTags, key) {
			d.Tags = append(d.Tags, Tag{&key, new(table.Tags[key])})
		}
	}
	if stream := table.Stream; stream != nil && stream.Enabled {
		d.StreamSpecification = &StreamSpecification{new(true), new(string(stream.View))}
	}
	if settings.Class != "" {
		d.TableClass = &settings.Class
	}
	d.DeletionProtectionEnabled = &settings.Protected
	d.WarmThroughput = warmthOf(settings.Capacity, settings.OnDemand)
	for i := range d.GlobalSecondaryIndexes {
		x := &d.GlobalSecondaryIndexes[i]
		x.WarmThroughput = warmthOf(table.Index(*x.IndexName).Settings.Capacity, settings.OnDemand)
	}
	return d
}

func warmthOf(c schema.Capacity, onDemand bool) *WarmThroughput {
	if c.Warm == (schema.Units{}) {
		return nil
	}
	warm := warmth(c, onDemand) // the table may have outgrown what was asked for
	return &WarmThroughput{ifLimited(warm.Read), ifLimited(warm.Write)}
}
