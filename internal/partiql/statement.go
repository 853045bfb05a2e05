package partiql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
)

// statement = select | insert | update | delete | EXISTS "(" select ")"
func (p *parser) statement() *Statement {
	s := &Statement{text: p.text, parameters: p.parameters}
	switch {
	case p.accept("SELECT"):
		p.selection(s)
	case p.accept("INSERT"):
		p.insertion(s)
	case p.accept("UPDATE"):
		p.source(s, "Expected identifier for simple path")
		p.changes(s)
		p.where(s)
		p.returning(s)
	case p.accept("FROM"):
		p.source(s, "Unexpected term")
		p.where(s)
		p.changes(s)
		p.returning(s)
	case p.accept("DELETE"):
		p.deletion(s)
	case p.at("EXISTS") && p.atCall():
		p.take()
		p.expect("(")
		p.expect("SELECT")
		p.selection(s)
		p.expect(")")
		s.Kind = Exists
	default:
		p.bareExpression()
	}
	if s.Index != "" && (s.Kind == Update || s.Kind == Delete) {
		p.failf("This operation is not supported on an index")
	}
	return s
}

// bareExpression refuses an expression, which PartiQL takes for a statement and DynamoDB does not.
func (p *parser) bareExpression() {
	typeTest := p.peek().is("IS")
	if p.token.isName() && p.peek().is("*") { // a misspelt SELECT
		p.malformed("Expected data manipulation")
	}
	switch n := p.expression(); {
	case !p.atEnd():
	case typeTest && n.Op != expr.Not:
		p.stop(item.Invalid("Unsupported operation: IsType"))
	case n.Op == expr.Literal:
		p.stop(item.Invalid("Unsupported operation: Lit"))
	case len(n.Path) == 1:
		p.stop(item.Invalid("Unsupported operation: Id"))
	case len(n.Path) > 1:
		p.stop(item.Invalid("Unsupported operation: Path"))
	default:
		p.stop(ErrMisplacedExists)
	}
}

// select = SELECT ( "*" | path { "," path } ) FROM source [ where ] [ ORDER BY ordering { "," ordering } ]
func (p *parser) selection(s *Statement) {
	s.Kind = Select
	if p.accept("DISTINCT") {
		p.failf("Unsupported token in expression: DISTINCT")
	}
	for more := !p.accept("*"); more; more = p.accept(",") {
		p.column(s)
	}
	p.expect("FROM")
	p.source(s, "Unexpected term")
	p.where(s)
	if p.accept("ORDER") {
		p.expect("BY")
		for more := true; more; more = p.accept(",") {
			s.order = append(s.order, ordering{p.path(), !p.accept("ASC") && p.accept("DESC")})
		}
	}
	for _, unsupported := range [...]string{"GROUP", "HAVING", "LIMIT"} {
		if p.at(unsupported) {
			p.stop(item.Invalid("Unsupported clause: " + unsupported + " at " + position(p.text, p.token)))
		}
	}
}

func (p *parser) column(s *Statement) {
	p.clause = inColumns
	first := p.token
	n := p.expression()
	p.refuseAlias()
	if n.Op != expr.Attribute {
		if s.badColumn == nil {
			s.badColumn = item.Invalid("Unexpected path component at " + position(p.text, first))
		}
		return
	}
	name := columnName(n.Path)
	if slices.ContainsFunc(s.columns, func(c column) bool { return c.name == name }) {
		p.failf("Duplicate identifiers in select clause: %s", name)
	}
	s.columns = append(s.columns, column{name, n.Path})
}

// columnName is the last name in a path, with the list indexes that follow it.
func columnName(path expr.Path) string {
	last := len(path) - 1
	if path[last].Name != "" || last == 0 {
		return path[last].Name
	}
	return columnName(path[:last]) + "[" + strconv.Itoa(path[last].Index) + "]"
}

func (p *parser) refuseAlias() {
	if p.accept("AS") || p.token.isName() {
		p.take()
		p.failf("Aliasing is not supported")
	}
}

// source = name [ "." name ]
func (p *parser) source(s *Statement, ifMissing string) {
	p.tableName(s, ifMissing)
	p.refuseAlias()
}

func (p *parser) tableName(s *Statement, ifMissing string) {
	if !p.token.isName() {
		p.malformed(ifMissing)
	}
	s.Table = p.name()
	if p.accept(".") {
		s.Index = p.component()
	}
	for p.accept(".") {
		p.component()
		p.failf("A path may contain at most 2 components in the FROM clause")
	}
}

func (p *parser) where(s *Statement) {
	if p.accept("WHERE") {
		p.clause = inWhere
		s.where = &expr.Condition{Root: p.expression()}
		p.requirePredicate("WHERE", s.where.Root)
	}
}

// insert = INSERT INTO name VALUE tuple
func (p *parser) insertion(s *Statement) {
	s.Kind = Insert
	p.expect("INTO")
	first := p.token
	if p.tableName(s, "Expected identifier for simple path"); s.Index != "" {
		p.failAt(first, "FROM clause may only contain a single table name in data manipulation statements")
	}
	if p.at("VALUES") {
		p.stop(item.Invalid("Unsupported operation: Inserting multiple items in a single statement is not supported, use \"INSERT INTO tableName VALUE item\" instead"))
	}
	if !p.accept("VALUE") {
		p.malformed("Unexpected token after expression")
	}
	p.clause = inValue
	var v item.Value
	if p.accept("{") {
		v = p.tuple(false)
	} else if v = p.constant(); v.Type() != item.Map {
		p.failf("Unsupported operation: Inserting a value that is not a tuple")
	}
	if s.item = item.Item(v); v.Depth() > 1+item.MaxDepth {
		p.fail(item.ErrTooDeep)
	}
	if p.returning(s); s.Returning.Wanted {
		p.failf("RETURNING is not supported in INSERT")
	}
}

// delete = DELETE FROM source [ where ] [ returning ]
func (p *parser) deletion(s *Statement) {
	s.Kind = Delete
	p.expect("FROM")
	p.source(s, "Expected identifier for simple path")
	p.where(s)
	if p.returning(s); s.Returning.Modified || s.Returning.New {
		p.failf("Invalid returning clause: %v. Only RETURNING ALL OLD * is allowed in DELETE statements.", s.Returning)
	}
}

// returning = RETURNING ( ALL | MODIFIED ) ( OLD | NEW ) "*"
func (p *parser) returning(s *Statement) {
	if !p.accept("RETURNING") {
		return
	}
	s.Returning.Wanted = true
	if s.Returning.Modified = p.accept("MODIFIED"); !s.Returning.Modified {
		p.expect("ALL")
	}
	if s.Returning.New = p.accept("NEW"); !s.Returning.New {
		p.expect("OLD")
	}
	p.expect("*")
}

// changes = change { change }
// change  = SET assignment { "," assignment } | REMOVE path { "," path }
func (p *parser) changes(s *Statement) {
	s.Kind, s.update, p.clause = Update, new(expr.Update), inSet
	if !p.at("SET") && !p.at("REMOVE") {
		p.malformed("Expected data manipulation")
	}
	for p.at("SET") || p.at("REMOVE") {
		assigns := p.take().is("SET")
		for more := true; more; more = p.accept(",") {
			action := expr.Action{Verb: expr.Remove, Path: p.path()}
			if assigns {
				p.assignment(&action)
			}
			if p.fault == nil {
				p.fail(s.update.Add(action))
			}
		}
	}
}

// assignment = path "=" ( expression | ( set_add | set_delete ) "(" path "," set ")" )
func (p *parser) assignment(action *expr.Action) {
	p.expect("=")
	if !p.at("SET_ADD") && !p.at("SET_DELETE") || !p.atCall() {
		action.Verb, action.Operand = expr.Set, p.expression()
		return
	}
	function := p.take()
	name := strings.ToUpper(function.text)
	if action.Verb = expr.Add; name == "SET_DELETE" {
		action.Verb = expr.Delete
	}
	p.expect("(")
	firstArgument := p.token
	switch args := p.expressions(")"); {
	case len(args) != 2:
		p.failAt(function, name+" must have exactly two arguments")
	case !slices.Equal(args[0].Path, action.Path):
		p.failAt(function, "The first argument to "+name+" must equal the assignment value")
	case !args[1].Value.Type().IsSet():
		p.failAt(firstArgument, "The second argument to "+name+" must be a value with type SET")
	default:
		action.Operand = args[1]
	}
}
