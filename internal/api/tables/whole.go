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
	d.WarmThroughput = warmthOf(settings.Capacity)
	for i := range d.GlobalSecondaryIndexes {
		x := &d.GlobalSecondaryIndexes[i]
		x.WarmThroughput = warmthOf(table.Index(*x.IndexName).Settings.Capacity)
	}
	return d
}

func warmthOf(c schema.Capacity) *WarmThroughput {
	if c.Warm == (schema.Units{}) {
		return nil
	}
	return &WarmThroughput{ifLimited(c.Warm.Read), ifLimited(c.Warm.Write)}
}
