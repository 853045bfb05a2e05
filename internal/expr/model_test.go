package expr_test

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
)

// doc is the model of a value: a tree that is changed in place. The children of a list are named
// by their original index, so that edits need not mind the shifting of elements.
type doc struct {
	kind     item.Type
	number   int
	children map[string]*doc
}

var (
	names   = []string{".a", ".b", ".c"}
	indexes = []string{"[0]", "[1]", "[2]", "[3]"}
)

func randomDoc(r *rand.Rand, kind item.Type, depth int) *doc {
	d := &doc{kind: kind, number: r.IntN(3), children: map[string]*doc{}}
	steps := map[item.Type][]string{item.Map: names, item.List: indexes[:r.IntN(4)]}[kind]
	for _, step := range steps {
		if kind == item.List || r.IntN(5) > 0 {
			d.children[step] = randomDoc(r, []item.Type{item.Number, item.Map, item.List}[r.IntN(min(depth, 1)*2+1)], depth-1)
		}
	}
	return d
}

func (d *doc) value() item.Value {
	var attributes []item.Attribute
	var elements []item.Value
	for _, step := range slices.Concat(names, indexes) {
		if child := d.children[step]; child != nil {
			attributes, elements = append(attributes, item.Attribute{Name: step[1:], Value: child.value()}), append(elements, child.value())
		}
	}
	return map[item.Type]item.Value{
		item.Number: item.NewInt(int64(d.number)), item.Map: item.Value(item.New(attributes...)), item.List: item.NewList(elements),
	}[d.kind]
}

type path []string

// randomPath mostly follows the document, and sometimes strays.
func randomPath(r *rand.Rand, d *doc) (p path) {
	for len(p) == 0 || len(p) < 4 && r.IntN(10) < map[bool]int{true: 7, false: 1}[d != nil && d.kind != item.Number] {
		steps := names
		if len(p) > 0 && (d != nil && d.kind == item.List) != (r.IntN(12) == 0) {
			steps = indexes
		}
		p = append(p, steps[r.IntN(len(steps))])
		d = d.at(p[len(p)-1:])
	}
	return p
}

func (p path) String() string { return strings.Join(p, "")[1:] }

func (d *doc) at(p path) *doc {
	for i := 0; i < len(p) && d != nil; i++ {
		d = d.children[p[i]]
	}
	return d
}

func clash(paths []path) bool {
	for i, p := range paths {
		for _, q := range paths[:i] {
			n := 0
			for n < len(p) && n < len(q) && p[n] == q[n] {
				n++
			}
			if n == len(p) || n == len(q) || p[n][0] != q[n][0] {
				return true
			}
		}
	}
	return false
}

// forSeeds gives a check a random document, bindings of :0 to :2, and a source of more randomness.
func forSeeds(t *testing.T, check func(r *rand.Rand, root *doc, b *expr.Bindings, seed string)) {
	t.Helper()
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		var b expr.Bindings
		for n := range 3 {
			b.AddValue(":"+strconv.Itoa(n), item.NewInt(int64(n)))
		}
		check(r, randomDoc(r, item.Map, 3), &b, fmt.Sprintf("seed %d: ", seed))
	}
}

// sent returns a tree as another service receives it.
func sent[T any](t *testing.T, tree *T) *T {
	var wire bytes.Buffer
	var received T
	require.NoError(t, gob.NewEncoder(&wire).Encode(tree))
	require.NoError(t, gob.NewDecoder(&wire).Decode(&received))
	return &received
}

func TestProjectionsMatchTheModel(t *testing.T) {
	forSeeds(t, func(r *rand.Rand, root *doc, b *expr.Bindings, seed string) {
		var paths []path
		var texts []string
		want := &doc{kind: item.Map, children: map[string]*doc{}}
		for range 1 + r.IntN(4) {
			p := randomPath(r, root)
			paths, texts = append(paths, p), append(texts, p.String())
		}
		text := strings.Join(texts, ", ")
		projection, err := b.Projection(text)
		if require.Equal(t, clash(paths), err != nil, seed+text); err != nil {
			return
		}
		for _, p := range slices.DeleteFunc(paths, func(p path) bool { return root.at(p) == nil }) {
			for n := 1; n < len(p); n++ {
				if want.at(p[:n]) == nil {
					want.at(p[:n-1]).children[p[n-1]] = &doc{kind: root.at(p[:n]).kind, children: map[string]*doc{}}
				}
			}
			want.at(p[:len(p)-1]).children[p[len(p)-1]] = root.at(p)
		}
		requireItem(t, item.Item(want.value()), sent(t, projection).Apply(item.Item(root.value())), seed+text)
	})
}

func (d *doc) clone() *doc {
	if d == nil {
		return nil
	}
	c := &doc{d.kind, d.number, map[string]*doc{}}
	for step, child := range d.children {
		c.children[step] = child.clone()
	}
	return c
}

// randomAction returns a verb, the text of an action on p, and the value that it leaves there.
func randomAction(r *rand.Rand, root *doc, p path) (verb, text string, result *doc, valid bool) {
	old, n := root.at(p), r.IntN(3)
	switch source := randomPath(r, root); r.IntN(5) {
	case 0:
		return "REMOVE", p.String(), nil, true
	case 1:
		sum := &doc{kind: item.Number, number: n}
		if old != nil {
			sum.number += old.number
		}
		return "ADD", fmt.Sprintf("%v :%d", p, n), sum, old == nil || old.kind == item.Number
	case 2:
		return "SET", fmt.Sprintf("%v = %v", p, source), root.at(source).clone(), root.at(source) != nil
	case 3:
		if result = root.at(source).clone(); result == nil {
			result = &doc{kind: item.Number, number: n}
		}
		return "SET", fmt.Sprintf("%v = if_not_exists(%v, :%d)", p, source, n), result, true
	default:
		return "SET", fmt.Sprintf("%v = :%d - :1", p, n), &doc{kind: item.Number, number: n - 1}, true
	}
}

func TestUpdatesMatchTheModel(t *testing.T) {
	applied := 0
	forSeeds(t, func(r *rand.Rand, root *doc, b *expr.Bindings, seed string) {
		var paths []path
		want, clauses, valid := root.clone(), map[string][]string{}, true
		for range 1 + r.IntN(3) {
			p := randomPath(r, root)
			verb, text, result, ok := randomAction(r, root, p)
			paths, clauses[verb] = append(paths, p), append(clauses[verb], text)
			parent, last := want.at(p[:len(p)-1]), p[len(p)-1]
			if valid = valid && ok && parent != nil && parent.kind == map[byte]item.Type{'.': item.Map, '[': item.List}[last[0]]; valid {
				parent.children[last] = result
			}
		}
		text := ""
		for _, verb := range []string{"ADD", "SET", "REMOVE"} {
			if clauses[verb] != nil {
				text += verb + " " + strings.Join(clauses[verb], ", ") + " "
			}
		}
		update, err := b.Update(text)
		if require.Equal(t, clash(paths), err != nil, seed+text); err != nil {
			return
		}
		got, err := sent(t, update).Apply(item.Item(root.value()))
		if require.Equal(t, valid, err == nil, seed+text); valid {
			requireItem(t, item.Item(want.value()), got, seed+text)
			applied++
		}
	})
	require.Greater(t, applied, 500)
}

// randomCondition returns a condition with only the parentheses that it needs, and its truth.
// Precedence is 0 under OR, 1 under AND and 2 under NOT.
func randomCondition(r *rand.Rand, root *doc, depth, precedence int) (string, bool) {
	if level := r.IntN(4); depth > 0 && level < 3 {
		text, truth := randomCondition(r, root, depth-1, level)
		switch other, otherTruth := randomCondition(r, root, depth-1, level); level {
		case 0:
			text, truth = text+" OR "+other, truth || otherTruth
		case 1:
			text, truth = text+" AND "+other, truth && otherTruth
		default:
			text, truth = "NOT "+text, !truth
		}
		if level < precedence {
			text = "(" + text + ")"
		}
		return text, truth
	}
	p, n := randomPath(r, root), r.IntN(3)
	d := root.at(p)
	number, document := d != nil && d.kind == item.Number, d != nil && d.kind != item.Number
	i := r.IntN(6)
	format := []string{"%v = :%d", "%v <> :%d", "%v < :%d", "%v BETWEEN :%d AND :2", "size(%v) > :%d", "%v IN (:0, :%d)"}[i]
	return fmt.Sprintf(format, p, n), []bool{
		number && d.number == n, !number || d.number != n, number && d.number < n, number && d.number >= n,
		document && len(d.children) > n, number && (d.number == 0 || d.number == n),
	}[i]
}

func TestConditionsMatchTheModel(t *testing.T) {
	forSeeds(t, func(r *rand.Rand, root *doc, b *expr.Bindings, seed string) {
		text, truth := randomCondition(r, root, 3, 0)
		condition, err := b.Condition(text)
		require.NoError(t, err, seed+text)
		require.Equal(t, truth, sent(t, condition).Holds(item.Item(root.value())), seed+text)
	})
}
