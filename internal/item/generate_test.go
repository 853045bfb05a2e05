package item_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
)

// generator makes values from a fixed seed, so that a failure repeats.
type generator struct {
	*rand.Rand
	t *testing.T
}

func newGenerator(t *testing.T) generator { return generator{rand.New(rand.NewPCG(1, 2)), t} }

// decimal returns the text of a number in DynamoDB's range, often close to another.
func (g generator) decimal() string {
	digits := []byte{byte('1' + g.IntN(9))}
	for range g.IntN([]int{3, 38}[g.IntN(2)]) {
		digits = append(digits, "001599"[g.IntN(6)])
	}
	exponent := g.IntN(7) - 3
	if g.IntN(3) == 0 {
		exponent = g.IntN(256) - 129
	}
	if g.IntN(30) == 0 {
		return "0"
	}
	return fmt.Sprintf("%s0.%se%d", []string{"", "-"}[g.IntN(2)], digits, exponent)
}

func (g generator) text(alphabet ...string) string {
	text := ""
	for range g.IntN(4) {
		text += alphabet[g.IntN(len(alphabet))]
	}
	return text
}

func (g generator) scalar(t item.Type) item.Value {
	switch t {
	case item.String:
		return item.NewString(g.text("\x00", "\x01", "a", `"`, `\`, "é", "\U0001f9a6"))
	case item.Binary:
		return item.NewBinary([]byte(g.text("\x00", "\x01", "\xfe", "\xff")))
	default:
		return number(g.t, g.decimal())
	}
}

func (g generator) value(depth int) item.Value {
	kinds := item.Map
	if depth == 0 {
		kinds = item.Null
	}
	switch t := item.String + item.Type(g.IntN(int(kinds))); {
	case t.IsScalar():
		return g.scalar(t)
	case t.IsSet():
		return item.NewSet(t, g.several(1, func() item.Value { return g.scalar(t.Member()) }))
	case t == item.Bool:
		return item.NewBool(g.IntN(2) == 0)
	case t == item.Null:
		return item.NewNull()
	case t == item.List:
		return item.NewList(g.several(0, func() item.Value { return g.value(depth - 1) }))
	default:
		return item.Value(g.item(depth - 1))
	}
}

func (g generator) several(least int, next func() item.Value) []item.Value {
	values := make([]item.Value, least+g.IntN(5))
	for i := range values {
		values[i] = next()
	}
	return values
}

func (g generator) item(depth int) item.Item {
	attributes := make([]item.Attribute, g.IntN(6))
	for i := range attributes {
		attributes[i] = item.Attribute{Name: "n" + g.text("a", "b", "\n", "é"), Value: g.value(depth)}
	}
	return item.New(attributes...)
}

func number(t testing.TB, text string) item.Value {
	t.Helper()
	v, err := item.ParseNumber(text)
	require.NoError(t, err, text)
	return v
}

// exact is the model of a number.
func exact(t testing.TB, text string) *big.Rat {
	t.Helper()
	r, ok := new(big.Rat).SetString(text)
	require.True(t, ok, text)
	return r
}

func spelled(v item.Value) string { return string(v.AppendDecimal(nil)) }
