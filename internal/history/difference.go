package history

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/go-faster/jx"

	"github.com/millrace-db/millrace/internal/item"
)

// mostPathBytes is how long a path may grow before its map is shown whole. Each difference repeats
// its path, so long names around many members would otherwise multiply.
const mostPathBytes = 128

// Difference is an attribute, or a member of a map within one, that a change set, replaced or removed.
type Difference struct {
	Path     []string
	Old, New json.RawMessage `json:",omitempty"` // in DynamoDB's JSON
}

// Differences compares two items, either of which may be absent, in the order of their names.
func Differences(before, after item.Item) []Difference {
	return appendDifferences(nil, nil, 0, before, after)
}

func appendDifferences(found []Difference, path []string, pathBytes int, before, after item.Item) []Difference {
	type pair struct {
		name     string
		old, new item.Value
	}
	var pairs []pair
	for name, value := range before.All() {
		pairs = append(pairs, pair{name: string(name), old: value})
	}
	for name, value := range after.All() {
		pairs = append(pairs, pair{name: string(name), new: value})
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(a.name, b.name) })
	for i := 0; i < len(pairs); i++ {
		p := pairs[i]
		if i+1 < len(pairs) && pairs[i+1].name == p.name {
			i++
			p.new = pairs[i].new
		}
		switch here, size := append(slices.Clip(path), p.name), pathBytes+len(p.name); {
		case string(p.old) == string(p.new):
		case p.old.Type() == item.Map && p.new.Type() == item.Map && size <= mostPathBytes:
			found = appendDifferences(found, here, size, item.Item(p.old), item.Item(p.new))
		default:
			found = append(found, Difference{here, valueJSON(p.old), valueJSON(p.new)})
		}
	}
	return found
}

func valueJSON(value item.Value) json.RawMessage {
	var w jx.Writer
	if value.Type() != item.Absent {
		value.WriteJSON(&w)
	}
	return w.Buf
}
