package tables

import (
	"maps"
	"slices"

	"github.com/millrace-db/millrace/internal/schema"
)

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
