package item_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/go-faster/jx"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
)

func read(text string) (item.Item, error) { return item.ReadItem(jx.DecodeStr(text)) }

func mustRead(t *testing.T, text string) item.Item {
	t.Helper()
	it, err := read(text)
	require.NoError(t, err, text)
	return it
}

func TestJSONRoundTrip(t *testing.T) {
	g := newGenerator(t)
	for range 3000 {
		it := g.item(3)
		require.Equal(t, it, mustRead(t, it.String()))

		// Another library must read the same, whatever its escapes and spacing.
		var tree any
		require.NoError(t, json.Unmarshal([]byte(it.String()), &tree))
		respelled, err := json.MarshalIndent(tree, "", "\t")
		require.NoError(t, err)
		require.Equal(t, it, mustRead(t, string(respelled)))
	}
}

func TestEqualItemsHaveEqualBytes(t *testing.T) {
	long := strings.Repeat("x", 20000) // its length takes three bytes
	require.Equal(t,
		mustRead(t, `{"a":{"NS":["1","2"]},"b":{"M":{"x":{"S":"`+long+`"},"y":{"NULL":true}}}}`),
		mustRead(t, `{"a":{"S":"replaced"},"b":{"M":{"y":{"NULL":true},"x":{"S":"`+long+`","N":null}}},"a":{"NS":["2.0","1e0"]}}`))
}

func TestSize(t *testing.T) {
	for value, want := range map[string]int{
		`{"S":"é"}`: 2, `{"S":""}`: 0, `{"B":"AAEC"}`: 3, `{"BOOL":false}`: 1, `{"NULL":true}`: 1,
		`{"SS":["a","bc"]}`: 3, `{"NS":["1","100"]}`: 4,
		`{"L":[]}`: 3, `{"L":[{"S":"ab"},{"N":"1"}]}`: 9,
		`{"M":{}}`: 3, `{"M":{"key":{"S":"ab"}}}`: 9,
	} {
		require.Equal(t, len("name")+want, mustRead(t, `{"name":`+value+`}`).Size(), value)
	}
}

func TestTooLargeAgreesWithSize(t *testing.T) {
	g := newGenerator(t)
	for range 1000 {
		it := g.item(3)
		require.LessOrEqual(t, it.Size(), 2*len(it))
	}
	// Empty lists count for the most, beside their encoding.
	const fitting = (item.MaxSize - len("a") - 3) / 4
	for count, want := range map[int]bool{1: false, fitting: false, fitting + 1: true} {
		it := mustRead(t, `{"a":{"L":[{"L":[]}`+strings.Repeat(`,{"L":[]}`, count-1)+`]}}`)
		require.Equal(t, want, it.TooLarge(), count)
	}
}

func nested(levels int) string {
	return strings.Repeat(`{"L":[`, levels-1) + `{"NULL":true}` + strings.Repeat(`]}`, levels-1)
}

func TestInvalidValuesAreReadToTheirEnd(t *testing.T) {
	require.Equal(t, item.MaxDepth, mustRead(t, `{"a":`+nested(item.MaxDepth)+`}`).Get("a").Depth())
	for value, message := range map[string]string{
		`{}`:                            "AttributeValue is empty",
		`null`:                          "AttributeValue is empty",
		`{"S":"a","N":"1"}`:             "more than one datatypes",
		`{"NULL":false}`:                "must have the value of true",
		`{"M":{"":{"S":"a"}}}`:          "Empty attribute name",
		`{"SS":[]}`:                     "An string set  may not be empty",
		`{"SS":["b","a","b"]}`:          `Input collection ["a", "b", "b"] contains duplicates.`,
		`{"BS":["/w==","AA==","AA=="]}`: `Input collection ["AA==","/w==","AA=="]of type BS contains duplicates.`,
		`{"NS":["1","1.0"]}`:            "Input collection contains duplicates.",
		`{"NS":["1","x"]}`:              "cannot be converted to a numeric value: x",
		nested(item.MaxDepth + 1):       "Nesting Levels",
	} {
		j := jx.DecodeStr(`{"a":` + value + `,"b":{"S":""}} true`)
		_, err := item.ReadItem(j)
		require.ErrorAs(t, err, new(item.Invalid), value)
		require.ErrorContains(t, err, message)
		require.Equal(t, jx.Bool, j.Next(), value)
	}
}

func TestUnreadableValues(t *testing.T) {
	for _, value := range []string{`"a"`, `{"S":1}`, `{"N":1}`, `{"B":"*"}`, `{"SS":"a"}`, `{"BS":[null]}`, "{\"S\":\"\xff\"}", `{"L":[{"S":"a"},]}`, `{"M":{"a":`} {
		_, err := read(`{"a":` + value + `}`)
		require.Error(t, err, value)
		require.False(t, errors.As(err, new(item.Invalid)), value)
	}
}

func FuzzReadItem(f *testing.F) {
	f.Add(`{"b":{"M":{"x":{"L":[{"N":"1e3"},{"BS":["AA==",""]}]}}},"a":{"SS":["\ud83e\udda6"]},"c":{"NULL":true}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if it, err := read(text); err == nil {
			require.True(t, json.Valid([]byte(it.String())))
			require.Equal(t, it, mustRead(t, it.String()))
		}
	})
}
