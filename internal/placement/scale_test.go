package placement

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// manyIndexes returns a settled cluster with one writer, two indexers and n empty indexes.
func manyIndexes(t testing.TB, n int) *world {
	w := newWorld(t, 1, 1, Tuning{})
	w.join(Writer, 1)
	w.join(Indexer, 1, 1)
	w.addIndexes(n, 0)
	w.settle()
	return w
}

func TestALargeIndexSplitsAmongThousands(t *testing.T) {
	w := manyIndexes(t, 2*MostPartitions)
	w.addIndexes(1, 4096*gib)
	w.join(Indexer, 1, 1)
	require.Positive(t, reshapings(w.settle()))
}

func TestANewIndexerTakesItsShareOfThousands(t *testing.T) {
	const indexes = 3000
	w := manyIndexes(t, indexes)
	third := w.join(Indexer, 1)
	moves := len(w.settle())
	require.InDelta(t, copies*indexes/3, moves, slack*indexes)
	require.Len(t, w.view().Reports[third].Indexer.Live, moves)
}

// The leader repairs at each change to the catalog, and rebalances twice a second. A thousand tables may have 20,000 indexes.
func BenchmarkManyIndexes(b *testing.B) {
	w := manyIndexes(b, 20_000)
	settled := w.view()
	w.join(Indexer, 1)
	grown := w.view()
	b.Run("repair", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, Repair(w.state, settled)) // which has nothing to edit
		}
	})
	b.Run("rebalance", func(b *testing.B) {
		for b.Loop() {
			_, err := Rebalance(w.state, settled)
			require.NoError(b, err)
		}
	})
	b.Run("forecast for a new indexer", func(b *testing.B) {
		settings, _, _ := Load(w.state)
		for b.Loop() {
			_, err := Forecast(w.state, grown, settings)
			require.NoError(b, err)
		}
	})
}
