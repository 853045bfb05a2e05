package expr

import (
	"slices"

	"github.com/millrace-db/millrace/internal/item"
)

// Term constrains one top-level attribute by constants. Op is Between, which has two values,
// BeginsWith, or a comparator other than NotEqual.
type Term struct {
	Attribute string
	Op        Op
	Values    []item.Value
}

// KeyCondition parses a KeyConditionExpression into terms on distinct attributes.
func (b *Bindings) KeyCondition(text string) ([]Term, error) {
	p := b.parser(text)
	p.keyed = true
	root := p.disjunction()
	if err := p.finish("KeyConditionExpression"); err != nil {
		return nil, err
	}
	terms := make([]Term, 0, 2)
	for _, n := range (&Condition{root}).Conjuncts() {
		term, err := n.Term()
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(terms, func(t Term) bool { return t.Attribute == term.Attribute }) {
			return nil, item.Invalid("Invalid KeyConditionExpression: KeyConditionExpressions must only contain one condition per key")
		}
		terms = append(terms, term)
	}
	return terms, nil
}

func (op Op) boundsKey() bool {
	return op.IsComparator() && op != NotEqual || op == Between || op == BeginsWith
}

// boundsListKey reports whether the node bounds an attribute by lists. Lists have an order only as
// sort keys, which Millrace adds to DynamoDB, so it takes the key schema to judge such a term.
func (n *Node) boundsListKey() bool {
	if !slices.ContainsFunc(n.Args, func(arg Node) bool { return arg.Value.Type() == item.List }) {
		return false
	}
	term, err := n.Term()
	return err == nil && term.boundsListKey()
}

func (t Term) boundsListKey() bool {
	return t.Op.boundsKey() && takesValues(t.Op, len(t.Values)) &&
		!slices.ContainsFunc(t.Values, func(v item.Value) bool { return v.Type() != item.List })
}

// Conjuncts returns the predicates that are joined by AND at the top of the condition.
func (c *Condition) Conjuncts() []*Node {
	if c == nil {
		return nil
	}
	return appendConjuncts(make([]*Node, 0, 4), &c.Root)
}

func appendConjuncts(conjuncts []*Node, n *Node) []*Node {
	if n.Op != And {
		return append(conjuncts, n)
	}
	for i := range n.Args {
		conjuncts = appendConjuncts(conjuncts, &n.Args[i])
	}
	return conjuncts
}

// Terms returns those of the conjuncts that are terms. Every item that meets the condition meets them.
func (c *Condition) Terms() (terms []Term) {
	for _, n := range c.Conjuncts() {
		if term, err := n.Term(); err == nil {
			terms = append(terms, term)
		}
	}
	return terms
}

// Term returns a predicate as a term, or the reason that it cannot be part of a key condition.
func (n *Node) Term() (Term, error) {
	const invalid = "Invalid condition in KeyConditionExpression: "
	if !n.Op.boundsKey() {
		return Term{}, item.Invalidf("Invalid operator used in KeyConditionExpression: %v", n.Op)
	}
	if !n.Op.IsComparator() && n.Args[0].Op == Literal {
		return Term{}, item.Invalidf(invalid+"%v operator must have the key attribute as its first operand", n.Op)
	}
	term := Term{Op: n.Op, Values: make([]item.Value, 0, len(n.Args)-1)}
	for i := range n.Args {
		switch arg := &n.Args[i]; {
		case arg.Op == Literal:
			term.Values = append(term.Values, arg.Value)
		case arg.Op != Attribute:
			return Term{}, item.Invalid("KeyConditionExpressions cannot contain nested operations")
		case term.Attribute != "":
			return Term{}, item.Invalid(invalid + "Multiple attribute names used in one condition")
		case len(arg.Path) > 1:
			return Term{}, item.Invalid("KeyConditionExpressions cannot have conditions on nested attributes")
		case i > 0:
			term.Attribute, term.Op = arg.Path[0].Name, n.Op.mirrored()
		default:
			term.Attribute = arg.Path[0].Name
		}
	}
	if term.Attribute == "" {
		return Term{}, item.Invalid(invalid + "No key attribute specified")
	}
	return term, nil
}
