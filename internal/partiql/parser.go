package partiql

import (
	"cmp"
	"strings"

	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
)

// errParameterCount refuses a statement whose question marks and parameters differ in number.
const errParameterCount item.Invalid = "Number of parameters in request and statement don't match."

const notWellFormed = "Statement wasn't well formed, can't be processed: "

// clause is the part of a statement that an expression is in, which decides what it may use.
type clause byte

const (
	inWhere clause = iota
	inSet
	inValue // of an INSERT, or within a literal
	inColumns
)

// parser descends recursively through one statement. A syntax error ends the input and outranks all
// other faults, of which the first is kept.
type parser struct {
	text       string
	parameters []item.Value
	token      token
	clause     clause

	placeholders, operators, depth int
	within                         expr.Path // where the parser is in a nested literal

	fatal, fault error
}

// Parse parses a statement of at most MaxLength characters. The result shares its arguments' memory.
func Parse(text string, parameters []item.Value) (*Statement, error) {
	p := parser{text: text, parameters: parameters}
	p.take()
	s := p.statement()
	if p.accept(";"); p.token.kind != endToken {
		p.malformed("Unexpected token after expression")
	}
	switch {
	case p.fatal != nil:
		return nil, p.fatal
	case p.placeholders != len(parameters):
		return nil, errParameterCount
	case p.fault != nil:
		return nil, p.fault
	case p.operators > expr.MaxOperators:
		return nil, expr.ErrTooManyOperators
	default:
		return s, nil
	}
}

func (p *parser) fail(err error) { p.fault = cmp.Or(p.fault, err) }

func (p *parser) failf(format string, args ...any) {
	if p.fault == nil {
		p.fault = item.Invalidf(format, args...)
	}
}

// failAt notes a fault whose message ends with the position of a token.
func (p *parser) failAt(t token, message string) {
	if p.fault == nil {
		p.failf("%s at %s", message, position(p.text, t))
	}
}

func (p *parser) stop(err error) {
	p.fatal = cmp.Or(p.fatal, err)
	p.token = token{start: len(p.text), end: len(p.text)}
}

func (p *parser) malformed(detail string) { p.stop(item.Invalid(notWellFormed + detail)) }

// take returns the current token and moves on.
func (p *parser) take() token {
	taken := p.token
	if p.token = scan(p.text, taken.end); p.token.kind == badToken {
		p.malformed("")
	}
	return taken
}

// at reports whether the current token is the given symbol or, in upper case, word.
func (p *parser) at(text string) bool { return p.token.is(text) }

func (t token) is(text string) bool {
	if t.kind == wordToken {
		return strings.EqualFold(t.text, text)
	}
	return (t.kind == symbolToken || t.kind == keywordToken) && t.text == text
}

func (p *parser) peek() token { return scan(p.text, p.token.end) }

func (p *parser) atEnd() bool { return p.token.kind == endToken || p.at(";") }

// atCall reports whether a function call begins at the current token.
func (p *parser) atCall() bool { return p.token.kind == wordToken && p.peek().is("(") }

func (p *parser) accept(text string) bool {
	found := p.at(text)
	if found {
		p.take()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.malformed("Expected " + text)
	}
}

// list calls element for each of a comma-separated list, which may be empty, and takes its closer.
func (p *parser) list(closer string, element func()) {
	for more := !p.at(closer); more; more = p.accept(",") {
		element()
	}
	p.expect(closer)
}
