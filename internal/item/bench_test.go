package item_test

import (
	"testing"

	"github.com/go-faster/jx"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
)

const order = `{"pk":{"S":"customer#0001234"},"sk":{"S":"order#00000017"},"status":{"S":"shipped"},"total":{"N":"1249.95"},` +
	`"version":{"N":"17"},"paid":{"BOOL":true},"tags":{"SS":["priority","gift"]},` +
	`"address":{"M":{"street":{"S":"12 Mill Lane"},"city":{"S":"Cambridge"},"zip":{"S":"CB2 1RX"}}},` +
	`"lines":{"L":[{"M":{"sku":{"S":"A-1001"},"count":{"N":"2"}}},{"M":{"sku":{"S":"B-2002"},"count":{"N":"1"}}}]},` +
	`"note":{"S":"Leave the parcel with the neighbour at number fourteen"}}`

func BenchmarkReadItem(b *testing.B) {
	text, j := []byte(order), new(jx.Decoder)
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		j.ResetBytes(text)
		if _, err := item.ReadItem(j); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkWriteJSON(b *testing.B) {
	it, err := read(order)
	require.NoError(b, err)
	var w jx.Writer
	b.SetBytes(int64(len(order)))
	b.ReportAllocs()
	for b.Loop() {
		w.Reset()
		it.WriteJSON(&w)
	}
}

func BenchmarkSize(b *testing.B) {
	it, err := read(order)
	require.NoError(b, err)
	for b.Loop() {
		it.Size()
	}
}
