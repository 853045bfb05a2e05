package catalog_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/log/logtest"
)

func open(t *testing.T, logs *log.Store) *catalog.Catalog {
	c, err := catalog.Open(t.Context(), catalog.Config{Logs: logs, Partitions: 2, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	return c
}

func run(t *testing.T, c *catalog.Catalog) *catalog.Catalog {
	var running sync.WaitGroup
	running.Go(func() { assert.ErrorIs(t, c.Run(t.Context()), context.Canceled) })
	t.Cleanup(running.Wait)
	return c
}

const counters = catalog.Shelf[int]("counters")

func increment(draft *catalog.State) error {
	count, err := counters.Get(draft, "n")
	if count == nil {
		count = new(0)
	}
	return errors.Join(err, counters.Put(draft, "n", new(*count+1)))
}

func TestRivalUpdatesAllCountAndTheLogStaysShort(t *testing.T) {
	logs := logtest.New(t)
	sleeper := open(t, logs)
	const rivals, each = 3, 250
	var updating sync.WaitGroup
	for range rivals {
		c := run(t, open(t, logs))
		updating.Go(func() {
			for range each {
				_, err := c.Update(t.Context(), increment)
				assert.NoError(t, err)
			}
		})
	}
	updating.Wait()

	extent, err := logs.Open("catalog").Extent(t.Context())
	require.NoError(t, err)
	require.Greater(t, extent.First, uint64(1))
	for _, c := range []*catalog.Catalog{run(t, sleeper), run(t, open(t, logs))} {
		state, err := c.Sync(t.Context())
		require.NoError(t, err)
		count, err := counters.Get(state, "n")
		require.NoError(t, err)
		require.Equal(t, rivals*each, *count)
	}
}

func TestLostCatalogIsNotCreatedAgain(t *testing.T) {
	logs := logtest.New(t)
	require.NoError(t, logs.Open("partition.1").Create(t.Context()))
	_, err := catalog.Open(t.Context(), catalog.Config{Logs: logs, Partitions: 1})
	require.ErrorIs(t, err, log.ErrDamaged)
}

func TestNewerFormatIsRefused(t *testing.T) {
	logs := logtest.New(t)
	l := logs.Open("catalog")
	require.NoError(t, l.Create(t.Context()))
	_, err := l.Append(t.Context(), log.Head{}, log.Frame{Body: []byte(`{"Format":2,"Changes":[]}`)})
	require.NoError(t, err)
	_, err = catalog.Open(t.Context(), catalog.Config{Logs: logs, Partitions: 1})
	require.ErrorContains(t, err, "run a newer one")
}

func TestChildIsFollowedOnlyAfterBothParents(t *testing.T) {
	logs := logtest.New(t)
	c := run(t, open(t, logs))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	require.NoError(t, c.OpenRoots(ctx))
	update := func(change func(*catalog.State)) { require.NoError(t, c.Amend(ctx, change)) }
	write := func(id catalog.PartitionID, mark log.Mark) log.Head {
		head, err := logs.Open(id.LogName()).Append(ctx, c.Get().Partitions[id].Origin, log.Frame{Mark: mark, Body: []byte("x")})
		require.NoError(t, err)
		return head
	}
	update(func(draft *catalog.State) { draft.Plan(schema.Everything(), 1, 2) })
	require.NoError(t, logs.Open(catalog.PartitionID(3).LogName()).Create(ctx))
	for _, id := range []catalog.PartitionID{1, 2} {
		end := write(id, log.Final)
		update(func(draft *catalog.State) { draft.Close(id, end) })
		require.Equal(t, id == 2, c.Get().Tiled())
		require.Equal(t, id == 1, c.Get().AwaitsMerge(c.Get().Partitions[1]))
	}
	last := write(3, log.Ordinary)
	require.Greater(t, last.Time, c.Get().Partitions[2].End.Time)

	var mu sync.Mutex
	var order []catalog.PartitionID
	err := c.Follow(ctx, catalog.Cursors{}, func(id catalog.PartitionID, frame log.Frame) error {
		mu.Lock()
		defer mu.Unlock()
		if len(frame.Body) > 0 {
			order = append(order, id)
		}
		if len(order) == 3 {
			cancel()
		}
		return nil
	})
	require.ErrorIs(t, err, context.Canceled)
	require.ElementsMatch(t, []catalog.PartitionID{1, 2}, order[:2])
}

func TestRangeIsRetiredOnceAllItsSuccessorsAreBuilt(t *testing.T) {
	state := catalog.NewState()
	state.NextID = schema.FirstUserID
	table := &schema.Table{Name: "t", Indexes: []schema.Index{{Name: "x", Kind: schema.Global, Backfilling: true}}}
	state.PutTable(table)
	whole := state.Seal().RangesOf(table.Indexes[0].ID)[0]
	state.MarkBuilt(whole.ID)
	require.False(t, state.Tables[table.ID].Indexes[0].Backfilling)

	var halves []schema.ID
	for i := range 2 {
		halves = append(halves, state.AddRange(catalog.IndexRange{
			Table: table.ID, Index: whole.Index, Span: schema.Segment(i, 2), Replaces: []schema.ID{whole.ID},
		}))
	}
	state.MarkBuilt(halves[0])
	require.Contains(t, state.IndexRanges, whole.ID)
	state.MarkBuilt(halves[1])
	require.NotContains(t, state.IndexRanges, whole.ID)
	state.DropTable(table.ID)
	require.Empty(t, state.IndexRanges)
}
