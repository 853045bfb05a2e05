package expr

import (
	"strconv"
	"strings"

	"github.com/millrace-db/millrace/internal/item"
)

// rank orders the faults of one expression. DynamoDB reports the first fault of the highest rank.
type rank byte

const (
	noFault rank = iota
	overLimit
	badUpdateOperand
	badPaths
	badTerm // an undefined placeholder, or a bad operand in a condition
	repeatedClause
	reservedName
	misusedFunction
	unknownFunction
	redundantParentheses
	badSyntax
)

// maxBoundBytes limits the names and values of one tree, counted at each use, since each use is a
// copy once the tree is sent to another service. It is the size of the largest request.
const maxBoundBytes = 16 << 20

// parser descends recursively through one expression. It notes faults and carries on, except that a
// syntax error ends the input.
type parser struct {
	bindings *Bindings
	text     string
	updating bool
	keyed    bool // in a key condition

	previous, token token
	lastGroup       struct{ start, end int } // the parentheses that closed last

	operators, boundBytes int
	fault                 error
	rank                  rank

	// Trees are cut from slabs, so that a typical one takes an allocation of each.
	nodes []Node
	steps []Step
}

func (b *Bindings) parser(text string) parser {
	p := parser{bindings: b, text: text}
	switch {
	case text == "":
		p.failf(badSyntax, "The expression can not be empty;")
	case len(text) > MaxLength:
		p.failf(badSyntax, "Expression size has exceeded the maximum allowed size; expression size: %d", len(text))
	default:
		p.token = scan(text, 0)
		p.previous.start = p.token.start
	}
	return p
}

// finish returns the expression's fault, if any, as one in the named parameter.
func (p *parser) finish(parameter string) error {
	if p.token.kind != endToken {
		p.syntaxError()
	}
	if p.operators > MaxOperators {
		p.fail(overLimit, ErrTooManyOperators)
	}
	if p.boundBytes > maxBoundBytes {
		p.failf(overLimit, "Expression size has exceeded the maximum allowed size;")
	}
	if p.fault == nil {
		return nil
	}
	return item.Invalidf("Invalid %s: %v", parameter, p.fault)
}

func (p *parser) fail(r rank, err error) {
	if err != nil && r > p.rank {
		p.rank, p.fault = r, err
	}
}

func (p *parser) failf(r rank, format string, args ...any) {
	if r > p.rank {
		p.fail(r, item.Invalidf(format, args...))
	}
}

// syntaxError blames the current token, quoting it with its neighbours.
func (p *parser) syntaxError() {
	if p.rank == badSyntax {
		return
	}
	culprit, end := p.spelling(), p.token.end
	if p.token.kind == endToken {
		culprit, end = "<EOF>", max(p.previous.start, p.previous.end)
	} else if next := scan(p.text, end); next.kind != endToken {
		end = next.end
	}
	p.failf(badSyntax, `Syntax error; token: "%s", near: "%s"`, culprit, p.text[p.previous.start:end])
	p.token = scan(p.text, len(p.text))
}

func (p *parser) spelling() string { return p.text[p.token.start:p.token.end] }

// take returns the current token's text and moves on.
func (p *parser) take() string {
	text := p.spelling()
	p.previous, p.token = p.token, scan(p.text, p.token.end)
	return text
}

// at reports whether the current token is the given symbol or keyword.
func (p *parser) at(text string) bool {
	return p.token.end-p.token.start == len(text) && strings.EqualFold(p.spelling(), text)
}

func (p *parser) accept(text string) bool {
	found := p.at(text)
	if found {
		p.take()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.syntaxError()
	}
}

// atName reports whether the current token is a word other than the grammar's own.
func (p *parser) atName() bool {
	if p.token.kind != wordToken {
		return false
	}
	for _, keyword := range [...]string{"AND", "OR", "NOT", "IN", "BETWEEN", "SET", "ADD", "DELETE"} {
		if p.at(keyword) {
			return false
		}
	}
	return !p.updating || !p.at("REMOVE")
}

// carve copies a short list to a slab, which it renews when that is full.
func carve[T any](slab *[]T, list []T, slabSize int) []T {
	if cap(*slab)-len(*slab) < len(list) {
		*slab = make([]T, 0, max(len(list), slabSize))
	}
	start := len(*slab)
	*slab = append(*slab, list...)
	return (*slab)[start:len(*slab):len(*slab)]
}

// slabSize guesses how many nodes or steps the rest of the text holds.
func (p *parser) slabSize() int { return min(2+(len(p.text)-p.previous.start)/4, 32) }

// apply builds and checks the node for an operator or a function.
func (p *parser) apply(op Op, args ...Node) Node {
	p.operators++
	n := Node{Op: op, Args: carve(&p.nodes, args, p.slabSize())}
	operandRank := badTerm
	if p.updating {
		operandRank = badUpdateOperand
	}
	if operandRank > p.rank && (!p.keyed || !n.boundsListKey()) {
		p.fail(operandRank, n.Check())
	}
	return n
}

// closeGroup ends the parentheses that opened at offset start.
func (p *parser) closeGroup(start int) {
	if p.lastGroup.end == p.previous.end && p.lastGroup.start == skip(p.text, start+1, isSpace) {
		p.failf(redundantParentheses, "The expression has redundant parentheses;")
	}
	p.expect(")")
	p.lastGroup.start, p.lastGroup.end = start, p.previous.end
}

// operand = "(" operand ")" | :value | function | path
func (p *parser) operand() Node {
	if start := p.token.start; p.accept("(") {
		n := p.operand()
		p.closeGroup(start)
		return n
	}
	n := p.term()
	p.requireValue(n.Op)
	return n
}

func (p *parser) requireValue(op Op) {
	if op.IsPredicate() {
		p.misused(op)
	}
}

func (p *parser) misused(function Op) {
	p.failf(misusedFunction, "The function is not allowed to be used this way in an expression; function: %v", function)
}

func (p *parser) term() Node {
	if p.token.kind == valueToken {
		return p.literal()
	}
	if next := skip(p.text, p.token.end, isSpace); strings.HasPrefix(p.text[next:], "(") && p.atName() {
		return p.function()
	}
	return Node{Op: Attribute, Path: p.path()}
}

func (p *parser) literal() Node {
	if p.token.kind != valueToken {
		p.syntaxError()
	}
	key := p.take()
	v := p.bindings.use(key).value
	if len(v) == 0 {
		p.failf(badTerm, "An expression attribute value used in expression is not defined; attribute value: %s", key)
	}
	p.boundBytes += len(v)
	return Constant(v)
}

// function = name operands
func (p *parser) function() Node {
	name := p.take()
	op := Function(name)
	switch forUpdates := op == IfNotExists || op == ListAppend; {
	case op == 0:
		p.failf(unknownFunction, "Invalid function name; function: %s", name)
		op = Exists // any predicate keeps the parse going
	case forUpdates && !p.updating:
		p.failf(unknownFunction, "The function is not allowed in a condition expression; function: %s", name)
	case !forUpdates && p.updating:
		p.failf(unknownFunction, "The function is not allowed in an update expression; function: %s", name)
	}
	return p.applyToList(op, nil)
}

// applyToList applies op to first, if there is one, and "(" operand { "," operand } ")".
func (p *parser) applyToList(op Op, first *Node) Node {
	args := make([]Node, 0, 2)
	if first != nil {
		args = append(args, *first)
	}
	p.expect("(")
	for more := true; more; more = p.accept(",") {
		args = append(args, p.operand())
	}
	p.expect(")")
	return p.apply(op, args...)
}

// path = name { "." name | "[" digits "]" }
func (p *parser) path() Path {
	steps := append(make([]Step, 0, 8), Step{Name: p.name()})
	for {
		switch {
		case p.accept("."):
			steps = append(steps, Step{Name: p.name()})
		case p.accept("["):
			steps = append(steps, Step{Index: p.index()})
			p.expect("]")
		default:
			path := Path(carve(&p.steps, steps, p.slabSize()/2+1))
			p.fail(badTerm, path.Check())
			return path
		}
	}
}

func (p *parser) name() string {
	if p.token.kind == nameToken {
		key := p.take()
		name := p.bindings.use(key).name
		if name == "" {
			p.failf(badTerm, "An expression attribute name used in the document path is not defined; attribute name: %s", key)
		}
		p.boundBytes += len(name)
		return name
	}
	if !p.atName() {
		p.syntaxError()
	}
	name := p.take()
	if isReserved(name) {
		p.failf(reservedName, "Attribute name is a reserved keyword; reserved keyword: %s", name)
	}
	return name
}

func (p *parser) index() int {
	if p.token.kind != digitsToken {
		p.syntaxError()
		return 0
	}
	digits := p.take()
	index, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		p.failf(badTerm, "List index is not within the allowable range; index: [%s]", digits)
	}
	return int(index)
}
