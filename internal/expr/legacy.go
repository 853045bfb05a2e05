package expr

import (
	"slices"

	"github.com/millrace-db/millrace/internal/item"
)

// ComparisonOperators lists the legacy operators, in the order of DynamoDB's messages.
var ComparisonOperators = []string{
	"IN", "NULL", "BETWEEN", "LT", "NOT_CONTAINS", "EQ", "GT", "NOT_NULL", "NE", "LE", "BEGINS_WITH", "GE", "CONTAINS",
}

var legacyOps = map[string]Op{
	"EQ": Equal, "NE": NotEqual, "LT": Less, "LE": LessOrEqual, "GT": Greater, "GE": GreaterOrEqual,
	"BETWEEN": Between, "IN": In, "NULL": NotExists, "NOT_NULL": Exists,
	"BEGINS_WITH": BeginsWith, "CONTAINS": Contains, "NOT_CONTAINS": Contains,
}

func invalidParameter(format string, args ...any) error {
	return item.Invalidf(item.BadParameter+format, args...)
}

// Comparison is an entry of Expected, KeyConditions, QueryFilter or ScanFilter.
type Comparison struct {
	Attribute string
	Operator  string
	Values    []item.Value // nil if there was no AttributeValueList
	Value     item.Value   // in Expected only
	Exists    *bool        // in Expected only
}

// Expected lowers the parameter of that name. The conditional operator is "OR", "AND" or empty.
func Expected(comparisons []Comparison, conditionalOperator string) (*Condition, error) {
	explicit := make([]Comparison, len(comparisons))
	for i, c := range comparisons {
		if err := c.checkExpected(); err != nil {
			return nil, err
		}
		if c.Value != nil {
			c.Values = []item.Value{c.Value}
		}
		if c.Operator == "" {
			if c.Operator = "EQ"; c.Value == nil {
				c.Operator = "NULL"
			}
		}
		explicit[i] = c
	}
	return lowerComparisons(explicit, conditionalOperator)
}

func (c *Comparison) checkExpected() error {
	var fault string
	switch op, compares := legacyOps[c.Operator], c.Operator != ""; {
	case c.Value != nil && c.Values != nil:
		fault = "Value and AttributeValueList cannot be used together"
	case compares && c.Exists != nil:
		fault = "Exists and ComparisonOperator cannot be used together"
	case compares && op != Exists && op != NotExists && c.Value == nil && c.Values == nil:
		fault = "Value or AttributeValueList must be used with ComparisonOperator: " + c.Operator
	case compares:
		return nil
	case c.Values != nil:
		fault = "AttributeValueList can only be used with a ComparisonOperator"
	case c.Value == nil && c.Exists == nil:
		fault = "Value must be provided when Exists is null"
	case c.Value == nil && *c.Exists:
		fault = "Value must be provided when Exists is true"
	case c.Value != nil && c.Exists != nil && !*c.Exists:
		fault = "Value cannot be used when Exists is false"
	default:
		return nil
	}
	return invalidParameter("%s for Attribute: %s", fault, c.Attribute)
}

// LegacyFilter lowers a QueryFilter or a ScanFilter. It returns nil if there are no comparisons.
func LegacyFilter(comparisons []Comparison, conditionalOperator string) (*Condition, error) {
	operands := len(comparisons)
	for _, c := range comparisons {
		operands += len(c.Values)
	}
	if operands > maxFilterOperands {
		return nil, invalidParameter("A filter may have at most %d attributes and values", maxFilterOperands)
	}
	return lowerComparisons(comparisons, conditionalOperator)
}

// maxFilterOperands bounds the work for each row at about that of the longest expression.
const maxFilterOperands = 2048

func lowerComparisons(comparisons []Comparison, conditionalOperator string) (*Condition, error) {
	if len(comparisons) == 0 {
		return nil, nil
	}
	root := Node{Op: And, Args: make([]Node, len(comparisons))}
	if conditionalOperator == "OR" {
		root.Op = Or
	}
	for i, c := range comparisons {
		op, err := c.check()
		if err != nil {
			return nil, err
		}
		n := Call(op, Named(c.Attribute))
		for _, v := range c.Values {
			n.Args = append(n.Args, Constant(v))
		}
		if c.Operator == "NOT_CONTAINS" {
			n = Call(Not, n)
		}
		root.Args[i] = n
	}
	return &Condition{root}, nil
}

// KeyConditions lowers the parameter of that name.
func KeyConditions(comparisons []Comparison) ([]Term, error) {
	terms := make([]Term, len(comparisons))
	for i, c := range comparisons {
		terms[i] = Term{c.Attribute, legacyOps[c.Operator], c.Values}
		if _, err := c.check(); err != nil && !terms[i].boundsListKey() {
			return nil, err
		}
	}
	if slices.ContainsFunc(terms, func(t Term) bool { return !t.Op.boundsKey() }) {
		return nil, item.Invalid("Attempted conditional constraint is not an indexable operation")
	}
	return terms, nil
}

func (c *Comparison) check() (Op, error) {
	op, known := legacyOps[c.Operator]
	if !known {
		return 0, invalidParameter("Unsupported ComparisonOperator: %s", c.Operator)
	}
	if !takesValues(op, len(c.Values)) {
		return 0, invalidParameter("Invalid number of argument(s) for the %s ComparisonOperator", c.Operator)
	}
	if len(c.Values) == 0 {
		return op, nil
	}
	switch t := c.Values[0].Type(); {
	case slices.ContainsFunc(c.Values, func(v item.Value) bool { return v.Type() != t }):
		return 0, invalidParameter("AttributeValues inside AttributeValueList must be of same type")
	case !op.accepts(t), op == In && !t.IsScalar(), op == Contains && (t.IsSet() || t == item.List || t == item.Map):
		return 0, invalidParameter("ComparisonOperator %s is not valid for %v AttributeValue type", c.Operator, t)
	case op == Between && item.Compare(c.Values[0], c.Values[1]) > 0:
		return 0, item.Invalid("The BETWEEN condition was provided a range where the lower bound is greater than the upper bound")
	default:
		return op, nil
	}
}

func takesValues(op Op, count int) bool {
	switch op {
	case Exists, NotExists:
		return count == 0
	case Between:
		return count == 2
	case In:
		return count > 0
	default:
		return count == 1
	}
}

// AttributeUpdate is an entry of AttributeUpdates. Action is "PUT", "ADD", "DELETE" or empty.
type AttributeUpdate struct {
	Attribute string
	Action    string
	Value     item.Value
}

// AttributeUpdates lowers the parameter of that name. Of two entries for one attribute the later wins.
func AttributeUpdates(updates []AttributeUpdate) (*Update, error) {
	actions := make([]Action, len(updates))
	for i, u := range updates {
		verb, err := u.verb()
		if err != nil {
			return nil, err
		}
		actions[len(updates)-1-i] = Action{verb, Path{{Name: u.Attribute}}, Constant(u.Value)}
	}
	slices.SortStableFunc(actions, func(a, b Action) int { return comparePaths(a.Path, b.Path) })
	actions = slices.CompactFunc(actions, func(a, b Action) bool { return a.Path[0] == b.Path[0] })
	return &Update{Actions: actions, Legacy: true}, nil
}

func (u *AttributeUpdate) verb() (Verb, error) {
	switch t := u.Value.Type(); {
	case u.Attribute == "":
		return 0, invalidParameter("Empty attribute name")
	case u.Action == "DELETE" && t == item.Absent:
		return Remove, nil
	case t == item.Absent:
		return 0, invalidParameter("Only DELETE action is allowed when no attribute value is specified")
	case u.Action == "DELETE" && !t.IsSet():
		return 0, invalidParameter("DELETE action with value is not supported for the type %v", t)
	case u.Action == "DELETE":
		return Delete, nil
	case u.Action == "ADD" && !t.IsSet() && t != item.Number && t != item.List:
		return 0, invalidParameter("ADD action is not supported for the type %v", t)
	case u.Action == "ADD":
		return Add, nil
	default:
		return Set, nil
	}
}

// AttributesToGet lowers the parameter of that name. It returns nil if there are no names.
func AttributesToGet(names []string) (*Projection, error) {
	if len(names) == 0 {
		return nil, nil
	}
	sorted := slices.Sorted(slices.Values(names))
	paths := make([]Path, len(sorted))
	for i, name := range sorted {
		if name == "" {
			return nil, invalidParameter("Empty attribute name")
		}
		if i > 0 && name == sorted[i-1] {
			return nil, invalidParameter("Duplicate value in attribute name: %s", name)
		}
		paths[i] = Path{{Name: name}}
	}
	return &Projection{paths}, nil
}
