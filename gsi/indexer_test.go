package gsi_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/gsi"
	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
)

type ids = []catalog.PartitionID

func TestBackfillsUnderWrites(t *testing.T) {
	r := newRig(t, 3)
	r.dumping = func(catalog.PartitionID) { r.write(20) }
	r.write(50)
	r.start()
	for _, name := range []string{"a", "b"} { // the second joins a tail that is running
		var writing sync.WaitGroup
		writing.Go(func() { r.write(200) })
		r.addIndex(name)
		writing.Wait()
		r.requireMatch()
	}
	require.Equal(t, ids{1, 2, 3, 1, 2, 3}, r.dumps())

	r.stop()
	held, err := gsi.Held(r.db.Reader)
	require.NoError(t, err)
	require.Len(t, held, 2)
	for _, at := range held {
		require.Equal(t, r.heads, at)
	}
}

func TestBackfillPinsTheLogUntilItEnds(t *testing.T) {
	r := newRig(t, 2)
	pinned := func(want int) bool {
		_, met := r.pins.AwaitFor(t.Context(), patience, func(pins int) bool { return pins == want })
		return met
	}
	r.dumping = func(catalog.PartitionID) {
		assert.True(t, pinned(1))
		r.write(20)
		r.trim()
	}
	r.write(50)
	r.start()
	r.addIndex("a")
	r.requireMatch()
	require.Equal(t, ids{1, 2}, r.dumps())
	require.True(t, pinned(0))
}

func TestRestartedIndexerRebuildsOnlyIfItIsBehindATrim(t *testing.T) {
	r := newRig(t, 2)
	r.write(50)
	r.start()
	r.addIndex("a")
	r.requireMatch()

	r.stop()
	r.trim()
	r.write(50)
	r.start()
	r.requireMatch()
	require.Equal(t, ids{1, 2}, r.dumps())

	r.stop()
	r.write(50) // with deletes, whose entries must not stay as ghosts
	r.trim()
	r.start()
	r.requireMatch()
	require.Equal(t, ids{1, 2, 1, 2}, r.dumps())
}

func TestBackfillOutlastsReshaping(t *testing.T) {
	for name, c := range map[string]struct {
		parents  ids
		children []schema.Span
		dumps    ids
	}{
		"split of a partition that is read":   {ids{1}, []schema.Span{schema.Segment(0, 4), schema.Segment(1, 4)}, ids{1, 2}},
		"split of a partition that is unread": {ids{2}, []schema.Span{schema.Segment(2, 4), schema.Segment(3, 4)}, ids{1, 3, 4}},
		"merge of the two":                    {ids{1, 2}, []schema.Span{schema.Everything()}, ids{1, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2)
			r.dumping = func(id catalog.PartitionID) {
				if r.write(20); id == 1 {
					r.reshape(c.parents, c.children...)
					r.write(20)
				}
			}
			r.write(50)
			r.start()
			r.addIndex("a")
			r.requireMatch()
			r.write(20)
			r.requireMatch()
			require.Equal(t, c.dumps, r.dumps())
		})
	}
}
