package expr

import (
	"iter"

	"github.com/millrace-db/millrace/internal/item"
)

// Projection selects parts of an item.
type Projection struct{ Paths []Path }

// Add selects one more path, which must be disjoint from the others.
func (p *Projection) Add(path Path) (err error) {
	p.Paths, err = insertDisjoint(p.Paths, path)
	return err
}

// Apply returns the selected parts of an item, which may be none of it. A nil projection returns
// the item itself, and an absent item stays absent.
func (p *Projection) Apply(it item.Item) item.Item {
	if p == nil || !it.Exists() {
		return it
	}
	if selected := project(item.Value(it), p.Paths, 0); selected != nil {
		return item.Item(selected)
	}
	return item.New()
}

// Attributes yields the top-level attributes that the projection reads, perhaps repeatedly.
func (p *Projection) Attributes() iter.Seq[string] {
	return func(yield func(string) bool) {
		if p != nil {
			yieldAttributes(p.Paths, yield)
		}
	}
}

func yieldAttributes[T located](entries []T, yield func(string) bool) {
	for _, entry := range entries {
		if !yield(entry.location()[0].Name) {
			return
		}
	}
}

// project returns the parts of v that the paths select from depth on, or nil if there are none.
func project[T located](v item.Value, paths []T, depth int) item.Value {
	if len(paths) == 0 {
		return nil
	}
	switch first := paths[0].location(); {
	case len(first) == depth:
		return v
	case v.Type() == item.Map && !first[depth].isIndex():
		return item.Value(projectMap(item.Item(v), paths, depth))
	case v.Type() == item.List && first[depth].isIndex():
		return projectList(v, paths, depth)
	default:
		return nil
	}
}

func projectMap[T located](m item.Item, paths []T, depth int) (selected item.Item) {
	step, group, rest := cutGroup(paths, depth)
	for name, value := range m.All() {
		for step.Name < string(name) {
			if len(rest) == 0 {
				return selected
			}
			step, group, rest = cutGroup(rest, depth)
		}
		if step.Name != string(name) {
			continue
		}
		if part := project(value, group, depth+1); part != nil {
			if selected == nil {
				selected = emptyMap(min(len(m), 256))
			}
			selected = selected.Append(name, part)
		}
	}
	return selected
}

func projectList[T located](list item.Value, paths []T, depth int) item.Value {
	var selected []item.Value
	index := 0
	for value := range list.Elements() {
		if len(paths) > 0 && paths[0].location()[depth].Index == index {
			var group []T
			_, group, paths = cutGroup(paths, depth)
			if part := project(value, group, depth+1); part != nil {
				selected = append(selected, part)
			}
		}
		index++
	}
	if selected == nil {
		return nil
	}
	return item.NewList(selected)
}

func emptyMap(capacity int) item.Item { return append(make(item.Item, 0, capacity), byte(item.Map)) }
