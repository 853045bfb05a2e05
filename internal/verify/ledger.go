package verify

import (
	"bytes"
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
)

// ledger is the sums that changes imply, for tables and for all their indexes.
type ledger map[account]Sum

// account is what the items in one cell contribute to one key space.
type account struct {
	cell  int
	space schema.ID
}

func (l ledger) add(sign int64, other ledger) {
	for a, sum := range other {
		l[a] = l[a].plus(sign, sum)
	}
}

// chart assigns changes to accounts. Its cells cut the keys at the start of every partition, so that
// a child inherits whole accounts from its parents.
type chart struct {
	state *catalog.State
	cells []schema.Key
}

func newChart(state *catalog.State) chart {
	cells := []schema.Key{nil}
	for _, p := range state.Partitions {
		cells = append(cells, p.Span.Start)
	}
	slices.SortFunc(cells, compareKeys)
	return chart{state, slices.CompactFunc(cells, slices.Equal)}
}

func compareKeys(a, b schema.Key) int { return bytes.Compare(a, b) }

func (c chart) post(l ledger, changes []byte) {
	for change := range log.Changes(changes) {
		if table := c.state.Tables[change.Space]; table != nil {
			c.postItem(l, -1, table, change.Key, change.Old)
			c.postItem(l, 1, table, change.Key, change.New)
		}
	}
}

func (c chart) postItem(l ledger, sign int64, table *schema.Table, key schema.Key, it item.Item) {
	if !it.Exists() {
		return
	}
	cell, exact := slices.BinarySearchFunc(c.cells, key, compareKeys)
	if !exact {
		cell--
	}
	post := func(space schema.ID, sum Sum) { l[account{cell, space}] = l[account{cell, space}].plus(sign, sum) }
	post(table.ID, sumOf(key, it))
	for i := range table.Indexes {
		x := &table.Indexes[i]
		entry := table.IndexKey(x, key, it)
		if entry == nil {
			continue
		}
		sum := sumOf(entry, table.Project(x, it))
		post(x.ID, sum)
		for _, r := range c.state.RangesOf(x.ID) {
			if r.Span.Contains(entry) {
				post(r.ID, sum)
			}
		}
	}
}

// within returns the accounts of the items in a partition's span.
func (c chart) within(l ledger, span schema.Span) ledger {
	part := ledger{}
	for a, sum := range l {
		if span.Contains(c.cells[a.cell]) {
			part[a] = sum
		}
	}
	return part
}
