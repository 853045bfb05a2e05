package tables

import (
	"maps"
	"slices"
	"strings"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// The tags through which users reach what Millrace adds to DynamoDB.
const (
	ownTagPrefix    = "millrace:"
	indexReadsTag   = ownTagPrefix + "index-reads"
	partitioningTag = ownTagPrefix + "partitioning"
	scatterTag      = ownTagPrefix + "scatter-indexes"
	listKeysTag     = ownTagPrefix + "list-keys"
)

// ownTags lists each one's values. Those of scatterTag depend on the table.
var ownTags = map[string][]string{
	indexReadsTag:   {"strong", "eventual"},
	partitioningTag: {"hash", "range"},
	scatterTag:      nil,
	listKeysTag:     {"true"},
}

// layoutTags decide where rows lie, so they are fixed when the table is made.
var layoutTags = []string{partitioningTag, scatterTag, listKeysTag}

// checkOwnTag makes sure that a slip in one of Millrace's tags is not taken for a mere label.
func checkOwnTag(key, value string) error {
	values, known := ownTags[key]
	switch {
	case !known && strings.HasPrefix(strings.ToLower(key), ownTagPrefix):
		return item.Invalidf("Unknown tag %s: those that begin with %s are %s", key, ownTagPrefix, list(slices.Sorted(maps.Keys(ownTags))))
	case values != nil && !slices.Contains(values, value):
		return item.Invalidf("The tag %s must be %s, not '%s'", key, strings.Join(values, " or "), value)
	case key == scatterTag && strings.TrimSpace(value) == "":
		return item.Invalidf("The tag %s must name global secondary indexes, separated by spaces", key)
	}
	return nil
}

func applyLayoutTags(table *schema.Table) error {
	table.Ranged = table.Tags[partitioningTag] == "range"
	for name := range strings.FieldsSeq(table.Tags[scatterTag]) {
		x := table.Index(name)
		if x == nil || x.Kind == schema.Local {
			return item.Invalidf("The tag %s names %s, which is not a global secondary index of the table", scatterTag, name)
		}
		x.Kind = schema.Scatter
	}
	return nil
}

func checkLayoutKept(before, after map[string]string) error {
	for _, key := range layoutTags {
		if before[key] != after[key] {
			return item.Invalidf("The tag %s is fixed when a table is created, and cannot be added, changed or removed later", key)
		}
	}
	return nil
}

// layoutTagsOf returns the tags that would give a new table this one's layout.
func layoutTagsOf(table *schema.Table) (tags []Tag) {
	for _, key := range layoutTags {
		value := table.Tags[key]
		if key == scatterTag { // some may have been deleted
			value = strings.Join(slices.DeleteFunc(strings.Fields(value), func(name string) bool { return table.Index(name) == nil }), " ")
		}
		if value != "" {
			tags = append(tags, Tag{&key, &value})
		}
	}
	return tags
}
