package partition_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/partition"
)

func TestPowerCutsSplitsAndMergesLoseNothing(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			r, want := newRig(t, 1, true), map[string]string{}
			for round := range 12 {
				for range 60 {
					name := fmt.Sprint(random.IntN(200))
					want[name] = fmt.Sprint(round, strings.Repeat("x", random.IntN(3000)))
					r.put(name, want[name])
				}
				switch active := r.catalog.Get().Active(); {
				case random.IntN(2) == 0:
				case len(active) == 1:
					r.plan([]catalog.PartitionID{active[0].ID}, schema.Segment(0, 2), schema.Segment(1, 2))
				default:
					r.plan([]catalog.PartitionID{active[0].ID, active[1].ID}, schema.Everything())
				}
				if random.IntN(4) == 0 {
					r.disk = vfs.NewCrashableMem()
				}
				r.crash(random)
				require.Equal(t, want, r.contents())
			}
		})
	}
}

func TestWritesToOneKeySeeEachOtherBeforeTheyAreApplied(t *testing.T) {
	r := newRig(t, 1, true)
	const writers, each = 16, 50
	var writing sync.WaitGroup
	for w := range writers {
		writing.Go(func() {
			for n := range each {
				_, err := r.Write(t.Context(), r.putOf("hot", fmt.Sprint(w, " ", n)))
				assert.NoError(t, err)
			}
		})
	}
	writing.Wait()
	changes := r.logged()
	require.Len(t, changes, writers*each)
	for i := 1; i < len(changes); i++ {
		require.Equal(t, changes[i-1].New, changes[i].Old)
	}
}

func TestDeposedOwnerNeitherCommitsNorAnswers(t *testing.T) {
	t.Parallel()
	for name, ask := range map[string]func(*rig) error{
		"write": func(old *rig) error {
			reply, err := old.host.Write(t.Context(), partition.WriteRequest{Partition: 1, Writes: []op.Write{old.putOf("k", "stale")}})
			if err != nil {
				return err
			}
			return reply.Results[0].Err
		},
		"write that changes nothing": func(old *rig) error {
			reply, err := old.host.Write(t.Context(), partition.WriteRequest{Partition: 1, Writes: []op.Write{old.putOf("k", "old")}})
			if err != nil {
				return err
			}
			return reply.Results[0].Err
		},
		"consistent read": func(old *rig) error {
			fresh := partition.Freshness{Partition: 1, Consistent: true}
			_, err := old.host.Get(t.Context(), partition.GetRequest{Freshness: fresh, Gets: []op.Get{old.getOf("k")}})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			old := newRig(t, 1, false)
			old.stop()
			old.start(false) // like a paused process, it will not hear that it has been replaced
			old.put("k", "old")

			successor := old.rival("b")
			successor.assign("b")
			successor.put("k", "new")
			require.Equal(t, op.Moved, op.AsError(ask(old)).Code)
			require.Equal(t, map[string]string{"k": "new"}, successor.contents())
		})
	}
}

func TestOwnerNamesALogThatWasReplacedUnderIt(t *testing.T) {
	r := newRig(t, 1, true)
	r.put("k", "v")
	lost := r.config.Logs.Open(catalog.PartitionID(1).LogName())
	require.NoError(t, lost.Delete(t.Context()))
	_, err := r.Write(t.Context(), r.putOf("k", "other"))
	require.Error(t, err)
	_, err = r.Get(t.Context(), r.getOf("k"))
	require.Equal(t, op.Damaged, op.AsError(err).Code)
	require.ErrorIs(t, r.host.Ready(), log.ErrDamaged)
}

// Each item has one writer, who must always read back its last write, while readers race to cache older ones.
func TestRecentItemsAreNeverStale(t *testing.T) {
	r := newRig(t, 1, true)
	const writers, itemsEach, rounds = 8, 16, 10 // more than the cache holds
	name := func(writer, i int) string { return fmt.Sprint(writer, "/", i) }
	value := func(r *rig, name string) string {
		it, err := r.Get(t.Context(), r.getOf(name))
		if assert.NoError(t, err); !it.Exists() {
			return ""
		}
		return string(it.Get("v").Bytes())
	}
	var writing, reading sync.WaitGroup
	var done atomic.Bool
	reading.Go(func() {
		for n := 0; !done.Load(); n++ {
			value(r, name(n%writers, n/writers%itemsEach))
		}
	})
	for w := range writers {
		writing.Go(func() {
			for n := range rounds * itemsEach {
				want := strings.Repeat(fmt.Sprint(n), 1+n%7*n%5*200) // some are too large to keep
				write := r.putOf(name(w, n%itemsEach), want)
				if n%9 == 0 {
					write.Action, want = op.Delete, ""
				}
				_, err := r.Write(t.Context(), write)
				assert.NoError(t, err)
				assert.Equal(t, want, value(r, name(w, n%itemsEach)))
			}
		})
	}
	writing.Wait()
	done.Store(true)
	reading.Wait()
}

func TestAnOwnerThatReturnsForgetsItsRecentItems(t *testing.T) {
	a := newRig(t, 1, false)
	b := a.rival("b")
	a.put("k", "first")
	for range 100 {
		_, err := a.Get(t.Context(), a.getOf("k"))
		require.NoError(t, err)
	}
	hand := func(from, to *rig) {
		from.amend(func(draft *catalog.State) {
			p := draft.EditPartition(1)
			p.Owner, p.Standbys, p.Handover = to.service, []catalog.ServiceID{from.service}, true
		})
	}
	hand(a, b)
	b.put("k", "second")
	hand(b, a)
	got, err := a.Get(t.Context(), a.getOf("k"))
	require.NoError(t, err)
	require.Equal(t, b.putOf("k", "second").Item, got)
}
