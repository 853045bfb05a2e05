package expr_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
)

func parseItem(t testing.TB, json string) item.Item {
	t.Helper()
	var it item.Item
	require.NoError(t, it.UnmarshalJSON([]byte(json)))
	return it
}

func sample(t testing.TB) item.Item {
	return parseItem(t, `{
		"n": {"N": "2"}, "s": {"S": "abc"}, "wide": {"S": "é😀"}, "b": {"B": "AQID"}, "yes": {"BOOL": true},
		"nul": {"NULL": true}, "ss": {"SS": ["a", "b"]}, "ns": {"NS": ["1", "2"]},
		"l": {"L": [{"S": "a"}, {"N": "1"}, {"M": {"x": {"N": "1"}, "y": {"N": "2"}}}]},
		"m": {"M": {"x": {"N": "1"}, "a.b": {"S": "a"}, "l": {"L": []}}}
	}`)
}

// bindings returns a function that makes fresh bindings of the placeholders that all tests share.
func bindings(t testing.TB) func() *expr.Bindings {
	values := parseItem(t, `{
		":1": {"N": "1"}, ":2": {"N": "2.0"}, ":3": {"N": "3"}, ":10": {"N": "10"}, ":huge": {"N": "9e125"},
		":a": {"S": "a"}, ":bc": {"S": "bc"}, ":SS": {"S": "SS"}, ":b12": {"B": "AQI="}, ":yes": {"BOOL": true},
		":setA": {"SS": ["a"]}, ":setBA": {"SS": ["b", "a"]}, ":setC": {"SS": ["c"]}, ":list": {"L": [{"S": "z"}]}
	}`)
	return func() *expr.Bindings {
		b := new(expr.Bindings)
		b.AddName("#dotted", "a.b")
		b.AddName("#n", "n")
		for key, v := range values.All() {
			b.AddValue(string(key), v)
		}
		return b
	}
}

func requireItem(t testing.TB, want, got item.Item, context ...any) {
	t.Helper()
	require.Equal(t, want.String(), got.String(), context...)
	require.Equal(t, []byte(want), []byte(got), "the encoding is not canonical")
}
