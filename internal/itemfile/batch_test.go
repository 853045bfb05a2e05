package itemfile

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
)

func parsed(t testing.TB, text string) (it item.Item) {
	require.NoError(t, it.UnmarshalJSON([]byte(text)))
	return it
}

func nested(depth int) string {
	return `{"a":` + strings.Repeat(`{"L":[`, depth-1) + `{"SS":["x"]}` + strings.Repeat("]}", depth-1) + "}"
}

func sampleItems(t testing.TB) []item.Item {
	return []item.Item{
		parsed(t, `{}`),
		parsed(t, `{"a":{"S":""},"b":{"B":"AAE="},"c":{"BOOL":true},"d":{"NULL":true},"é":{"M":{"x":{"L":[{"M":{}},{"L":[]},{"S":"é"}]}}}}`),
		parsed(t, `{"bs":{"BS":["","AA=="]},"ns":{"NS":["-1","0","0.5","100"]},"ss":{"SS":["","a","b"]}}`),
		parsed(t, `{"n":{"NS":["1e-130","-9.9999999999999999999999999999999999999e125","1234567890123456789012345678901234567.8"]}}`),
		parsed(t, `{"long":{"S":"`+strings.Repeat("x", 130)+`"}}`),
		parsed(t, nested(item.MaxDepth)),
	}
}

// requireSound fails if ParseBatch accepts anything that JSON could not have said.
func requireSound(t *testing.T, batch []byte) (accepted bool) {
	name, items, err := ParseBatch(batch)
	if err != nil {
		return false
	}
	for _, it := range items {
		require.Equal(t, it, parsed(t, it.String()))
		_ = Check(table, it) // must not panic
	}
	require.Equal(t, batch, NewBatch(name, items))
	return true
}

func TestABatchReadsBack(t *testing.T) {
	name, items, err := ParseBatch(NewBatch("orders", sampleItems(t)))
	require.NoError(t, err)
	require.Equal(t, "orders", name)
	require.Equal(t, sampleItems(t), items)
}

func TestABatchBeyondALimitIsRefused(t *testing.T) {
	holding := func(name string, v item.Value) []item.Item {
		return []item.Item{item.New(item.Attribute{Name: name, Value: v})}
	}
	for name, items := range map[string][]item.Item{
		"count":      slices.Repeat([]item.Item{item.New()}, MaxBatchItems+1),
		"depth":      holding("a", item.Value(parsed(t, nested(item.MaxDepth)))),
		"long name":  holding(strings.Repeat("a", item.MaxNameSize+1), item.NewNull()),
		"empty name": holding("", item.NewNull()),
		"empty set":  holding("a", item.NewSet(item.StringSet, nil)),
		"no item":    {nil},
		"no map":     {item.Item(item.NewString("a"))},
	} {
		_, _, err := ParseBatch(NewBatch("orders", items))
		require.ErrorAs(t, err, new(item.Invalid), name)
	}
}

func TestAGarbledBatchIsRefusedOrSound(t *testing.T) {
	random, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for _, it := range sampleItems(t) {
		whole := NewBatch("t", []item.Item{it})
		for at := range whole {
			requireSound(t, whole[:at])
			for _, b := range []byte{0, 1, 2, 3, 100, 101, 0x80, 0xff, whole[at] - 1, whole[at] + 1, byte(random.Uint32())} {
				garbled := bytes.Clone(whole)
				if garbled[at] = b; requireSound(t, garbled) {
					accepted++
				}
			}
		}
	}
	require.NotZero(t, accepted)
}

func FuzzParseBatch(f *testing.F) {
	for _, it := range sampleItems(f) {
		f.Add(NewBatch("t", []item.Item{it}))
	}
	f.Fuzz(func(t *testing.T, batch []byte) { requireSound(t, batch) })
}
