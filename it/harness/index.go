package harness

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// Index is a way to read a table: a global index, a local index, or the table's own key.
type Index struct {
	Name       *string // Nil for the table itself.
	Global     bool
	Hash, Sort []string
	// Key names the attributes that tell entries apart: Hash, Sort and the table's key.
	Key []string

	projection *types.Projection
}

// Indexes returns the table's own key and then its indexes, as the server describes them.
func (tb *Table) Indexes() []Index {
	tb.client.t.Helper()
	table := tb.Describe()
	describe := func(name *string, global bool, key []types.KeySchemaElement, projection *types.Projection) Index {
		index := Index{Name: name, Global: global, projection: projection}
		for _, part := range key {
			if part.KeyType == types.KeyTypeHash {
				index.Hash = append(index.Hash, *part.AttributeName)
			} else {
				index.Sort = append(index.Sort, *part.AttributeName)
			}
		}
		for _, part := range slices.Concat(key, table.KeySchema) {
			index.Key = append(index.Key, *part.AttributeName)
		}
		index.Key = slices.Compact(sorted(index.Key))
		return index
	}
	indexes := []Index{describe(nil, false, table.KeySchema, project(nil))}
	for _, local := range table.LocalSecondaryIndexes {
		indexes = append(indexes, describe(local.IndexName, false, local.KeySchema, local.Projection))
	}
	for _, global := range table.GlobalSecondaryIndexes {
		indexes = append(indexes, describe(global.IndexName, true, global.KeySchema, global.Projection))
	}
	return indexes
}

// Entries returns what the index must hold when the table holds the given items.
func (ix Index) Entries(items []Item) []Item {
	var entries []Item
	for _, item := range items {
		if len(Pick(item, ix.Key)) < len(ix.Key) {
			continue
		}
		if ix.projection.ProjectionType != types.ProjectionTypeAll {
			item = Pick(item, slices.Concat(ix.Key, ix.projection.NonKeyAttributes))
		}
		entries = append(entries, item)
	}
	return entries
}

// Pick returns those of the named attributes that the item has.
func Pick(item Item, names []string) Item {
	picked := Item{}
	for _, name := range names {
		if value, ok := item[name]; ok {
			picked[name] = value
		}
	}
	return picked
}

// RequireIndexesMatch requires every index to hold exactly what the table implies.
// No one may be writing, and index reads must be strong.
func (tb *Table) RequireIndexesMatch() {
	t := tb.client.t
	t.Helper()
	items := tb.Items()
	for _, index := range tb.Indexes()[1:] {
		RequireItemsInAnyOrder(t, index.Entries(items), tb.IndexItems(*index.Name), "index %s", *index.Name)
	}
}
