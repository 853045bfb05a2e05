package items

import (
	"slices"

	"github.com/go-faster/jx"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// wantsMetrics reports whether the reply describes the item collections that were written to. Only
// a table with a local index has them.
func (r *request) wantsMetrics(table target) bool {
	return r.returnMetrics == "SIZE" && slices.ContainsFunc(table.Indexes, func(x schema.Index) bool { return x.Kind == schema.Local })
}

func collectionKey(table target, it item.Item) item.Item {
	return it.Pick([]string{table.Key.Hash[0].Name})
}

// writeCollectionMetrics describes an item's collection. DynamoDB's estimate warns of its 10 GB
// limit on a collection. Millrace has no such limit and keeps no count, so it gives the lowest range.
func writeCollectionMetrics(w *jx.Writer, table target, it item.Item) {
	w.ObjStart()
	itemField(w, "ItemCollectionKey", collectionKey(table, it))
	field(w, "SizeEstimateRangeGB")
	w.RawStr("[0.0,1.0]")
	w.ObjEnd()
}

// collections gathers the distinct item collections that a batch or a transaction writes to.
type collections []tableCollections

type tableCollections struct {
	table target
	keys  []item.Item
}

func (c *collections) add(table target, it item.Item) {
	i := slices.IndexFunc(*c, func(t tableCollections) bool { return t.table.calledAs == table.calledAs })
	if i < 0 {
		i, *c = len(*c), append(*c, tableCollections{table: table})
	}
	t, key := &(*c)[i], collectionKey(table, it)
	if !slices.ContainsFunc(t.keys, func(other item.Item) bool { return string(other) == string(key) }) {
		t.keys = append(t.keys, key)
	}
}

func (c *collections) write(w *jx.Writer) {
	if len(*c) == 0 {
		return
	}
	field(w, "ItemCollectionMetrics")
	w.ObjStart()
	for _, t := range *c {
		field(w, t.table.calledAs)
		w.ArrStart()
		for _, key := range t.keys {
			element(w)
			writeCollectionMetrics(w, t.table, key)
		}
		w.ArrEnd()
	}
	w.ObjEnd()
}
