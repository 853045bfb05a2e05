package partition_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/log"
)

// Sorted batches, dense and sparse, race with each other and with single writes.
func TestEachOldImageOfSortedPutsIsTheNewImageBefore(t *testing.T) {
	r := newRig(t, 1, true)
	const keys = 600
	var names []string
	for n := range keys {
		names = append(names, fmt.Sprint(n))
	}
	slices.SortFunc(names, func(a, b string) int { return bytes.Compare(r.getOf(a).Key, r.getOf(b).Key) })
	var writers sync.WaitGroup
	sent := make([]int, 3)
	for w := range sent {
		writers.Go(func() {
			random := rand.New(rand.NewPCG(uint64(w), 0))
			for round := range 40 {
				var writes []op.Write
				step, most := 1+random.IntN(3), []int{1, 50, 200}[random.IntN(3)]
				for n := random.IntN(keys); n < keys && len(writes) < most; n += step {
					writes = append(writes, r.putOf(names[n], fmt.Sprint(w, " ", round)))
				}
				for _, result := range r.WriteAll(t.Context(), writes) {
					assert.Nil(t, result.Err)
				}
				sent[w] += len(writes)
			}
		})
	}
	writers.Wait()

	changes, latest, want := r.logged(), map[string]item.Item{}, map[string]string{}
	require.Len(t, changes, sent[0]+sent[1]+sent[2])
	for _, change := range changes {
		require.Equal(t, string(latest[string(change.Key)]), string(change.Old))
		latest[string(change.Key)] = change.New
		want[string(change.New.Get("k").Bytes())] = string(change.New.Get("v").Bytes())
	}
	require.Equal(t, want, r.contents())
}

func TestSmallPutsOverLargeItemsKeepFramesSmall(t *testing.T) {
	r := newRig(t, 1, true)
	var large, small []op.Write
	for n := range 64 {
		large, small = append(large, r.putOf(fmt.Sprint(n), strings.Repeat("x", 200<<10))), append(small, r.putOf(fmt.Sprint(n), ""))
	}
	slices.SortFunc(small, func(a, b op.Write) int { return bytes.Compare(a.Key, b.Key) })
	for _, result := range append(r.WriteAll(t.Context(), large), r.WriteAll(t.Context(), small)...) {
		require.Nil(t, result.Err)
	}
	tail := r.config.Logs.Open("partition.1").Tail(r.catalog.Get().Partitions[1].Origin)
	defer tail.Close()
	require.NoError(t, tail.CatchUp(t.Context(), func(frame log.Frame) error {
		require.Less(t, len(frame.Body), 2<<20) // twice the queue
		return nil
	}))
}
