package expr

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-db/millrace/internal/item"
)

// Path leads from an item to a value in it. Its first step is a name.
type Path []Step

// Step selects an entry of a map or, if Name is empty, an element of a list.
type Step struct {
	Name  string
	Index int
}

func (s Step) isIndex() bool { return s.Name == "" }

func compareSteps(a, b Step) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.Index, b.Index))
}

func comparePaths(a, b Path) int { return slices.CompareFunc(a, b, compareSteps) }

// Get returns the value at the path, which may be absent.
func (p Path) Get(it item.Item) item.Value {
	v := item.Value(it)
	for _, step := range p {
		switch {
		case v.Type() == item.Map && !step.isIndex():
			v = item.Item(v).Get(step.Name)
		case v.Type() == item.List && step.isIndex():
			v = element(v, step.Index)
		default:
			return nil
		}
	}
	return v
}

func element(list item.Value, index int) item.Value {
	for v := range list.Elements() {
		if index == 0 {
			return v
		}
		index--
	}
	return nil
}

// String spells the path as DynamoDB's messages do: [a, [0], b].
func (p Path) String() string {
	steps := make([]string, len(p))
	for i, step := range p {
		if steps[i] = step.Name; step.isIndex() {
			steps[i] = "[" + strconv.Itoa(step.Index) + "]"
		}
	}
	return "[" + strings.Join(steps, ", ") + "]"
}

// Check refuses a path that is deeper than any item.
func (p Path) Check() error {
	if len(p) > item.MaxDepth {
		return item.Invalidf("The document path has too many nesting levels; nesting levels: %d", len(p))
	}
	return nil
}

// checkDisjoint refuses two paths if one lies within the other, or if they take one value for both
// a map and a list.
func checkDisjoint(one, two Path) error {
	relation := "overlap"
	for i := range min(len(one), len(two)) {
		if one[i].isIndex() != two[i].isIndex() {
			relation = "conflict"
			break
		}
		if one[i] != two[i] {
			return nil
		}
	}
	return item.Invalidf("Two document paths %s with each other; must remove or rewrite one of these paths; path one: %v, path two: %v",
		relation, one, two)
}

// located is what updates and projections keep in path order.
type located interface{ location() Path }

func (p Path) location() Path { return p }

// insertDisjoint adds x to a sorted list. Only its neighbours there can overlap or conflict with it.
func insertDisjoint[T located](sorted []T, x T) ([]T, error) {
	at, _ := slices.BinarySearchFunc(sorted, x.location(), func(e T, p Path) int { return comparePaths(e.location(), p) })
	for _, neighbour := range sorted[max(at-1, 0):min(at+1, len(sorted))] {
		if err := checkDisjoint(neighbour.location(), x.location()); err != nil {
			return sorted, err
		}
	}
	return slices.Insert(sorted, at, x), nil
}

// cutGroup splits a sorted list after the entries that take the same step as the first at depth.
func cutGroup[T located](sorted []T, depth int) (step Step, group, rest []T) {
	step = sorted[0].location()[depth]
	n := 1
	for n < len(sorted) && sorted[n].location()[depth] == step {
		n++
	}
	return step, sorted[:n], sorted[n:]
}
