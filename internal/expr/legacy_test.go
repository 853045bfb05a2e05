package expr_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
)

func comparison(attribute, operator string, values ...item.Value) expr.Comparison {
	return expr.Comparison{Attribute: attribute, Operator: operator, Values: values}
}

func TestExpected(t *testing.T) {
	one, two, a := item.NewInt(1), item.NewInt(2), item.NewString("a")
	holding := []expr.Comparison{
		comparison("n", "EQ", two), comparison("gone", "NE", two), comparison("n", "GT", one), comparison("n", "GE", two),
		comparison("n", "LE", two), comparison("n", "BETWEEN", one, two), comparison("n", "IN", one, two),
		comparison("nul", "NOT_NULL"), comparison("m.x", "NULL"), comparison("s", "BEGINS_WITH", a),
		comparison("ss", "CONTAINS", a), comparison("ns", "NOT_CONTAINS", a),
		{Attribute: "n", Value: two}, {Attribute: "gone", Exists: new(false)}, {Attribute: "n", Operator: "GT", Value: one},
	}
	holds := func(comparisons []expr.Comparison, operator string) bool {
		condition, err := expr.Expected(comparisons, operator)
		require.NoError(t, err)
		return condition.Holds(sample(t))
	}
	require.True(t, holds(nil, "OR"))
	require.True(t, holds(holding, ""))
	mixed := []expr.Comparison{comparison("n", "LT", two), holding[0]}
	require.False(t, holds(mixed, "AND"))
	require.True(t, holds(mixed, "OR"))

	for message, c := range map[string]expr.Comparison{
		"Value and AttributeValueList cannot be used together for Attribute: n": {Attribute: "n", Value: one, Values: []item.Value{}},
		"Exists and ComparisonOperator cannot be used together":                 {Operator: "NULL", Exists: new(true)},
		"must be used with ComparisonOperator: EQ":                              comparison("n", "EQ"),
		"can only be used with a ComparisonOperator":                            comparison("n", "", one),
		"Value must be provided when Exists is null":                            {},
		"Value must be provided when Exists is true":                            {Exists: new(true)},
		"Value cannot be used when Exists is false":                             {Exists: new(false), Value: one},
		"Invalid number of argument(s) for the BETWEEN":                         comparison("n", "BETWEEN", one),
		"must be of same type":                                                  comparison("n", "IN", one, a),
		"BEGINS_WITH is not valid for N":                                        comparison("n", "BEGINS_WITH", one),
		"lower bound is greater":                                                comparison("n", "BETWEEN", two, one),
	} {
		_, err := expr.Expected([]expr.Comparison{c}, "")
		assert.ErrorContains(t, err, message)
	}
}

func TestLegacyKeyConditions(t *testing.T) {
	a := item.NewString("a")
	terms, err := expr.KeyConditions([]expr.Comparison{comparison("k", "LE", a)})
	require.NoError(t, err)
	require.Equal(t, []expr.Term{{Attribute: "k", Op: expr.LessOrEqual, Values: []item.Value{a}}}, terms)
	_, err = expr.KeyConditions([]expr.Comparison{comparison("k", "NE", a)})
	require.ErrorContains(t, err, "not an indexable operation")
}

func TestAttributeUpdates(t *testing.T) {
	one, list := item.NewInt(1), item.NewList([]item.Value{item.NewNull()})
	before := parseItem(t, `{"l": {"L": [{"N": "1"}]}, "n": {"N": "1"}, "s": {"S": ""}, "ns": {"NS": ["1", "2"]}}`)
	update, err := expr.AttributeUpdates([]expr.AttributeUpdate{
		{Attribute: "n", Value: list}, {Attribute: "n", Action: "ADD", Value: one}, {Attribute: "l", Action: "ADD", Value: list},
		{Attribute: "s", Action: "DELETE"}, {Attribute: "a.b", Value: one},
		{Attribute: "ns", Action: "DELETE", Value: item.NewSet(item.NumberSet, []item.Value{one})},
	})
	require.NoError(t, err)
	after, err := update.Apply(before)
	require.NoError(t, err)
	requireItem(t, parseItem(t, `{"l": {"L": [{"N": "1"}, {"NULL": true}]}, "n": {"N": "2"}, "a.b": {"N": "1"}, "ns": {"NS": ["2"]}}`), after)
	_, err = update.Apply(parseItem(t, `{"n": {"S": ""}}`))
	require.EqualError(t, err, "Type mismatch for attribute to update")

	for message, u := range map[string]expr.AttributeUpdate{
		"Only DELETE action is allowed":                 {Attribute: "a"},
		"with value is not supported for the type N":    {Attribute: "a", Action: "DELETE", Value: one},
		"ADD action is not supported for the type NULL": {Attribute: "a", Action: "ADD", Value: item.NewNull()},
		"Empty attribute name":                          {Value: one},
	} {
		_, err := expr.AttributeUpdates([]expr.AttributeUpdate{u})
		assert.ErrorContains(t, err, message)
	}
}

func TestAttributesToGet(t *testing.T) {
	projection, err := expr.AttributesToGet([]string{"s", "m.x", "n"})
	require.NoError(t, err)
	requireItem(t, parseItem(t, `{"n": {"N": "2"}, "s": {"S": "abc"}}`), projection.Apply(sample(t)))
	_, err = expr.AttributesToGet([]string{"s", "n", "s"})
	require.ErrorContains(t, err, "Duplicate value in attribute name: s")
}
