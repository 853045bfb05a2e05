package partiql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
)

// literal = "?" | string | number | TRUE | FALSE | NULL | "[" list "]" | "{" tuple "}" | "<<" set ">>"
func (p *parser) literal() item.Value {
	switch {
	case p.accept("?"):
		if p.placeholders++; p.placeholders <= len(p.parameters) {
			return p.parameters[p.placeholders-1]
		}
	case p.token.kind == stringToken:
		return item.NewString(p.take().text)
	case p.token.kind == numberToken:
		return p.number(p.take().text)
	case (p.at("-") || p.at("+")) && p.peek().kind == numberToken:
		return p.number(p.take().text + p.take().text)
	case p.at("TRUE"), p.at("FALSE"):
		return item.NewBool(p.take().is("TRUE"))
	case p.accept("NULL"):
	case p.accept("["):
		return item.NewList(p.elements("]"))
	case p.accept("{"):
		return p.tuple(true)
	case p.accept("<<"):
		return p.set()
	case p.at("MISSING"):
		p.failAt(p.take(), "Unsupported data type: MISSING under key "+p.location())
	case slices.ContainsFunc([]string{"IS", "IN", "LIKE", "AND", "OR", "BETWEEN"}, p.at):
		p.malformed("Unexpected operator")
	case p.token.kind == keywordToken:
		p.malformed("Unexpected keyword")
	default:
		p.malformed("Unexpected term")
	}
	return item.NewNull()
}

func (p *parser) number(text string) item.Value {
	v, err := item.ParseNumber(text)
	if err != nil {
		p.failf("%v under %s", err, p.location())
		return item.NewInt(0)
	}
	return v
}

// location spells where the parser is within a literal, such as root.a[1].
func (p *parser) location() string {
	var location strings.Builder
	location.WriteString("root")
	for _, step := range p.within {
		if step.Name == "" {
			location.WriteString("[" + strconv.Itoa(step.Index) + "]")
		} else {
			location.WriteString("." + step.Name)
		}
	}
	return location.String()
}

// constant reads an expression that must be a value.
func (p *parser) constant() item.Value {
	outer, first := p.clause, p.token
	p.clause = inValue
	n := p.expression()
	p.clause = outer
	if n.Op != expr.Literal {
		p.failAt(first, "Unsupported data type: "+first.text+" under key "+p.location())
		return item.NewNull()
	}
	return n.Value
}

// member reads a constant that is one step further into a literal.
func (p *parser) member(step expr.Step) item.Value {
	if p.within = append(p.within, step); len(p.within) >= item.MaxDepth {
		p.stop(item.ErrTooDeep)
	}
	v := p.constant()
	p.within = p.within[:len(p.within)-1]
	return v
}

func (p *parser) elements(closer string) (values []item.Value) {
	p.list(closer, func() { values = append(values, p.member(expr.Step{Index: len(values)})) })
	return values
}

// tuple = [ string ":" constant { "," string ":" constant } ] "}"
//
// The attributes of an item, unlike the entries of a nested map, are each the root of a literal.
func (p *parser) tuple(nested bool) item.Value {
	var attributes []item.Attribute
	p.list("}", func() {
		first, name := p.token, ""
		if key := p.constant(); key.Type() == item.String {
			name = string(key.Bytes())
		} else {
			p.failAt(first, "The name of an attribute must be a string")
		}
		if name == "" {
			p.failf("One or more parameter values were invalid: Empty attribute name")
		}
		p.expect(":")
		var v item.Value
		if nested {
			v = p.member(expr.Step{Name: name})
		} else {
			v = p.constant()
		}
		attributes = append(attributes, item.Attribute{Name: name, Value: v})
	})
	return item.Value(item.New(attributes...))
}

func (p *parser) set() item.Value {
	var members []item.Value
	p.list(">>", func() { members = append(members, p.constant()) })
	if len(members) == 0 {
		p.failf("Empty bags are not supported")
		return item.NewNull()
	}
	t := members[0].Type()
	if !t.IsScalar() || slices.ContainsFunc(members, func(v item.Value) bool { return v.Type() != t }) {
		p.failf("Unsupported data type in Bag. DynamoDB only supports either numbers or strings in bags")
		return item.NewNull()
	}
	setType := t - item.String + item.StringSet
	set := item.NewSet(setType, slices.Clone(members))
	if len(slices.Collect(set.Elements())) < len(members) {
		p.failf("One or more parameter values were invalid: Input collection %s contains duplicates.", spell(members))
	}
	return set
}

func spell(members []item.Value) string {
	text := []byte{'['}
	for i, member := range members {
		if i > 0 {
			text = append(text, ", "...)
		}
		text = append(text, expr.Spell(member)...)
	}
	return string(text) + "]"
}
