package partition

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
)

func measuredTable(ranged bool) (*schema.Table, func(pk, sk int) schema.Key) {
	table := &schema.Table{ID: schema.FirstUserID, Name: "t", Ranged: ranged, Key: schema.KeySchema{
		Hash: []schema.KeyAttribute{{Name: "pk", Type: item.String}}, Range: []schema.KeyAttribute{{Name: "sk", Type: item.Number}},
	}}
	return table, func(pk, sk int) schema.Key {
		return table.ItemKey(item.New(
			item.Attribute{Name: "pk", Value: item.NewString(fmt.Sprintf("a-long-common-prefix-%04d", pk))},
			item.Attribute{Name: "sk", Value: item.NewInt(int64(sk))}))
	}
}

func TestLoadFindsRatesAndHotKeys(t *testing.T) {
	table, key := measuredTable(false)
	tables, now := map[schema.ID]*schema.Table{table.ID: table}, time.Unix(1e9, 0)
	var l load
	offer := func(pk func(i int) int) Load {
		for i := range 2000 {
			now = now.Add(10 * time.Millisecond)
			l.sample(table.ID, key(pk(i), i), now)
		}
		return l.summary(tables, now)
	}
	even := offer(func(i int) int { return i })
	require.InEpsilon(t, 100*sampleEvery, even.Rate, 0.01)
	require.InEpsilon(t, uint64(1<<63), even.Middle.Hash(), 0.25)
	require.Empty(t, even.Hot)
	require.Empty(t, even.Edges)

	skewed := offer(func(i int) int { return i * (i % 4 / 3) })
	require.Len(t, skewed.Hot, 1)
	require.Equal(t, "a-long-common-prefix-0000", skewed.Hot[0].Key)
	require.InEpsilon(t, 0.75*skewed.Rate, skewed.Hot[0].Rate, 0.01)
	require.True(t, schema.Span{Start: skewed.Edges[0], End: skewed.Edges[1]}.Contains(key(0, 1)))

	later := l.summary(tables, now.Add(time.Minute))
	require.Zero(t, later.Rate)
	require.Greater(t, later.Peak, even.Rate/2)

	k := key(1, 1)
	require.Zero(t, testing.AllocsPerRun(1000, func() { l.record(table.ID, k) }))
}

func TestTheMiddleDividesTheBytesBetweenPartitionKeys(t *testing.T) {
	const rows = 4000
	for _, ranged := range []bool{false, true} {
		for _, keys := range []int{1, 2, 400} {
			db, err := store.Open(store.Config{Dir: "db", FS: vfs.NewMem(), MemTable: 8 << 20, Logger: slog.New(slog.DiscardHandler)})
			require.NoError(t, err)
			table, key := measuredTable(ranged)
			batch, random, noise := db.NewBatch(), rand.NewChaCha8([32]byte{}), make([]byte, 500)
			for i := range rows {
				_, _ = random.Read(noise) // it never fails
				batch.Set(table.ID, key(i%keys, i), noise)
			}
			require.NoError(t, batch.Commit())
			require.NoError(t, db.Flush())

			size, err := measure(db, []*schema.Table{table}, schema.Everything())
			require.NoError(t, err)
			require.NoError(t, db.Close())
			require.InEpsilon(t, rows*len(noise), size.Bytes, 0.15)
			if keys == 1 {
				require.Nil(t, size.Middle)
				continue
			}
			below, lower := 0, schema.Span{End: size.Middle}
			for pk := range keys {
				require.Equal(t, lower.Contains(key(pk, 0)), lower.Contains(key(pk, rows)))
				if lower.Contains(key(pk, 0)) {
					below++
				}
			}
			require.InEpsilon(t, keys/2, below, 0.15, "ranged %v", ranged)
		}
	}
}
