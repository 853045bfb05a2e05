package placement

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
)

func TestAFourthWriterTakesAboutAQuarter(t *testing.T) {
	for _, c := range []struct {
		policy     string
		partitions int
		bytes      float64
	}{
		{"fixed", 4, gib}, {"fixed", 12, gib}, {"fixed", 16, 0}, {"fixed", 64, gib}, {"proportional", 1, gib}, {"proportional", 12, 0},
		{"dynamic", 12, 0}, {"dynamic", 64, 0}, {"dynamic", 1, 3 * gib}, {"dynamic", 3, 6 * gib}, {"dynamic", 1, 100 * gib},
	} {
		t.Run(fmt.Sprint(c.policy, c.partitions, "x", c.bytes/gib), func(t *testing.T) {
			for seed := range uint64(5) {
				w := newWorld(t, seed, c.partitions, Tuning{Policy: c.policy})
				w.bytes = c.bytes
				w.join(Writer, 1, 1, 1)
				w.settle()
				fourth := w.join(Writer, 1)
				w.settle()
				data, _ := w.shares()
				require.InDelta(t, 0.25, data[fourth], 0.07, "seed %d", seed)
				require.LessOrEqual(t, w.moved, 1.0/3, "seed %d", seed)
				require.Empty(t, w.after(time.Hour), "seed %d", seed)
			}
		})
	}
}

func TestWeights(t *testing.T) {
	for policy := range policies {
		w := newWorld(t, 1, 16, Tuning{Policy: policy})
		w.bytes = 8 * gib
		heavy := w.join(Writer, 1, 3)
		w.settle()
		data, _ := w.shares()
		require.InDelta(t, 0.75, data[heavy], 0.04, policy)
	}
}

func TestCountsFollowTheSettings(t *testing.T) {
	w := newWorld(t, 1, 1, Tuning{Policy: "proportional"})
	for _, writers := range []int{1, 2, 3, 4, 3, 2} {
		if writers > len(w.members) {
			w.join(Writer, 1)
		} else {
			w.kill(w.members[0].ID)
			require.Empty(t, w.settle(), "the writer may only be restarting")
		}
		w.after(2 * grace)
		_, count := w.shares()
		require.Equal(t, slices.Repeat([]int{4}, writers), slices.Collect(maps.Values(count)))
	}
	for _, n := range []int{21, 2} {
		w.tune(Tuning{Policy: "fixed", Partitions: n})
		settings, _, err := Load(w.state)
		require.NoError(t, err)
		plan, err := Forecast(w.state, w.view(), settings)
		require.NoError(t, err)
		require.Equal(t, reshapings(plan), reshapings(w.settle()))
		require.Len(t, w.state.Active(), n)
	}
}

func reshapings(steps []Step) int {
	return len(slices.DeleteFunc(steps, func(s Step) bool { return s.Action != Split && s.Action != Merge }))
}

func TestDynamicFollowsSize(t *testing.T) {
	w := newWorld(t, 1, 3, Tuning{})
	w.bytes, w.rate = 60*gib, 100_000
	w.join(Writer, 1)
	require.Empty(t, w.settle(), "a lone writer is not split")

	w.rate = 0
	w.join(Writer, 1)
	w.settle()
	for _, p := range w.state.Active() {
		require.LessOrEqual(t, w.bytes*width(p.Span), 4.0*gib)
	}
	w.bytes /= 8
	require.Empty(t, w.after(time.Hour), "far below the split size is still far above the merge size")

	w.bytes = 0
	for range 10 {
		w.after(2 * rest)
	}
	require.Len(t, w.state.Active(), 3, "the pre-split count is the floor")
}

func TestDynamicSpreadsLoadOverWriters(t *testing.T) {
	w := newWorld(t, 1, 1, Tuning{})
	w.rate = 80_000
	w.join(Writer, 1, 1, 1, 1)
	w.settle()
	data, _ := w.shares()
	require.Len(t, data, 4)
	require.Len(t, w.state.Active(), 4, "more would only add fsyncs")
}

func TestDynamicIsolatesAHotKey(t *testing.T) {
	w := newWorld(t, 1, 4, Tuning{})
	w.join(Writer, 1, 1, 1)
	w.settle()
	w.hotHash, w.hotRate, w.rate = 0x1234_5678_9abc_def0, 20_000, 4000
	w.settle()
	hot := w.state.Locate(schema.HashBoundary(w.hotHash))
	require.Equal(t, schema.Span{Start: schema.HashBoundary(w.hotHash), End: schema.HashBoundary(w.hotHash + 1)}, hot.Span)
	_, count := w.shares()
	require.Equal(t, 1, count[hot.Owner], "it has a writer to itself")
	require.Empty(t, w.after(time.Hour))

	w.hotRate, w.rate = 0, 0
	w.after(time.Hour)
	w.after(time.Hour)
	require.Len(t, w.state.Active(), 4)
}

func TestAnOperatorsWorkStands(t *testing.T) {
	for policy := range policies {
		t.Run(policy, func(t *testing.T) {
			w := newWorld(t, 1, 8, Tuning{Policy: policy})
			w.join(Writer, 1, 1)
			w.settle()
			p := w.state.Active()[0]
			w.order(Step{Action: Move, Unit: Unit{Partition: p.ID}, To: p.Standbys[0]})
			w.order(Step{Action: Split, Unit: Unit{Partition: w.state.Active()[7].ID}})
			w.after(pinLife / 2)
			require.Len(t, w.state.Active(), 9)
			require.Equal(t, p.Standbys[0], w.state.Active()[0].Owner)
			for range 2 {
				w.order(Step{Action: Merge, Unit: Unit{Partition: w.state.Active()[3].ID}, With: Unit{Partition: w.state.Active()[2].ID}})
			}
			require.Len(t, w.state.Active(), 7)
		})
	}
}

func TestAMergeBeginsOnOneOwnerAndStandby(t *testing.T) {
	for seed := range uint64(20) {
		w := newWorld(t, seed, 8, Tuning{Policy: "fixed"})
		w.join(Writer, 1, 1, 1, 1)
		w.settle()
		w.tune(Tuning{Partitions: 1})
		w.settle()
		require.Len(t, w.state.Active(), 1)
		for _, p := range w.state.Partitions {
			if len(p.Parents) == 2 {
				a, b := w.state.Partitions[p.Parents[0]], w.state.Partitions[p.Parents[1]]
				require.Equal(t, a.Owner, b.Owner)
				require.Equal(t, a.Standbys, b.Standbys)
			}
		}
	}
}

func TestDrain(t *testing.T) {
	w := newWorld(t, 1, 9, Tuning{})
	w.join(Writer, 1, 1, 1)
	w.join(Indexer, 1, 1, 1)
	w.addIndexes(3, 0)
	w.settle()
	for _, job := range []Role{Writer, Indexer} {
		services := w.view().Able(job)
		for _, m := range services[:2] {
			w.edit(func(draft *catalog.State) error { return Drain(draft, w.view(), m.ID, false) })
			w.settle()
			require.True(t, Emptied(w.state, w.view(), m.ID))
		}
		require.ErrorContains(t, Drain(w.state.Clone(), w.view(), services[2].ID, false), "No other")
	}
	w.kill(w.members[2].ID)
	w.settle()
	for _, p := range w.state.Active() {
		require.True(t, w.view().serves(p), "a drained writer is better than none")
	}
}

func TestIndexesSpreadWholeBeforeTheySplit(t *testing.T) {
	held := func(w *world) (bytes []float64) {
		byHolder := map[catalog.ServiceID]float64{}
		for _, r := range w.state.IndexRanges {
			require.Len(t, r.Holders, copies)
			for _, id := range r.Holders {
				byHolder[id] += w.indexBytes[r.Index] * width(r.Span) / gib
			}
		}
		return slices.Sorted(maps.Values(byHolder))
	}
	w := newWorld(t, 1, 1, Tuning{})
	w.join(Writer, 1)
	w.join(Indexer, 1, 1)
	w.addIndexes(4, 8*gib)
	w.settle()
	w.join(Indexer, 1, 1)
	require.Zero(t, reshapings(w.settle()))
	require.Equal(t, []float64{16, 16, 16, 16}, held(w))

	w.join(Indexer, slices.Repeat([]float64{1}, 12)...)
	w.settle()
	require.Equal(t, slices.Repeat([]float64{4}, 16), held(w))

	clear(w.indexBytes)
	w.after(2 * rest)
	require.Len(t, w.state.IndexRanges, 4)
}

// The figures in docs/partitioning.md are this test's log.
func TestAHundredWriters(t *testing.T) {
	for _, c := range []struct {
		policy     string
		partitions int
	}{{"fixed", 800}, {"dynamic", 1}, {"proportional", 1}} {
		t.Run(c.policy, func(t *testing.T) {
			w := newWorld(t, 1, c.partitions, Tuning{Policy: c.policy})
			w.bytes = 1500 * gib
			w.join(Writer, 1)
			w.settle()
			for _, more := range []int{9, 40, 49} {
				w.join(Writer, slices.Repeat([]float64{1}, more)...)
				w.settle()
			}
			w.join(Writer, 1)
			w.settle()
			data, _ := w.shares()
			shares := slices.Sorted(maps.Values(data))
			t.Logf("%d partitions; the last writer moved %.2f%% of the data; writers hold %.2f to %.2f of their share",
				len(w.state.Active()), 100*w.moved, 100*shares[0], 100*shares[99])
			require.Less(t, w.moved, 0.02)
			require.InDelta(t, 0.01, shares[0], 0.005)
			require.InDelta(t, 0.01, shares[99], 0.006)

			// Writers die at any step of the rebalancing that earlier deaths began.
			for range 10 {
				w.kill(w.members[w.random.IntN(len(w.members))].ID)
				w.now = w.now.Add(grace)
				w.tick()
				w.tick()
			}
			w.settle()
			w.after(2 * grace)
			standbys, view := map[catalog.ServiceID]int{}, w.view()
			for _, p := range w.state.Active() {
				require.True(t, view.serves(p) && len(p.Standbys) == 1 && view.caughtUp(p.Standbys[0], p.ID))
				standbys[p.Standbys[0]]++
			}
			require.LessOrEqual(t, slices.Max(slices.Collect(maps.Values(standbys))), 2*len(w.state.Active())/len(w.members))
			require.Empty(t, w.after(time.Hour))
		})
	}
}
