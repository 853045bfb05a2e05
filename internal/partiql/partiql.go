// Package partiql parses DynamoDB's dialect of PartiQL and lowers it to operations.
//
// Parse checks all that can be known without the table. The methods of Statement check the rest.
//
// Invariants:
//  1. Nothing here evaluates an expression: WHERE and SET become the trees of package expr.
//  2. A SELECT keeps its whole WHERE clause as its filter. Planning only narrows the keys that are
//     read, so a condition that the planner does not understand costs time, never correctness.
//  3. Parameters are bound as values. They never become text.
package partiql

import (
	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
)

// MaxLength is DynamoDB's limit on the characters of a statement.
const MaxLength = 8192

// Kind is what a statement does.
type Kind byte

// The kinds of statement. Exists is EXISTS(SELECT ...), a condition check in a transaction.
const (
	Select Kind = iota + 1
	Insert
	Update
	Delete
	Exists
)

// ErrMisplacedExists refuses an Exists statement outside a transaction.
const ErrMisplacedExists item.Invalid = "EXISTS can only be used in ExecuteTransaction write requests."

// Statement is a parsed statement with its parameters bound.
type Statement struct {
	Kind         Kind
	Table, Index string
	Returning    Returning

	text       string
	parameters []item.Value

	where   *expr.Condition
	columns []column // none for *
	order   []ordering
	item    item.Item
	update  *expr.Update

	// badColumn is a fault that DynamoDB reports only once it has found the table and the index.
	badColumn error
}

// column is one entry of a SELECT list. A nested value is returned at the top level.
type column struct {
	name string
	path expr.Path
}

type ordering struct {
	path       expr.Path
	descending bool
}

// Returning is a RETURNING clause, or the zero value if there is none.
type Returning struct {
	Wanted   bool
	Modified bool // only the paths that the statement names, not ALL
	New      bool
}

func (r Returning) String() string {
	scope, age := "ALL", "OLD"
	if r.Modified {
		scope = "MODIFIED"
	}
	if r.New {
		age = "NEW"
	}
	return "RETURNING " + scope + " " + age + " *"
}

// Row returns what a SELECT makes of an item, which may be absent.
func (s *Statement) Row(it item.Item) item.Item {
	if s.columns == nil || !it.Exists() {
		return it
	}
	attributes := make([]item.Attribute, len(s.columns))
	for i, c := range s.columns {
		attributes[i] = item.Attribute{Name: c.name, Value: c.path.Get(it)}
	}
	return item.New(attributes...)
}
