package formats_test

import (
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/broker"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/it/harness"
	"github.com/millrace-db/millrace/log"
)

var quiet = slog.New(slog.DiscardHandler)

// stopped returns a server that has had one item written to a table, and the table's name.
func stopped(t *testing.T) (*harness.Process, *string) {
	server := harness.Serve(t)
	table := harness.Connect(t, server.URL()).NewTable("pk:S", harness.GSI("by_team", "team:S"))
	table.Put(order(0))
	server.Stop()
	return server, table.Name
}

func withLogs(t *testing.T, dir string, use func(*log.Store)) {
	node, err := broker.Start(broker.ServerConfig{Dir: filepath.Join(dir, "log"), SubscribersOnly: true, Logger: quiet})
	require.NoError(t, err)
	logs, err := node.Connect(quiet)
	require.NoError(t, err)
	use(logs)
	logs.JetStream.Conn().Close()
	require.NoError(t, node.Close())
}

// contents returns the files that hold messages and rows. The libraries rewrite their bookkeeping on opening.
func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".blk") && !strings.HasSuffix(path, ".sst") {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(data)
		return err
	}))
	return files
}

func requireRefusedUntouched(t *testing.T, dir string, commands ...[]string) {
	t.Helper()
	before := contents(t, dir)
	for _, command := range commands {
		result := harness.Run(t, append(command, "--data", dir)...)
		require.Equal(t, 1, result.ExitCode, result)
		require.Regexp(t, "has format 2 and this Millrace reads 1: run a newer one", result.Stderr)
	}
	require.Equal(t, before, contents(t, dir))
}

var (
	serve  = []string{"serve", "--listen", "127.0.0.1:0"}
	repair = []string{"repair", "--accept-loss"}
)

func TestNewerStoreIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"tables", "indexes"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, _ := stopped(t)
			db, err := store.Open(store.Config{Dir: filepath.Join(server.Dir, name), MemTable: 1 << 20, Logger: quiet})
			require.NoError(t, err)
			batch := db.NewBatch()
			batch.SetNote("format", []byte("2"))
			require.NoError(t, batch.Commit())
			require.NoError(t, db.Close())
			requireRefusedUntouched(t, server.Dir, serve, repair)
		})
	}
}

func TestNewerCatalogIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	server, _ := stopped(t)
	withLogs(t, server.Dir, func(logs *log.Store) {
		catalog := logs.Open("catalog")
		last, err := catalog.Last(t.Context())
		require.NoError(t, err)
		_, err = catalog.Append(t.Context(), last, log.Frame{Body: []byte(`{"Format":2,"Changes":"in another shape"}`)})
		require.NoError(t, err)
	})
	requireRefusedUntouched(t, server.Dir, serve, repair)
}

func TestNewerFrameIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	server, table := stopped(t)
	withLogs(t, server.Dir, func(logs *log.Store) {
		_, err := logs.JetStream.Publish(t.Context(), "millrace.log.partition.1", []byte("\x02in another shape"))
		require.NoError(t, err)
	})
	requireRefusedUntouched(t, server.Dir, repair)

	partition := filepath.Join(server.Dir, streams, "MILLRACE_PARTITION_1")
	before := contents(t, partition)
	server.Start()
	db := harness.Connect(t, server.URL())
	_, err := db.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: table, Item: order(1)})
	harness.RequireError(t, err, "InternalServerError", "has format 2 and this Millrace reads 1")
	server.Stop()
	require.Equal(t, before, contents(t, partition))
}
