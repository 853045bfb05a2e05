package partiql

import (
	"cmp"
	"slices"

	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

const errNoKey item.Invalid = "Where clause does not contain a mandatory equality on all key attributes"

// ErrBareExists refuses an Exists statement that does not name one item and test something of it.
const ErrBareExists item.Invalid = "EXISTS() must contain a single item read with additional condition"

// Key returns the key in a SELECT, if its WHERE clause names one item of the table and nothing else.
// Otherwise the key is absent.
func (s *Statement) Key(table *schema.Table) (item.Item, error) {
	if s.Index != "" {
		return nil, CheckIndex(table.Index(s.Index))
	}
	key, rest := s.splitWhere(table)
	if !key.Exists() || len(rest) > 0 {
		return nil, nil
	}
	return key, cmp.Or(s.badColumn, checkKeyTypes(table, key))
}

// Change is a statement that writes, in the terms of an op.Write.
type Change struct {
	Action    op.Action
	Item      item.Item // the item to put, or else the key
	Update    *expr.Update
	Condition *expr.Condition
}

// Change lowers any statement but a SELECT. An INSERT needs its item to be absent and an UPDATE
// needs it to exist, while a DELETE of an absent item succeeds whatever its condition.
func (s *Statement) Change(table *schema.Table) (Change, error) {
	hashKey := expr.Named(table.Key.Hash[0].Name)
	if s.Kind == Insert {
		return Change{op.Put, s.item, nil, &expr.Condition{Root: expr.Call(expr.NotExists, hashKey)}}, nil
	}
	key, rest := s.splitWhere(table)
	change := Change{Action: op.Update, Item: key, Update: s.update}
	switch {
	case s.Kind == Exists && (!key.Exists() || len(rest) == 0):
		return Change{}, ErrBareExists
	case !key.Exists():
		return Change{}, errNoKey
	case s.Kind == Exists:
		change.Action = op.Check
	case s.Kind == Delete:
		change.Action = op.Delete
	}
	if s.Kind != Delete {
		change.Condition = &expr.Condition{Root: expr.Call(expr.And, append(rest, expr.Call(expr.Exists, hashKey))...)}
	} else if len(rest) > 0 {
		change.Condition = &expr.Condition{Root: expr.Call(expr.Or, expr.Call(expr.NotExists, hashKey), expr.Call(expr.And, rest...))}
	}
	return change, checkKeyTypes(table, key)
}

// Returned is what the RETURNING clause asks for of a write's outcome. It may be absent.
func (s *Statement) Returned(outcome op.Outcome) item.Item {
	image := outcome.Old
	if s.Returning.New {
		image = outcome.New
	}
	switch {
	case !s.Returning.Wanted:
		return nil
	case s.Returning.Modified:
		return s.update.Touched(image)
	default:
		return image
	}
}

// splitWhere separates the equalities that name an item from the other conjuncts. The key is absent
// unless they name exactly one.
func (s *Statement) splitWhere(table *schema.Table) (key item.Item, rest []expr.Node) {
	attributes := make([]item.Attribute, 0, 2)
	for a := range table.Key.Attributes {
		attributes = append(attributes, item.Attribute{Name: a.Name})
	}
	for _, n := range s.where.Conjuncts() {
		name, v := equality(n)
		switch i := slices.IndexFunc(attributes, func(a item.Attribute) bool { return a.Name == name }); {
		case i < 0:
			rest = append(rest, *n)
		case attributes[i].Value != nil && !item.Equal(attributes[i].Value, v):
			return nil, nil
		default:
			attributes[i].Value = v
		}
	}
	if slices.ContainsFunc(attributes, func(a item.Attribute) bool { return a.Value == nil }) {
		return nil, nil
	}
	return item.New(attributes...), rest
}

// equality returns the attribute that a predicate fixes, if any, and the value.
func equality(n *expr.Node) (string, item.Value) {
	if n.Op == expr.Equal || n.Op == expr.In {
		if terms := alternatives(n); len(terms) == 1 {
			return terms[0].Attribute, terms[0].Values[0]
		}
	}
	return "", nil
}

// alternatives returns terms of which the predicate is the disjunction, or nil if there are none.
func alternatives(n *expr.Node) []expr.Term {
	if n.Op != expr.In {
		if term, err := n.Term(); err == nil {
			return []expr.Term{term}
		}
		return nil
	}
	terms := make([]expr.Term, len(n.Args)-1)
	for i, candidate := range n.Args[1:] {
		if len(n.Args[0].Path) != 1 || candidate.Op != expr.Literal {
			return nil
		}
		terms[i] = expr.Term{Attribute: n.Args[0].Path[0].Name, Op: expr.Equal, Values: []item.Value{candidate.Value}}
	}
	return terms
}

func checkKeyTypes(table *schema.Table, key item.Item) error {
	for a := range table.Key.Attributes {
		if err := checkKeyType(a, key.Get(a.Name)); err != nil {
			return err
		}
	}
	return nil
}

func checkKeyType(a schema.KeyAttribute, v item.Value) error {
	switch t := v.Type(); {
	case t == a.Type:
		return nil
	case t.IsScalar():
		return schema.Mismatch{Invalid: item.Invalid("Key attribute's data type should match its data type in table's schema: Key " + a.Name)}
	default:
		return item.Invalidf("Key value must be of type S, N, or B. Key name: %s, Key type: %v", a.Name, t)
	}
}
