package expr_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
)

func assertRefusals[T any](t *testing.T, parse func(*expr.Bindings, string) (T, error), prefix string, cases map[string]string) {
	t.Helper()
	fresh := bindings(t)
	for text, message := range cases {
		_, err := parse(fresh(), text)
		if assert.ErrorAs(t, err, new(item.Invalid), "%.80s", text) {
			assert.Contains(t, err.Error(), prefix+message, "%.80s", text)
		}
	}
}

func TestBadConditions(t *testing.T) {
	const wrongType = "Incorrect operand type for operator or function; operator or function: "
	const misused = "The function is not allowed to be used this way in an expression; function: "
	assertRefusals(t, (*expr.Bindings).Condition, "Invalid ConditionExpression: ", map[string]string{
		"":                             "The expression can not be empty;",
		"  ":                           `Syntax error; token: "<EOF>", near: ""`,
		"a":                            `Syntax error; token: "<EOF>", near: "a"`,
		"(a)":                          `Syntax error; token: "<EOF>", near: ")"`,
		"(a AND b = :1)":               `Syntax error; token: "AND", near: "a AND b"`,
		"(b = :1 AND a)":               `Syntax error; token: ")", near: "a)"`,
		"a = = :1":                     `Syntax error; token: "=", near: "= = :1"`,
		"a = :1 = :1":                  `Syntax error; token: "=", near: ":1 = :1"`,
		"(a = :1) = :1":                `Syntax error; token: "=", near: ") = :1"`,
		"attribute_exists(_x)":         `Syntax error; token: "_", near: "(_x"`,
		"a = 1":                        `Syntax error; token: "1", near: "= 1"`,
		"a[x] = :1":                    `Syntax error; token: "x", near: "[x]"`,
		"é = :1":                       `Syntax error; token: "é", near: "é ="`,
		"((a = :1))":                   "The expression has redundant parentheses;",
		"a = ( (:1) )":                 "The expression has redundant parentheses;",
		"Size(a) = :1":                 "Invalid function name; function: Size",
		"if_not_exists(a, :1) = :1":    "The function is not allowed in a condition expression; function: if_not_exists",
		"size(a)":                      misused + "size",
		"NOT (size(a))":                misused + "size",
		"contains(a, :1) = :yes":       misused + "contains",
		"m.Name = :1":                  "Attribute name is a reserved keyword; reserved keyword: Name",
		"#x = :1":                      "An expression attribute name used in the document path is not defined; attribute name: #x",
		"contains(a)":                  "Incorrect number of operands for operator or function; operator or function: contains, number of operands: 1",
		"#n = n":                       "The first operand must be distinct from the remaining operands for this operator or function; operator: =, first operand: [n]",
		"attribute_exists(:1)":         "Operator or function requires a document path; operator or function: attribute_exists",
		"attribute_type(a, :a)":        "Invalid attribute type name found; type: a, valid types: {B,NULL,SS,BOOL,L,BS,N,NS,S,M}",
		"a < :yes":                     wrongType + "<, operand type: BOOL",
		"a < :list":                    wrongType + "<, operand type: L",
		"size(size(a)) = :1":           wrongType + "size, operand type: N",
		"a BETWEEN :1 AND :a":          "The BETWEEN operator requires same data type for lower and upper bounds; lower bound operand: AttributeValue: {N:1}, upper bound operand: AttributeValue: {S:a}",
		"a BETWEEN :10 AND :2":         "The BETWEEN operator requires upper bound to be greater than or equal to lower bound;",
		"a[9999999999] = :1":           "List index is not within the allowable range; index: [9999999999]",
		"begins_with(a, :1) OR a = :x": wrongType + "begins_with, operand type: N",
		"a = :x OR begins_with(a, :1)": "An expression attribute value used in expression is not defined; attribute value: :x",
		"a = :x OR name = :1":          "Attribute name is a reserved keyword",
		"name = :1 OR f(a)":            "Invalid function name",
		"f(a) OR ((a = :1))":           "The expression has redundant parentheses",
		"((a = :1)) OR":                "Syntax error",
	})
}

func TestLimitsAreExact(t *testing.T) {
	fresh := bindings(t)
	for _, c := range []struct {
		text    func(n int) string
		most    int
		refusal string
	}{
		{func(n int) string { return strings.Repeat(" ", n-4) + "a=:1" }, 4096, "maximum allowed size; expression size: 4097"},
		{func(n int) string { return strings.Repeat("NOT ", n-1) + "a=:1" }, 300, "too many operators; operator count: 301"},
		{func(n int) string { return "a IN (:1" + strings.Repeat(",:1", n-1) + ")" }, 100, "number of operands: 101"},
		{func(n int) string { return strings.Repeat("a.", n-1) + "a=:1" }, 32, "nesting levels: 33"},
	} {
		_, err := fresh().Filter(c.text(c.most))
		require.NoError(t, err)
		_, err = fresh().Filter(c.text(c.most + 1))
		require.ErrorContains(t, err, c.refusal)
	}
}

func TestBoundValuesAreLimited(t *testing.T) {
	var b expr.Bindings
	b.AddValue(":v", item.NewString(strings.Repeat("x", 300<<10)))
	_, err := b.Filter("a IN (:v" + strings.Repeat(",:v", 99) + ")")
	require.ErrorContains(t, err, "Expression size has exceeded the maximum allowed size")

	require.NoError(t, b.Check())
	b.AddValue(":w", item.NewString(strings.Repeat("x", 2<<20)))
	require.ErrorContains(t, b.Check(), "exceeds max size")
}

func TestBadUpdates(t *testing.T) {
	const rewrite = " with each other; must remove or rewrite one of these paths; "
	assertRefusals(t, (*expr.Bindings).Update, "Invalid UpdateExpression: ", map[string]string{
		"INVALID SYNTAX HERE":           `Syntax error; token: "INVALID", near: "INVALID SYNTAX"`,
		"SET a = :1,":                   `Syntax error; token: "<EOF>", near: ","`,
		"SET a = :1 + :1 + :1":          `Syntax error; token: "+", near: ":1 + :1"`,
		"SET a = :1, REMOVE b":          `Syntax error; token: "REMOVE", near: ", REMOVE b"`,
		"ADD a b":                       `Syntax error; token: "b", near: "a b"`,
		"SET a = :1 set b = :1":         `The "SET" section can only be used once in an update expression;`,
		"SET a = size(b)":               "The function is not allowed in an update expression; function: size",
		"SET a.b = :1 REMOVE c, a":      "Two document paths overlap" + rewrite + "path one: [a, b], path two: [a]",
		"SET a[0] = :1, a.b = :1":       "Two document paths conflict" + rewrite + "path one: [a, [0]], path two: [a, b]",
		"SET a = if_not_exists(:1, :1)": "Operator or function requires a document path; operator or function: if_not_exists",
		"SET a = list_append(a, :1)":    "Incorrect operand type for operator or function; operator or function: list_append, operand type: N",
		"SET a = a - :a":                "Incorrect operand type for operator or function; operator or function: -, operand type: S",
		"ADD a :list":                   "Incorrect operand type for operator or function; operator: ADD, operand type: LIST",
		"DELETE a :1":                   "Incorrect operand type for operator or function; operator: DELETE, operand type: NUMBER",
		"ADD a :a, a :1":                "Two document paths overlap",
		"ADD a :1, a :1, b :x":          "An expression attribute value used in expression is not defined",
	})
}

func TestBadProjections(t *testing.T) {
	assertRefusals(t, (*expr.Bindings).Projection, "Invalid ProjectionExpression: ", map[string]string{
		"!!! INVALID": `Syntax error; token: "!", near: "!!"`,
		"a, :1":       `Syntax error; token: ":1", near: ", :1"`,
		"n, b, #n":    "Two document paths overlap",
	})
}

func TestKeyConditions(t *testing.T) {
	one, ten, list := item.NewInt(1), item.NewInt(10), item.NewList([]item.Value{item.NewString("z")})
	terms, err := bindings(t)().KeyCondition("(a = :1 AND :10 > #n) AND (c BETWEEN :1 AND :10) AND begins_with(d, :list)")
	require.NoError(t, err)
	require.Equal(t, []expr.Term{
		{Attribute: "a", Op: expr.Equal, Values: []item.Value{one}},
		{Attribute: "n", Op: expr.Less, Values: []item.Value{ten}},
		{Attribute: "c", Op: expr.Between, Values: []item.Value{one, ten}},
		{Attribute: "d", Op: expr.BeginsWith, Values: []item.Value{list}},
	}, terms)

	assertRefusals(t, (*expr.Bindings).KeyCondition, "", map[string]string{
		"a = :1 OR b = :1":             "Invalid operator used in KeyConditionExpression: OR",
		"a <> :1":                      "Invalid operator used in KeyConditionExpression: <>",
		"a = :1 AND contains(b, :a)":   "Invalid operator used in KeyConditionExpression: contains",
		"size(a) = :1":                 "cannot contain nested operations",
		"a.b = :1":                     "cannot have conditions on nested attributes",
		"a = b":                        "Multiple attribute names used in one condition",
		":1 = :1":                      "No key attribute specified",
		"begins_with(:a, b)":           "begins_with operator must have the key attribute as its first operand",
		"begins_with(a, :list, :list)": "Incorrect number of operands",
		"a > :1 AND a < :2":            "must only contain one condition per key",
	})
}

func TestTermsOfAFilter(t *testing.T) {
	filter, err := bindings(t)().Filter("a > :1 AND (b = :1 OR c = :1) AND NOT d = :1 AND e.f = :1")
	require.NoError(t, err)
	require.Equal(t, []expr.Term{{Attribute: "a", Op: expr.Greater, Values: []item.Value{item.NewInt(1)}}}, filter.Terms())
}

func TestPlaceholders(t *testing.T) {
	var b expr.Bindings
	for _, key := range []string{":b", ":a", ":c"} {
		b.AddValue(key, item.NewNull())
	}
	b.AddName("#n", "overridden")
	b.AddName("#n", "name")
	require.NoError(t, b.Check())
	require.EqualError(t, b.CheckUsed(), "Value provided in ExpressionAttributeNames unused in expressions: keys: {#n}")

	filter, err := b.Filter("#n = :c")
	require.NoError(t, err)
	require.True(t, filter.Holds(parseItem(t, `{"name": {"NULL": true}}`)))
	require.EqualError(t, b.CheckUsed(), "Value provided in ExpressionAttributeValues unused in expressions: keys: {:a, :b}")
	_, err = b.Update("SET a = :a, b = :b")
	require.NoError(t, err)
	require.NoError(t, b.CheckUsed())

	for _, c := range [][3]string{
		{":v", "a", `ExpressionAttributeNames contains invalid key: Syntax error; key: ":v"`},
		{"#a-b", "a", "Syntax error"},
		{"", "a", "Syntax error"},
		{"#" + strings.Repeat("a", 255), "a", "too long"},
		{"#a", strings.Repeat("a", 1<<16), "too large"},
		{"#a", "", "Empty attribute name for key #a"},
	} {
		var b expr.Bindings
		b.AddName(c[0], c[1])
		require.ErrorContains(t, b.Check(), c[2])
	}
}
