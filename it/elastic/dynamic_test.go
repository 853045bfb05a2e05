package elastic_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/it/harness"
)

func TestDynamicSplitsBySizeAndAroundAHotKey(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Logs: 1, Writers: 2, Partitions: 1})
	writers := c.Writers
	c.Writers = writers[:1]
	c.Start()
	o := operate(t, writers[0])
	o.run("rebalance", "--split-size", "2MiB", "--split-rate", 10)

	tb := o.NewTable("pk:N", harness.Tag("millrace:partitioning", "range"))
	random, noise := rand.NewChaCha8([32]byte{}), make([]byte, 64<<10)
	const items = 48
	for i := range items {
		_, _ = random.Read(noise) // it never fails
		tb.Put(Item{"pk": N(i), "noise": harness.B(string(noise))})
	}
	writers[0].Restart() // puts the rows on disk, where they are measured
	o = operate(t, writers[0])
	o.run("rebalance")
	require.Len(t, o.status().Partitions, 1, "a lone writer is not split")

	writers[1].Start()
	newcomer := o.serviceOf(writers[1]).ID
	harness.Eventually(t, func() error {
		partitions := o.status().Partitions
		if !slices.ContainsFunc(partitions, func(p cluster.PartitionStatus) bool { return p.Owner == newcomer && p.Bytes > 1<<19 }) {
			return fmt.Errorf("the second writer has no share of %+v", partitions)
		}
		return nil
	})
	require.Contains(t, o.partition(1).Start, *tb.Name+":")
	require.Equal(t, upTo(0, items), numbers(tb.Via(o.Client).Items(), "pk"))

	hot := o.NewTable("pk:S")
	harness.Eventually(t, func() error {
		for range 100 {
			hot.Get(Item{"pk": S("star")})
		}
		partitions := o.status().Partitions
		if !slices.ContainsFunc(partitions, func(p cluster.PartitionStatus) bool { return p.From < 1 && p.To-p.From < 1e-9 && p.Rate > 0 }) {
			return fmt.Errorf("the hot key is not alone in %+v", partitions)
		}
		return nil
	})
}
