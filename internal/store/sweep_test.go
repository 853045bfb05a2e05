package store

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/schema"
)

func TestWalksClearAwayTheDeadRowsThatSlowThem(t *testing.T) {
	for _, reverse := range []bool{false, true} {
		db, err := Open(Config{Dir: "rows", FS: vfs.NewMem(), MemTable: 4 << 20, Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		const rows, kept = 10_000, 5_000
		for _, value := range []string{"row", ""} {
			batch := db.NewBatch()
			for n := range rows {
				if value != "" || n != kept {
					batch.Set(schema.FirstUserID, fmt.Appendf(nil, "\x00%05d", n), []byte(value))
				}
			}
			require.NoError(t, batch.Commit())
		}
		for range 100 {
			var found []string
			require.NoError(t, db.Walk(schema.FirstUserID, schema.Everything(), reverse, func(key schema.Key, _ []byte) error {
				found = append(found, string(key))
				return Stop
			}))
			require.Equal(t, []string{fmt.Sprintf("\x00%05d", kept)}, found)
			db.sweeper.running.Wait()
		}
		left, err := db.pebble.NewIter(&pebble.IterOptions{LowerBound: address(nil, schema.FirstUserID, nil)})
		require.NoError(t, err)
		require.True(t, left.First())
		require.Zero(t, left.Stats().ForwardStepCount[pebble.InternalIterCall])
		require.NoError(t, left.Close())
		require.NoError(t, db.Close())
	}
}
