package expr

import (
	"encoding/base64"
	"slices"

	"github.com/millrace-db/millrace/internal/item"
)

// DynamoDB's limits on one expression.
const (
	MaxLength     = 4096 // bytes
	MaxOperators  = 300  // operators and functions
	MaxInOperands = 100
)

// ErrTooManyOperators refuses an expression beyond MaxOperators, where DynamoDB stops counting.
const ErrTooManyOperators item.Invalid = "The expression contains too many operators; operator count: 301"

// Check refuses operands that could suit the node's op in no item. It does not descend into them.
func (n *Node) Check() error {
	if arity := n.Op.arity(); arity > 0 && len(n.Args) != arity {
		return item.Invalidf("Incorrect number of operands for operator or function; operator or function: %v, number of operands: %d",
			n.Op, len(n.Args))
	}
	if err := n.checkDistinct(); err != nil {
		return err
	}
	switch n.Op {
	case Exists, NotExists, IfNotExists:
		if n.Args[0].Op != Attribute {
			return item.Invalidf("Operator or function requires a document path; operator or function: %v", n.Op)
		}
	case In:
		if len(n.Args)-1 > MaxInOperands {
			return item.Invalidf("The IN operator is provided with too many operands; number of operands: %d", len(n.Args)-1)
		}
	case HasType:
		return n.checkTypeName()
	}
	for i := range n.Args {
		if t := n.Args[i].knownType(); t != item.Absent && !n.Op.accepts(t) {
			return n.wrongType(t.String())
		}
	}
	if n.Op == Between {
		return checkBounds(n.Args[1].Value, n.Args[2].Value)
	}
	return nil
}

func (op Op) accepts(t item.Type) bool {
	switch op {
	case Less, LessOrEqual, Greater, GreaterOrEqual, Between:
		return t.IsScalar()
	case BeginsWith:
		return isText(t)
	case Size:
		return t != item.Number && t != item.Bool && t != item.Null
	case Plus, Minus:
		return t == item.Number
	case ListAppend:
		return t == item.List
	default:
		return true
	}
}

// knownType is the type of the node's value, or Absent if that depends on the item.
func (n *Node) knownType() item.Type {
	if n.Op == Size {
		return item.Number
	}
	return n.Value.Type()
}

func (n *Node) wrongType(name string) error {
	return item.Invalidf("Incorrect operand type for operator or function; operator or function: %v, operand type: %s", n.Op, name)
}

func (n *Node) checkDistinct() error {
	if n.Op.IsPredicate() && len(n.Args) > 1 && n.Args[0].Op == Attribute && slices.ContainsFunc(n.Args[1:], n.Args[0].Equal) {
		return item.Invalidf("The first operand must be distinct from the remaining operands for this operator or function; operator: %v, first operand: %v",
			n.Op, n.Args[0].Path)
	}
	return nil
}

func (n *Node) checkTypeName() error {
	switch name := &n.Args[1]; {
	case name.knownType() == item.Absent:
		return n.wrongType("{NS,SS,L,BS,N,M,B,BOOL,NULL,S}")
	case name.knownType() != item.String:
		return n.wrongType(name.knownType().String())
	case item.ParseType(string(name.Value.Bytes())) == item.Absent:
		return item.Invalidf("Invalid attribute type name found; type: %s, valid types: {B,NULL,SS,BOOL,L,BS,N,NS,S,M}", Spell(name.Value))
	default:
		return nil
	}
}

func checkBounds(low, high item.Value) error {
	var requirement string
	switch {
	case low == nil || high == nil:
		return nil
	case low.Type() != high.Type():
		requirement = "same data type for lower and upper bounds"
	case item.Compare(low, high) > 0:
		requirement = "upper bound to be greater than or equal to lower bound"
	default:
		return nil
	}
	return item.Invalidf("The BETWEEN operator requires %s; lower bound operand: AttributeValue: {%v:%s}, upper bound operand: AttributeValue: {%v:%s}",
		requirement, low.Type(), Spell(low), high.Type(), Spell(high))
}

// Spell returns a scalar as a message quotes it.
func Spell(v item.Value) []byte {
	switch v.Type() {
	case item.Number:
		return v.AppendDecimal(nil)
	case item.Binary:
		return base64.StdEncoding.AppendEncode(nil, v.Bytes())
	default:
		return v.Bytes()
	}
}

var longTypeNames = map[item.Type]string{
	item.String: "STRING", item.Number: "NUMBER", item.Binary: "BINARY",
	item.Bool: "BOOLEAN", item.Null: "NULL", item.List: "LIST", item.Map: "MAP",
}

// Check refuses an operand that ADD or DELETE cannot take.
func (a *Action) Check() error {
	t := a.Operand.Value.Type()
	if a.Verb == Set || a.Verb == Remove || t.IsSet() || a.Verb == Add && t == item.Number {
		return nil
	}
	return item.Invalidf("Incorrect operand type for operator or function; operator: %v, operand type: %s, typeSet: ALLOWED_FOR_%[1]v_OPERAND",
		a.Verb, longTypeNames[t])
}
