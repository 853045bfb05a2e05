package placement

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/gsi"
	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/partition"
)

const gib = 1 << 30

// world stands in for the services. They obey the catalog, and take a few ticks to copy anything.
type world struct {
	testing.TB
	random  *rand.Rand
	state   *catalog.State
	members []Member
	now     time.Time
	census  Census

	bytes, rate float64 // spread evenly over the hash space
	hotHash     uint64
	hotRate     float64
	indexBytes  map[schema.ID]float64
	copied      map[copyOf]bool

	steps []Step
	moved float64 // the part of the hash space that has changed owner
}

type copyOf struct {
	Unit
	on catalog.ServiceID
}

func newWorld(t testing.TB, seed uint64, partitions int, tuning Tuning) *world {
	w := &world{
		TB: t, random: rand.New(rand.NewPCG(seed, 0)), state: catalog.NewState(), now: time.Unix(1e9, 0),
		indexBytes: map[schema.ID]float64{}, copied: map[copyOf]bool{},
	}
	w.edit(func(draft *catalog.State) error {
		draft.NextPartition, draft.NextID = 1, schema.FirstUserID
		for i := range partitions {
			draft.Plan(schema.Segment(i, partitions)).Phase = catalog.Active
		}
		return nil
	})
	w.tune(tuning)
	return w
}

// edit reports whether the catalog changed.
func (w *world) edit(change func(*catalog.State) error) bool {
	before, draft := w.state, w.state.Clone()
	require.NoError(w, change(draft))
	w.state = draft.Seal()
	return !maps.Equal(before.Partitions, draft.Partitions) || !maps.Equal(before.IndexRanges, draft.IndexRanges) || !maps.Equal(before.Records, draft.Records)
}

func (w *world) tune(change Tuning) {
	w.edit(func(draft *catalog.State) error {
		settings, _, err := Load(draft)
		require.NoError(w, err)
		settings.Tuning, err = settings.With(change)
		require.NoError(w, err)
		return settings.Save(draft)
	})
}

func (w *world) join(role Role, weights ...float64) (last catalog.ServiceID) {
	for _, weight := range weights {
		last = catalog.ServiceID(fmt.Sprintf("%s-%08x", role, w.random.Uint32()))
		w.members = append(w.members, Member{ID: last, Role: role, Weight: weight})
	}
	return last
}

func (w *world) kill(id catalog.ServiceID) {
	w.members = slices.DeleteFunc(w.members, func(m Member) bool { return m.ID == id })
}

func (w *world) addIndexes(n int, bytes float64) {
	w.edit(func(draft *catalog.State) error {
		for range n {
			table := &schema.Table{Indexes: []schema.Index{{Kind: schema.Global}}}
			draft.PutTable(table)
			w.indexBytes[table.Indexes[0].ID] = bytes
		}
		return nil
	})
}

func width(span schema.Span) float64 {
	return float64(span.End.Hash()-span.Start.Hash()) / math.MaxUint64
}

func (w *world) status(p *catalog.Partition, owning bool) partition.Status {
	status := partition.Status{Partition: p.ID, Owning: owning}
	// Estimates are a little off, differently each time.
	status.Size = partition.Size{Bytes: uint64(w.bytes * width(p.Span) * (0.995 + w.random.Float64()/100)), Middle: p.Span.Halfway()}
	if owning {
		rate := w.rate * width(p.Span) * (0.99 + w.random.Float64()/50)
		status.Load = partition.Load{Rate: rate, Middle: p.Span.Halfway()}
		if hot := schema.HashBoundary(w.hotHash); w.hotRate > rate && p.Span.Contains(hot) {
			status.Load = partition.Load{Rate: rate + w.hotRate, Edges: hot.Edges()}
		}
		status.Load.Peak = status.Load.Rate
	}
	return status
}

func (w *world) view() View {
	view := View{Members: w.members, Reports: map[catalog.ServiceID]Report{}, Now: w.now}
	view.Lost = w.census.Take(view)
	for _, m := range w.members {
		view.Reports[m.ID] = Report{Sizes: map[schema.ID]gsi.Size{}}
	}
	for _, id := range slices.Sorted(maps.Keys(w.state.Partitions)) {
		p := w.state.Partitions[id]
		for _, holder := range append([]catalog.ServiceID{p.Owner}, p.Standbys...) {
			if report, alive := view.Reports[holder]; alive && p.Phase == catalog.Active && w.copied[copyOf{Unit{Partition: id}, holder}] {
				report.Replicas = append(report.Replicas, w.status(p, holder == p.Owner))
				view.Reports[holder] = report
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(w.state.IndexRanges)) {
		r := w.state.IndexRanges[id]
		for _, holder := range r.Holders {
			if report, alive := view.Reports[holder]; alive && w.copied[copyOf{Unit{Range: id}, holder}] {
				bytes := uint64(w.indexBytes[r.Index] * width(r.Span))
				report.Indexer.Live, report.Sizes[id] = append(report.Indexer.Live, id), gsi.Size{Bytes: bytes, Lower: bytes / 2}
				view.Reports[holder] = report
			}
		}
	}
	return view
}

// work is the services' turn. It reports whether any is still copying.
func (w *world) work(draft *catalog.State) (copying bool) {
	copied := map[copyOf]bool{}
	copyTo := func(unit Unit, holders ...catalog.ServiceID) (some bool) {
		for _, holder := range holders {
			c := copyOf{unit, holder}
			copied[c] = w.copied[c] || w.random.IntN(2) == 0
			some, copying = some || copied[c], copying || !w.copied[c]
		}
		return some
	}
	for _, p := range w.state.Active() {
		holders := append([]catalog.ServiceID{p.Owner}, p.Standbys...)
		copyTo(Unit{Partition: p.ID}, holders...)
		if len(p.Children) > 0 {
			draft.Close(p.ID, log.Head{Time: w.now.UnixNano(), Mark: log.Final})
			for _, holder := range holders {
				for _, child := range p.Children {
					copied[copyOf{Unit{Partition: child}, holder}] = true
				}
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(w.state.IndexRanges)) {
		if copyTo(Unit{Range: id}, w.state.IndexRanges[id].Holders...) {
			draft.MarkBuilt(id)
		}
	}
	w.copied = copied
	return copying
}

// tick reports whether anything happened.
func (w *world) tick() bool {
	w.now = w.now.Add(time.Second)
	var copying bool
	worked := w.edit(func(draft *catalog.State) error {
		copying = w.work(draft)
		return nil
	})
	before, view := w.state, w.view()
	repaired := w.edit(func(draft *catalog.State) error { return Repair(draft, view) })
	for _, p := range w.state.Active() {
		require.NotContains(w, p.Standbys, p.Owner)
		if was := before.Partitions[p.ID]; was.Owner != "" && was.Owner != p.Owner {
			w.moved += width(p.Span)
			require.True(w, view.caughtUp(p.Owner, p.ID) || !view.Alive(was.Owner), "partition %d went to a cold writer", p.ID)
		}
	}
	return w.edit(func(draft *catalog.State) error {
		steps, err := Rebalance(draft, view)
		w.steps = append(w.steps, steps...)
		return err
	}) || repaired || worked || copying
}

// settle runs until the catalog has been left alone for a while, and returns the steps taken.
func (w *world) settle() []Step {
	w.steps, w.moved = nil, 0
	for ticks, quiet := 0, 0; quiet < 3; ticks++ {
		require.Less(w, ticks, 500, "the cluster never comes to rest")
		if quiet++; w.tick() {
			quiet = 0
		}
	}
	require.True(w, w.state.Tiled())
	return w.steps
}

func (w *world) after(d time.Duration) []Step {
	w.now = w.now.Add(d)
	return w.settle()
}

func (w *world) order(step Step) {
	view := w.view()
	w.edit(func(draft *catalog.State) (err error) {
		step, err = Order(draft, view, step)
		return err
	})
	w.settle()
	done, err := step.Done(w.state, w.view())
	require.NoError(w, err)
	require.True(w, done)
}

// shares returns each writer's part of the hash space, and its number of partitions.
func (w *world) shares() (data map[catalog.ServiceID]float64, count map[catalog.ServiceID]int) {
	data, count = map[catalog.ServiceID]float64{}, map[catalog.ServiceID]int{}
	for _, p := range w.state.Active() {
		data[p.Owner] += width(p.Span)
		count[p.Owner]++
	}
	return data, count
}
