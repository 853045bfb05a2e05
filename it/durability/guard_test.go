package durability_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestSecondProcessOnOneDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	db := harness.Connect(t, server.URL())
	load := db.NewLoadTable().StartLoad()
	load.Advance(5)

	second := harness.Run(t, "serve", "--data", server.Dir, "--listen", "127.0.0.1:0")
	require.NotZero(t, second.ExitCode)
	require.Contains(t, second.Stderr, server.Dir)

	load.Advance(5)
	require.Empty(t, load.Failures())
	server.Restart()
	load.Verify(db)
}

func TestListeningBeyondLoopbackNeedsCredentials(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{
		{"serve", "--listen", "0.0.0.0:0"},
		{"serve", "--listen", ":0"},
		{"serve", "--listen", "[::]:0"},
		{"serve", "--listen", "127.0.0.1:0", "--nats-listen", "0.0.0.0:0"},
		{"log", "--listen", "0.0.0.0:0"},
	} {
		result := harness.Run(t, append(args, "--data", t.TempDir())...)
		require.NotZero(t, result.ExitCode, args)
		require.Contains(t, result.Stderr, "credentials", args)
	}
}
