package partiql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
)

// maxNesting bounds the parser's recursion. It is more than any expression within
// expr.MaxOperators needs.
const maxNesting = 2*expr.MaxOperators + item.MaxDepth

// placeholder stands for an expression that has been refused.
func placeholder() expr.Node { return expr.Constant(item.NewNull()) }

// expression = conjunction { OR conjunction }
func (p *parser) expression() expr.Node {
	n := p.conjunction()
	for p.infix("OR") {
		n = p.apply(expr.Or, n, p.conjunction())
	}
	return n
}

func (p *parser) expressions(closer string) (nodes []expr.Node) {
	p.list(closer, func() { nodes = append(nodes, p.expression()) })
	return nodes
}

// conjunction = negation { AND negation }
func (p *parser) conjunction() expr.Node {
	n := p.negation()
	for p.infix("AND") {
		n = p.apply(expr.And, n, p.negation())
	}
	return n
}

// infix accepts an operator that must have something to its right.
func (p *parser) infix(operator string) bool {
	found := p.accept(operator)
	if found && p.atEnd() {
		p.malformed("Missing right-hand side expression of infix operator")
	}
	return found
}

// negation = NOT negation | comparison
func (p *parser) negation() (n expr.Node) {
	if p.depth++; p.depth > maxNesting {
		p.stop(expr.ErrTooManyOperators)
	}
	if p.accept("NOT") {
		n = p.apply(expr.Not, p.negation())
	} else {
		n = p.comparison()
	}
	p.depth--
	return n
}

// comparison = sum [ comparator sum | IS [ NOT ] type | [ NOT ] ( BETWEEN sum AND sum | IN list ) ]
func (p *parser) comparison() expr.Node {
	subject := p.sum()
	for op := expr.Equal; op.IsComparator(); op++ {
		if p.infix(op.String()) || op == expr.NotEqual && p.infix("!=") {
			return p.compare(op, subject, p.sum())
		}
	}
	var n expr.Node
	testsType := p.infix("IS")
	negated := p.accept("NOT")
	switch {
	case testsType:
		n = p.typeTest(subject)
	case p.infix("BETWEEN"):
		low := p.sum()
		p.expect("AND")
		n = p.apply(expr.Between, subject, low, p.sum())
	case p.infix("IN"):
		n = p.apply(expr.In, append([]expr.Node{subject}, p.candidates()...)...)
	case p.infix("LIKE"):
		p.sum()
		p.unsupported("LIKE")
		return placeholder()
	case negated:
		p.malformed("Unexpected token after expression")
	default:
		return subject
	}
	if negated {
		return p.apply(expr.Not, n)
	}
	return n
}

// compare also lets a predicate be compared with true or false.
func (p *parser) compare(op expr.Op, left, right expr.Node) expr.Node {
	predicate, truth := left, right.Value
	if right.Op.IsPredicate() {
		predicate, truth = right, left.Value
	}
	if op != expr.Equal && op != expr.NotEqual || !predicate.Op.IsPredicate() || truth.Type() != item.Bool {
		return p.apply(op, left, right)
	}
	if truth.Bool() == (op == expr.Equal) {
		return predicate
	}
	return p.apply(expr.Not, predicate)
}

// candidates reads the right side of IN: a list in brackets or parentheses, or a list or set value.
func (p *parser) candidates() (nodes []expr.Node) {
	switch {
	case p.accept("["):
		nodes = p.expressions("]")
	case p.accept("("):
		nodes = p.expressions(")")
	default:
		if v := p.sum().Value; v.Type() == item.List || v.Type().IsSet() {
			for element := range v.Elements() {
				if nodes = append(nodes, expr.Constant(element)); len(nodes) > expr.MaxInOperands {
					break
				}
			}
		}
	}
	if len(nodes) == 0 {
		p.failf("IN operator must have a non-empty list as its right operand")
	}
	return nodes
}

// testableTypes maps the type names of IS. Those that DynamoDB parses and then refuses are Absent.
var testableTypes = func() map[string]item.Type {
	types := map[string]item.Type{
		"NULL": item.Null, "BOOL": item.Bool, "BOOLEAN": item.Bool, "BLOB": item.Binary, "STRING": item.String,
		"NUMERIC": item.Number, "STRUCT": item.Map, "TUPLE": item.Map, "LIST": item.List,
	}
	for name := range strings.FieldsSeq(`BAG CHAR CHARACTER CLOB DATE DEC DECIMAL DOUBLE FLOAT INT INT2 INT4 INT8 INTEGER
		REAL SEXP SMALLINT SYMBOL TIME TIMESTAMP VARCHAR`) {
		types[name] = item.Absent
	}
	return types
}()

func (p *parser) typeTest(subject expr.Node) expr.Node {
	if p.accept("MISSING") {
		return p.apply(expr.NotExists, subject)
	}
	name := strings.ToUpper(p.token.text)
	t, known := testableTypes[name]
	if !known || !p.accept(name) {
		p.malformed("Expected type name")
	}
	if t == item.Absent {
		_ = p.accept("PRECISION") || p.accept("VARYING")
		p.failf("Unsupported data type for IS operator: %s", name)
	}
	return p.apply(expr.HasType, subject, expr.Constant(item.NewString(t.String())))
}

// sum = term { ( "+" | "-" ) term }
func (p *parser) sum() expr.Node {
	n := p.term()
	for {
		switch operator := p.token.text; {
		case p.infix("+"):
			n = p.apply(expr.Plus, n, p.term())
		case p.infix("-"):
			n = p.apply(expr.Minus, n, p.term())
		case p.infix("*"), p.infix("/"), p.infix("%"), p.infix("||"):
			p.term()
			p.unsupported(operator)
			n = placeholder()
		default:
			return n
		}
	}
}

// term = "(" expression ")" | function | path | literal
func (p *parser) term() expr.Node {
	switch {
	case p.accept("("):
		n := p.expression()
		p.expect(")")
		return n
	case p.atCall():
		return p.function()
	case p.token.isName():
		return expr.Node{Op: expr.Attribute, Path: p.path()}
	default:
		return expr.Constant(p.literal())
	}
}

// function = name "(" [ expression { "," expression } ] ")"
func (p *parser) function() expr.Node {
	called := p.take()
	name := strings.ToLower(called.text)
	op := expr.Function(name)
	switch forUpdates := op == expr.IfNotExists || op == expr.ListAppend; {
	case p.clause == inColumns:
	case p.clause == inValue:
		p.failAt(called, "Unsupported data type: "+name+" under key "+p.location())
	case op == 0 || forUpdates != (p.clause == inSet):
		p.failAt(called, "Unrecognized function: "+name)
	}
	p.expect("(")
	if p.clause == inColumns {
		p.accept("*") // COUNT(*)
	}
	return p.apply(op, p.expressions(")")...)
}

// apply builds and checks the node for an operator or a function.
func (p *parser) apply(op expr.Op, args ...expr.Node) expr.Node {
	p.operators++
	n := expr.Call(op, args...)
	if p.fault != nil || p.fatal != nil || p.clause == inColumns || p.clause == inValue {
		return n
	}
	if inConditions := op.IsPredicate() || op == expr.Size; inConditions != (p.clause == inWhere) {
		p.unsupported(op.String())
	}
	if op == expr.And || op == expr.Or || op == expr.Not {
		for _, arg := range args {
			p.requirePredicate(op.String(), arg)
		}
	} else if i := slices.IndexFunc(args, func(arg expr.Node) bool { return arg.Op.IsPredicate() }); i >= 0 {
		p.failf("The function is not allowed to be used this way in an expression; function: %v", args[i].Op)
	}
	p.fail(n.Check())
	return n
}

func (p *parser) requirePredicate(user string, n expr.Node) {
	if !n.Op.IsPredicate() {
		p.failf("Incorrect operand type for operator or function; operator or function: %s, operand must be a condition", user)
	}
}

func (p *parser) unsupported(operator string) {
	if p.clause == inSet {
		p.failf("Unsupported operator in Update Expression. Operator: %s", operator)
	} else {
		p.failf("Unsupported operator in Condition Expression. Operator: %s", operator)
	}
}

// path = name { "." name | "[" ( digits | string ) "]" }
func (p *parser) path() expr.Path {
	if !p.token.isName() {
		p.malformed("Expected identifier for simple path")
	}
	path := expr.Path{{Name: p.name()}}
	for {
		switch {
		case p.accept("."):
			path = append(path, expr.Step{Name: p.component()})
		case p.accept("["):
			path = append(path, p.subscript())
			p.expect("]")
		default:
			p.fail(path.Check())
			return path[:min(len(path), item.MaxDepth)]
		}
	}
}

func (p *parser) subscript() expr.Step {
	if p.token.kind == stringToken {
		return expr.Step{Name: p.name()}
	}
	first := p.token
	if v := p.literal(); v.Type() == item.Number {
		if index, err := strconv.ParseUint(string(v.AppendDecimal(nil)), 10, 31); err == nil {
			return expr.Step{Index: int(index)}
		}
	}
	p.failAt(first, "List index is not within the allowable range")
	return expr.Step{}
}

func (p *parser) component() string {
	if !p.token.isName() {
		p.malformed("Invalid path dot component")
	}
	return p.name()
}

func (p *parser) name() string {
	name := p.take().text
	if name == "" {
		p.failf("Path component cannot be an empty string")
	}
	return name
}
