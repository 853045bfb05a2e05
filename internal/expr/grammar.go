package expr

import "strings"

// Condition parses a ConditionExpression.
func (b *Bindings) Condition(text string) (*Condition, error) {
	return b.condition("ConditionExpression", text)
}

// Filter parses a FilterExpression.
func (b *Bindings) Filter(text string) (*Condition, error) {
	return b.condition("FilterExpression", text)
}

func (b *Bindings) condition(parameter, text string) (*Condition, error) {
	p := b.parser(text)
	root := p.disjunction()
	if err := p.finish(parameter); err != nil {
		return nil, err
	}
	return &Condition{root}, nil
}

// disjunction = conjunction { OR conjunction }
func (p *parser) disjunction() Node {
	n := p.conjunction()
	for p.accept("OR") {
		n = p.apply(Or, n, p.conjunction())
	}
	return n
}

// conjunction = negation { AND negation }
func (p *parser) conjunction() Node {
	n := p.negation()
	for p.accept("AND") {
		n = p.apply(And, n, p.negation())
	}
	return n
}

// negation = NOT negation | predicate
func (p *parser) negation() Node {
	if p.accept("NOT") {
		return p.apply(Not, p.negation())
	}
	return p.predicate()
}

// predicate = "(" disjunction ")" | function | operand comparison
//
// An opening parenthesis may turn out to enclose just an operand, so one alone in parentheses is
// returned for the caller to complete.
func (p *parser) predicate() Node {
	opensGroup := p.previous.kind == symbolToken && p.text[p.previous.start] == '('
	var n Node
	if start := p.token.start; p.accept("(") {
		n = p.disjunction()
		p.closeGroup(start)
	} else {
		n = p.term()
	}
	if n.Op.IsPredicate() && n.Op.arity() == 0 {
		return n
	}
	if op := p.comparisonOperator(); op != 0 {
		return p.comparison(op, &n)
	}
	switch {
	case n.Op.IsPredicate(), opensGroup && p.at(")"):
	case n.Op.arity() > 0:
		p.misused(n.Op)
	default:
		p.syntaxError()
	}
	return n
}

func (p *parser) comparisonOperator() Op {
	for op := Equal; op <= In; op++ {
		if p.accept(op.String()) {
			return op
		}
	}
	return 0
}

// comparison = comparator operand | BETWEEN operand AND operand | IN "(" operand { "," operand } ")"
func (p *parser) comparison(op Op, subject *Node) Node {
	p.requireValue(subject.Op)
	switch op {
	case In:
		return p.applyToList(In, subject)
	case Between:
		low := p.operand()
		p.expect("AND")
		return p.apply(Between, *subject, low, p.operand())
	default:
		return p.apply(op, *subject, p.operand())
	}
}

// Projection parses a ProjectionExpression: path { "," path }.
func (b *Bindings) Projection(text string) (*Projection, error) {
	p := b.parser(text)
	projection := &Projection{Paths: make([]Path, 0, p.listLength())}
	for more := true; more; more = p.accept(",") {
		if path := p.path(); p.rank < badPaths {
			p.fail(badPaths, projection.Add(path))
		}
	}
	if err := p.finish("ProjectionExpression"); err != nil {
		return nil, err
	}
	return projection, nil
}

// listLength guesses the number of paths or actions.
func (p *parser) listLength() int { return min(strings.Count(p.text, ",")+1, 32) }

// Update parses an UpdateExpression: clauses of the form verb action { "," action }.
func (b *Bindings) Update(text string) (*Update, error) {
	p := b.parser(text)
	p.updating = true
	update := &Update{Actions: make([]Action, 0, p.listLength())}
	var seen [len(verbNames)]bool
	for first := true; first || p.token.kind != endToken; first = false {
		verb := p.verb()
		if seen[verb] {
			p.failf(repeatedClause, `The "%v" section can only be used once in an update expression;`, verb)
		}
		seen[verb] = true
		for more := true; more; more = p.accept(",") {
			if action := p.action(verb); p.rank < badPaths {
				p.fail(badPaths, update.Add(action))
				p.fail(badUpdateOperand, action.Check())
			}
		}
	}
	if err := p.finish("UpdateExpression"); err != nil {
		return nil, err
	}
	return update, nil
}

func (p *parser) verb() Verb {
	for verb, name := range verbNames {
		if p.accept(name) {
			return Verb(verb)
		}
	}
	p.syntaxError()
	return Remove
}

// action = path "=" value, in SET | path, in REMOVE | path :value
func (p *parser) action(verb Verb) Action {
	action := Action{Verb: verb, Path: p.path()}
	switch verb {
	case Set:
		p.expect("=")
		action.Operand = p.value()
	case Add, Delete:
		action.Operand = p.literal()
	case Remove:
	}
	return action
}

// value = "(" value ")" | operand [ ( "+" | "-" ) operand ]
func (p *parser) value() Node {
	var n Node
	if start := p.token.start; p.accept("(") {
		n = p.value()
		p.closeGroup(start)
	} else {
		n = p.term()
	}
	switch {
	case n.Op == Plus || n.Op == Minus:
		return n
	case p.accept("+"):
		return p.apply(Plus, n, p.operand())
	case p.accept("-"):
		return p.apply(Minus, n, p.operand())
	default:
		return n
	}
}
