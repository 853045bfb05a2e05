package durability_test

import (
	"os"
	"path/filepath"
	"testing"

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
