// Package expr parses and evaluates DynamoDB's expressions: conditions, updates and projections.
// The legacy parameters and PartiQL lower to the same trees.
//
// Invariants:
//  1. A tree is bound: it holds names and values, never placeholders.
//  2. A tree is plain, immutable data in which nil and empty mean the same, so it can be shared
//     between goroutines and sent between services with encoding/gob.
//  3. The paths of an Update or a Projection are sorted and disjoint. Items are sorted too, so
//     applying one is a single merge over the encoded item.
//  4. Every error is an item.Invalid in DynamoDB's words.
package expr

import (
	"slices"

	"github.com/millrace-db/millrace/internal/item"
)

// Op is an operator or a function, or one of the two kinds of leaf.
type Op byte

// The ops. Those from Equal on are true or false of an item; the others have a value.
const (
	Literal Op = iota + 1
	Attribute
	Size
	Plus
	Minus
	IfNotExists
	ListAppend

	Equal
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
	Between
	In
	And
	Or
	Not

	Exists
	NotExists
	HasType
	BeginsWith
	Contains
)

// ops gives each op's spelling and, for a function, its number of operands.
var ops = [...]struct {
	name  string
	arity int
}{
	Size: {"size", 1}, IfNotExists: {"if_not_exists", 2}, ListAppend: {"list_append", 2},
	Plus: {name: "+"}, Minus: {name: "-"},
	Equal: {name: "="}, NotEqual: {name: "<>"},
	Less: {name: "<"}, LessOrEqual: {name: "<="}, Greater: {name: ">"}, GreaterOrEqual: {name: ">="},
	Between: {name: "BETWEEN"}, In: {name: "IN"}, And: {name: "AND"}, Or: {name: "OR"}, Not: {name: "NOT"},
	Exists: {"attribute_exists", 1}, NotExists: {"attribute_not_exists", 1}, HasType: {"attribute_type", 2},
	BeginsWith: {"begins_with", 2}, Contains: {"contains", 2},
}

// Function returns the function with the given name, or zero.
func Function(name string) Op {
	for op := range ops {
		if ops[op].arity > 0 && ops[op].name == name {
			return Op(op)
		}
	}
	return 0
}

// String returns the op as it is written in an expression.
func (op Op) String() string { return ops[op].name }

// arity is the number of operands that a function takes, and zero for any other op.
func (op Op) arity() int { return ops[op].arity }

// IsPredicate reports whether the op is true or false, as opposed to having a value.
func (op Op) IsPredicate() bool { return op >= Equal }

// IsComparator reports whether the op is one of = <> < <= > >=.
func (op Op) IsComparator() bool { return op >= Equal && op <= GreaterOrEqual }

// mirrored returns the comparator that means the same with its operands swapped.
func (op Op) mirrored() Op {
	switch op {
	case Less, LessOrEqual:
		return op + Greater - Less
	case Greater, GreaterOrEqual:
		return op - Greater + Less
	default:
		return op
	}
}

// Node is an expression tree. And and Or take any number of operands.
type Node struct {
	Op    Op
	Path  Path       // of an Attribute
	Value item.Value // of a Literal
	Args  []Node
}

// Named returns the node for a top-level attribute.
func Named(name string) Node { return Node{Op: Attribute, Path: Path{{Name: name}}} }

// Constant returns the node for a value.
func Constant(v item.Value) Node { return Node{Op: Literal, Value: v} }

// Call returns the node that applies op to args.
func Call(op Op, args ...Node) Node { return Node{Op: op, Args: args} }

// Equal reports whether two trees are the same.
func (n Node) Equal(other Node) bool {
	return n.Op == other.Op && slices.Equal(n.Path, other.Path) && item.Equal(n.Value, other.Value) &&
		slices.EqualFunc(n.Args, other.Args, Node.Equal)
}

// attributes yields the top-level name of each path in the tree, until yield returns false.
func (n *Node) attributes(yield func(string) bool) bool {
	if n.Op == Attribute {
		return yield(n.Path[0].Name)
	}
	for i := range n.Args {
		if !n.Args[i].attributes(yield) {
			return false
		}
	}
	return true
}
