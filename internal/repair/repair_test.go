package repair_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/repair"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/verify"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/log/logtest"
)

var silent = slog.New(slog.DiscardHandler)

// world is a real log and catalog, in which the test plays the partitions' owners. it/damage has real services.
type world struct {
	*testing.T
	logs  *log.Store
	data  string
	heads map[catalog.PartitionID][]log.Head
}

func newWorld(t *testing.T, partitions int) *world {
	t.Parallel()
	w := &world{T: t, logs: logtest.New(t), data: t.TempDir(), heads: map[catalog.PartitionID][]log.Head{}}
	w.withCatalog(partitions, func(cat *catalog.Catalog) { require.NoError(t, cat.OpenRoots(t.Context())) })
	return w
}

func (w *world) withCatalog(partitions int, use func(*catalog.Catalog)) {
	cat, err := catalog.Open(w.Context(), catalog.Config{Logs: w.logs, Partitions: partitions, Exclusive: true, Logger: silent})
	require.NoError(w, err)
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(w.Context())
	defer cancel()
	running.Go(func() { _ = cat.Run(ctx) })
	use(cat)
}

func (w *world) change(edit func(*catalog.State)) (state *catalog.State) {
	w.withCatalog(0, func(cat *catalog.Catalog) {
		require.NoError(w, cat.Amend(w.Context(), edit))
		state = cat.Get()
	})
	return state
}

// append adds a frame for each mark, and returns the last.
func (w *world) append(id catalog.PartitionID, marks ...log.Mark) log.Head {
	state := w.change(func(*catalog.State) {})
	head := state.Partitions[id].Origin
	if known := w.heads[id]; known != nil {
		head = known[len(known)-1]
	}
	for _, mark := range marks {
		var err error
		head, err = w.logs.Open(id.LogName()).Append(w.Context(), head, log.Frame{Mark: mark, Catalog: state.Version})
		require.NoError(w, err)
		w.heads[id] = append(w.heads[id], head)
	}
	return head
}

func (w *world) close(id catalog.PartitionID) {
	end := w.append(id, log.Ordinary, log.Ordinary, log.Final)
	for _, child := range w.change(func(draft *catalog.State) { draft.Close(id, end) }).Partitions[id].Children {
		require.NoError(w, w.logs.Open(child.LogName()).Create(w.Context()))
	}
}

func (w *world) snapshot(id catalog.PartitionID, at log.Head) {
	_, err := w.logs.Open("snapshot.test").WriteBundle(w.Context(), log.Head{Hash: at.Hash}, func(func(log.Change) error) error { return nil })
	require.NoError(w, err)
	w.change(func(draft *catalog.State) {
		draft.EditPartition(id).Snapshot = &catalog.Snapshot{Log: "snapshot.test", At: at}
	})
}

func (w *world) lose(name string, seq uint64) {
	stream, err := w.logs.JetStream.Stream(w.Context(), "MILLRACE_"+name)
	require.NoError(w, err)
	require.NoError(w, stream.DeleteMsg(w.Context(), seq))
}

// meddling lets a test act, or fail, just before a stream is created or deleted.
type meddling struct {
	jetstream.JetStream
	before func(action string) error
}

func (m meddling) CreateStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	if err := m.before("create " + config.Name); err != nil {
		return nil, err
	}
	return m.JetStream.CreateStream(ctx, config)
}

func (m meddling) DeleteStream(ctx context.Context, name string) error {
	if err := m.before("delete " + name); err != nil {
		return err
	}
	return m.JetStream.DeleteStream(ctx, name)
}

func undisturbed(string) error { return nil }

func (w *world) repair(consent repair.Cost, before func(action string) error) error {
	_, err := repair.Run(w.Context(), repair.Config{
		Data: w.data, Logs: &log.Store{JetStream: meddling{w.logs.JetStream, before}, Replicas: 1}, Exclusive: true, Consent: consent,
		Say: func(heading, text string) { w.Log(heading, text) }, Logger: silent,
	})
	return err
}

func (w *world) damage(tallies ...verify.Tally) (found []verify.Finding) {
	w.withCatalog(0, func(cat *catalog.Catalog) {
		report, err := verify.Compare(w.Context(), cat, tallies)
		require.NoError(w, err)
		found = report.Damage
	})
	return found
}

// withCoveredHole has a log of three frames that has lost the second, and a snapshot after them.
func withCoveredHole(t *testing.T) *world {
	w := newWorld(t, 1)
	w.snapshot(1, w.append(1, log.Ordinary, log.Ordinary, log.Ordinary))
	w.lose("PARTITION_1", 2)
	return w
}

func TestWriteDuringARepairIsKept(t *testing.T) {
	w := withCoveredHole(t)
	var late log.Head
	require.ErrorContains(t, w.repair(repair.History, func(action string) error {
		if strings.HasPrefix(action, "create MILLRACE_SNAPSHOT") {
			late = w.append(1, log.Ordinary)
		}
		return nil
	}), "run it again")
	require.NoError(t, w.repair(repair.History, undisturbed))
	require.Equal(t, late, w.change(func(*catalog.State) {}).Partitions[1].Snapshot.At)
}

var errCut = errors.New("interrupted")

// cutAt fails every action from the nth that contains a text.
func cutAt(n int, text string) func(string) error {
	return func(action string) error {
		if strings.Contains(action, text) {
			n--
		}
		if n <= 0 {
			return errCut
		}
		return nil
	}
}

func TestInterruptedRepairIsTakenUpAgain(t *testing.T) {
	for step := 1; step <= 4; step++ { // the log is deleted and created twice
		t.Run(fmt.Sprint("step ", step), func(t *testing.T) {
			w := withCoveredHole(t)
			require.ErrorIs(t, w.repair(repair.History, cutAt(step, "MILLRACE_PARTITION_1")), errCut)
			require.NotEmpty(t, w.damage())
			require.NoError(t, w.repair(repair.History, undisturbed))
			require.Empty(t, w.damage())
			source := w.logs.Open("partition.1")
			extent, err := source.Extent(t.Context())
			require.NoError(t, err)
			require.Equal(t, log.Extent{First: 4, Last: 3}, extent)

			require.NoError(t, source.Delete(t.Context()))
			require.Equal(t, repair.NeedsConsent{Cost: repair.Writes}, w.repair(repair.History, undisturbed), "a later loss is not excused")
		})
	}
}

func TestStoreIsSetAsideThoughTheLossyRepairWasInterrupted(t *testing.T) {
	w := newWorld(t, 2)
	require.NoError(t, os.Mkdir(filepath.Join(w.data, "tables"), 0o700))
	w.append(1, log.Ordinary, log.Ordinary, log.Ordinary)
	w.snapshot(2, w.append(2, log.Ordinary, log.Ordinary, log.Ordinary))
	w.lose("PARTITION_1", 2)
	w.lose("PARTITION_2", 2)
	require.ErrorIs(t, w.repair(repair.Writes, cutAt(1, "create MILLRACE_SNAPSHOT_2")), errCut)
	require.NoError(t, w.repair(repair.History, undisturbed))
	require.NoDirExists(t, filepath.Join(w.data, "tables"))
	aside, err := filepath.Glob(filepath.Join(w.data, "tables.aside-*"))
	require.NoError(t, err)
	require.Len(t, aside, 1)
}

// lastAnswers has no answer about any partition's log but one.
type lastAnswers struct{ jetstream.JetStream }

func (l lastAnswers) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	if strings.Contains(name, "PARTITION") && name != "MILLRACE_PARTITION_32" {
		return nil, context.DeadlineExceeded
	}
	return l.JetStream.Stream(ctx, name)
}

func TestShortCatalogIsFoundThoughSomeLogsDoNotAnswer(t *testing.T) {
	w := newWorld(t, 32)
	before := w.change(func(*catalog.State) {})
	w.change(func(draft *catalog.State) { draft.NewID() })
	w.append(32, log.Ordinary)
	require.NoError(t, catalog.Rewrite(t.Context(), w.logs, before))
	w.logs = &log.Store{JetStream: lastAnswers{w.logs.JetStream}, Replicas: 1}
	w.withCatalog(0, func(cat *catalog.Catalog) {
		require.ErrorIs(t, repair.CheckCatalog(t.Context(), cat, w.data, silent), log.ErrDamaged)
	})
}

func TestAncestorOfAnUnfinishedMergeIsNotDeleted(t *testing.T) {
	w := newWorld(t, 1)
	w.change(func(draft *catalog.State) {
		draft.Plan(schema.Segment(0, 2), 1)
		draft.Plan(schema.Segment(1, 2), 1)
	})
	w.close(1)
	w.change(func(draft *catalog.State) { draft.Plan(schema.Everything(), 2, 3) })
	w.close(2)
	w.lose("PARTITION_1", 2)
	require.ErrorContains(t, w.repair(repair.Writes, undisturbed), "partition 2 is half of an unfinished merge")
}

func TestCatalogIsNotCutShortOfWhatADamagedLogNeeds(t *testing.T) {
	w := newWorld(t, 1)
	before := w.change(func(*catalog.State) {})
	w.change(func(draft *catalog.State) { draft.NewID() })
	w.append(1, log.Ordinary, log.Ordinary)
	require.NoError(t, catalog.Rewrite(t.Context(), w.logs, before))
	w.lose("PARTITION_1", 2)
	require.ErrorContains(t, w.repair(repair.Writes, undisturbed), "restore a backup")
}

func TestForkIsFoundEvenInALogWithAHole(t *testing.T) {
	w := withCoveredHole(t)
	copyAt := func(at log.Head) verify.Tally {
		return verify.Tally{Service: "s", Store: verify.Tables, Copies: []verify.Copy{{Partition: 1, At: catalog.Cursors{1: at}}}}
	}
	for _, head := range w.heads[1] {
		require.Len(t, w.damage(copyAt(head)), 1)
	}
	found := w.damage(copyAt(log.Head{Seq: 3, Hash: 1}))
	require.Len(t, found, 2)
	require.True(t, found[1].Forked)
}

func TestSnapshotOfAnotherHistoryIsFound(t *testing.T) {
	w := newWorld(t, 1)
	at := w.append(1, log.Ordinary)
	at.Hash++
	w.snapshot(1, at)
	found := w.damage()
	require.Len(t, found, 1)
	require.Contains(t, found[0].Text, "taken at a frame 1 that the log does not have")
}
