package itemfile

import (
	"encoding/binary"

	"github.com/millrace-db/millrace/internal/item"
)

// A batch carries items to a Millrace server in their stored form, which saves both sides the JSON:
//
//	batch = version length table { length item }
const (
	batchVersion = 1 // covers the format of items too

	// MaxBatchItems is the most items that a batch may hold.
	MaxBatchItems = 1000
)

// NewBatch returns a batch of items for a table.
func NewBatch(table string, items []item.Item) []byte {
	size := 1 + binary.MaxVarintLen32 + len(table)
	for _, it := range items {
		size += binary.MaxVarintLen32 + len(it)
	}
	batch := item.AppendField(append(make([]byte, 0, size), batchVersion), table)
	for _, it := range items {
		batch = item.AppendField(batch, it)
	}
	return batch
}

// ParseBatch reads a batch from anyone. Each item is a slice of it, and is byte for byte what
// item.ReadItem could have returned. Whether the table takes it is for Check to say.
func ParseBatch(batch []byte) (table string, items []item.Item, err error) {
	if len(batch) == 0 || batch[0] != batchVersion {
		return "", nil, item.Invalidf("The request is not a batch of version %d", batchVersion)
	}
	name, rest := item.CutField(batch[1:])
	if len(name) == 0 {
		return "", nil, item.Invalid("The batch names no table")
	}
	for len(rest) > 0 {
		if len(items) == MaxBatchItems {
			return "", nil, item.Invalidf("A batch may hold %d items", MaxBatchItems)
		}
		var it []byte
		if it, rest = item.CutField(rest); !item.Canonical(it) {
			return "", nil, item.Invalidf("Item %d of the batch is malformed", len(items)+1)
		}
		items = append(items, it)
	}
	return string(name), items, nil
}
