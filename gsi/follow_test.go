package gsi_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/log"
)

func TestFaultLastsUntilTheLogIsWholeAgain(t *testing.T) {
	r := newRig(t, 2)
	r.start()
	r.addIndex("a")
	r.write(20)
	r.requireMatch()
	r.stop()
	damaged := r.catalog.Logs.Open("partition.2")
	require.NoError(t, damaged.Delete(t.Context()))
	r.start()
	faulty := func() bool { return r.indexer.Status().Fault != "" }
	require.Eventually(t, faulty, patience, time.Millisecond)

	r.append(1, log.Frame{})
	require.Never(t, func() bool { return !faulty() }, 200*time.Millisecond, time.Millisecond)

	// No frame follows, so only the log's end can show that it is whole.
	require.NoError(t, damaged.Restart(t.Context(), r.heads[2]))
	require.Eventually(t, func() bool { return !faulty() }, patience, time.Millisecond)
	r.requireMatch()
}
