package tables

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// slowCounts is a database whose indexers are slow or down.
type slowCounts struct{ op.Tables }

func (slowCounts) Stats(_ context.Context, table *schema.Table, x *schema.Index) (op.Stats, error) {
	time.Sleep(time.Second)
	return op.Stats{Items: int64(len(table.KeyOf(x).Hash))}, nil
}

func TestDescribingWaitsOnceForAllIndexes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, err := tableFrom([]byte(everything))
		require.NoError(t, err)
		d, start := Describe("local", table, Active), time.Now()
		require.NoError(t, d.Count(t.Context(), slowCounts{}, table))
		require.Equal(t, time.Second, time.Since(start))
		require.Equal(t, []int64{1, 1, 2}, []int64{d.ItemCount, d.LocalSecondaryIndexes[0].ItemCount, d.GlobalSecondaryIndexes[0].ItemCount})
	})
}
