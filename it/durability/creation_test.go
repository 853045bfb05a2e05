package durability_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// JetStream writes a new stream's description and then its checksum, and a kill can come between the two.
func TestLogWhoseCreationWasCutShortKeepsItsWrites(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	table, item := harness.Connect(t, server.URL()).NewTable("pk:S"), harness.Item{"pk": harness.S("kept")}
	table.Put(item)
	server.Kill()
	require.NoError(t, os.Remove(filepath.Join(server.Dir, "log/jetstream/LOG/streams/MILLRACE_PARTITION_1/meta.sum")))
	server.Restart()
	harness.RequireItems(t, []harness.Item{item}, table.Via(harness.Connect(t, server.URL())).Items())
}

// The same two steps mark a change stream as ended.
func TestStreamWhoseEndingWasCutShortKeepsItsRecords(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	table := harness.Connect(t, server.URL(), harness.WithRetries()).NewTable("pk:S", harness.Stream("NEW_IMAGE"))
	table.Put(harness.Item{"pk": harness.S("kept")})
	table.Follow().Await(1)
	server.Kill()
	sums, err := filepath.Glob(filepath.Join(server.Dir, "log/jetstream/CHANGES/streams/*/meta.sum"))
	require.NoError(t, err)
	require.Len(t, sums, 1)
	require.NoError(t, os.WriteFile(sums[0], []byte("0123456789abcdef"), 0o600))
	require.NoError(t, os.Chtimes(sums[0], time.Time{}, time.Now().Add(-time.Hour)))
	server.Restart()
	require.Len(t, table.Via(harness.Connect(t, server.URL(), harness.WithRetries())).Follow().Await(1), 1)
}
