package item_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
)

// A key is a tuple of scalars. These tests compare its bytes with the tuple itself.

func (g generator) tuple() []item.Value {
	types := []item.Type{item.String, item.Number, item.Binary}
	return []item.Value{g.scalar(types[0]), g.scalar(types[1]), g.scalar(types[2])}[:g.IntN(4)]
}

func TestScalarKeysKeepOrderAndAreNeverPrefixes(t *testing.T) {
	g := newGenerator(t)
	for range 20000 {
		kind := item.String + item.Type(g.IntN(3))
		a, b := g.scalar(kind), g.scalar(kind)
		keyA, keyB := a.AppendKey(nil), b.AppendKey(nil)
		require.Equal(t, item.Compare(a, b), bytes.Compare(keyA, keyB), "%x and %x", a, b)
		require.Equal(t, item.Equal(a, b), bytes.HasPrefix(keyA, keyB), "%x and %x", a, b)
		if kind != item.Number {
			require.Equal(t, bytes.HasPrefix(a, b), bytes.HasPrefix(keyA, b.AppendKeyPrefix(nil)), "%x and %x", a, b)
		}
	}
}

func TestListKeysCompareElementByElement(t *testing.T) {
	g := newGenerator(t)
	for range 20000 {
		a, b := g.tuple(), g.tuple()
		copy(b, a[:g.IntN(len(a)+1)]) // so that many lists share their first elements
		keyA, keyB := item.NewList(a).AppendKey(nil), item.NewList(b).AppendKey(nil)
		order := slices.CompareFunc(a, b, item.Compare)
		require.Equal(t, order, bytes.Compare(keyA, keyB), "%x and %x", a, b)
		require.Equal(t, order == 0, bytes.HasPrefix(keyA, keyB), "%x and %x", a, b)

		begins := len(a) >= len(b) && slices.EqualFunc(a[:len(b)], b, item.Equal)
		require.Equal(t, begins, bytes.HasPrefix(keyA, item.NewList(b).AppendKeyPrefix(nil)), "%x and %x", a, b)
	}
}
