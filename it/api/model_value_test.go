package api_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/millrace-db/millrace/it/harness"
)

// modelDomain returns n values of one type, of the sort that a faulty key encoding would misplace: prefixes of each
// other, the bytes used for escaping, text that sorts differently in UTF-16, and numbers that differ in the 38th digit.
func modelDomain(random *rand.Rand, kind byte, n int) []harness.Value {
	word := func(symbols ...string) string {
		var text strings.Builder
		for range 1 + random.IntN(3) {
			text.WriteString(modelPick(random, symbols))
		}
		return text.String()
	}
	nines := strings.Repeat("9", 37)
	magnitudes := []string{
		"1", "2", "9", "10", "11", "100", "101", "0.1", "0.01", "0.11", "1.01", "1.1", "255", "256", nines + "8", nines + "9",
		"0." + nines + "8", "0." + nines + "9", nines + "9" + strings.Repeat("0", 88), "0." + strings.Repeat("0", 129) + "1",
	}
	values := make([]harness.Value, n)
	for i := range values {
		switch {
		case kind == 'S':
			values[i] = S(word("a", "a", "b", "\x00", "\x01", "é", "\uffff", "\U00010000"))
		case kind == 'B':
			values[i] = B(word("\x00", "\x00", "\x01", "\x7f", "\x80", "\xfe", "\xff", "\xff"))
		case random.IntN(10) == 0:
			values[i] = N(0)
		default:
			values[i] = N(modelPick(random, []string{"", "-"}) + modelPick(random, magnitudes))
		}
	}
	return values
}

// modelCompare orders two values of the same scalar type.
func modelCompare(a, b harness.Value) int {
	if _, ok := a.(*types.AttributeValueMemberN); ok {
		x, _ := new(big.Rat).SetString(modelText(a))
		y, _ := new(big.Rat).SetString(modelText(b))
		return x.Cmp(y)
	}
	return strings.Compare(modelText(a), modelText(b))
}

func modelText(value harness.Value) string {
	switch v := value.(type) {
	case *types.AttributeValueMemberN:
		return v.Value
	case *types.AttributeValueMemberB:
		return string(v.Value)
	default:
		return v.(*types.AttributeValueMemberS).Value
	}
}

// modelPredicate is a condition both as an expression and as Go.
type modelPredicate struct {
	text  string
	holds func(Item) bool
}

var modelAlways = modelPredicate{holds: func(Item) bool { return true }}

func (p modelPredicate) expression() *string {
	if p.text == "" {
		return nil
	}
	return &p.text
}

func (p modelPredicate) filter(items []Item) []Item {
	return slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return !p.holds(item) })
}

func (p modelPredicate) and(q modelPredicate) modelPredicate {
	if p.text == "" {
		return q
	}
	return modelPredicate{p.text + " AND " + q.text, func(item Item) bool { return p.holds(item) && q.holds(item) }}
}

// keyCondition fixes the hash key and some leading sort keys, and often restricts the next one.
func (m *model) keyCondition(index harness.Index, values Item) modelPredicate {
	restricted := m.random.IntN(len(index.Sort) + 1)
	if len(index.Sort) > 0 && restricted == 0 && m.random.IntN(2) == 0 {
		restricted = 1
	}
	condition := modelAlways
	for i, name := range slices.Concat(index.Hash, index.Sort[:restricted]) {
		operator := "="
		if restricted > 0 && i == len(index.Hash)+restricted-1 {
			operator = m.operator(name)
		}
		condition = condition.and(m.comparison(name, operator, values))
	}
	return condition
}

// maybePredicate tests the attribute score one time in three, and is otherwise empty.
func (m *model) maybePredicate(values Item) modelPredicate {
	if m.random.IntN(3) > 0 {
		return modelAlways
	}
	p := m.comparison("score", m.operator("score"), values)
	switch m.random.IntN(4) {
	case 0:
		return modelPredicate{"NOT " + p.text, func(item Item) bool { return !p.holds(item) }}
	case 1:
		return modelPredicate{p.text + " OR attribute_not_exists(score)", func(item Item) bool { return p.holds(item) || item["score"] == nil }}
	default:
		return p
	}
}

func (m *model) operator(attribute string) string {
	operators := []string{"=", "<", "<=", ">", ">=", "BETWEEN"}
	if m.kinds[attribute] != 'N' {
		operators = append(operators, "begins_with", "begins_with")
	}
	return modelPick(m.random, operators)
}

// comparison compares an attribute with random operands, which it adds to values.
func (m *model) comparison(name, operator string, values Item) modelPredicate {
	bind := func(value harness.Value) string {
		placeholder := fmt.Sprint(":v", len(values))
		values[placeholder] = value
		return placeholder
	}
	operand := func() harness.Value {
		if operator != "=" && m.random.IntN(3) == 0 {
			return modelDomain(m.random, m.kinds[name], 1)[0] // Probably between the stored values.
		}
		return m.value(name)
	}
	var text string
	var test func(harness.Value) bool
	switch x := operand(); operator {
	case "begins_with":
		text = fmt.Sprintf("begins_with(%s, %s)", name, bind(x))
		test = func(v harness.Value) bool { return strings.HasPrefix(modelText(v), modelText(x)) }
	case "BETWEEN":
		bounds := []harness.Value{x, operand()}
		slices.SortFunc(bounds, modelCompare)
		text = fmt.Sprintf("%s BETWEEN %s AND %s", name, bind(bounds[0]), bind(bounds[1]))
		test = func(v harness.Value) bool { return modelCompare(v, bounds[0]) >= 0 && modelCompare(v, bounds[1]) <= 0 }
	default:
		text = fmt.Sprintf("%s %s %s", name, operator, bind(x))
		test = func(v harness.Value) bool { return strings.ContainsRune(operator, rune("<=>"[modelCompare(v, x)+1])) }
	}
	return modelPredicate{text, func(item Item) bool { return item[name] != nil && test(item[name]) }}
}
