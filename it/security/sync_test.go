package security_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// startOwnNATS runs a NATS that is configured as a user's would be.
func startOwnNATS(t *testing.T, listen, dir, syncInterval, extra string) *server.Server {
	t.Helper()
	options := &server.Options{NoSigs: true, NoLog: true}
	require.NoError(t, options.ProcessConfigString(fmt.Sprintf(`
		listen: %q
		jetstream { store_dir: %q, sync_interval: %q }
		system_account: SYS
		accounts {
			SYS { users: [{user: admin, password: %[4]q}] }
			APP { jetstream: enabled, users: [{user: app, password: %[4]q}] }
		}
		%s`, listen, dir, syncInterval, natsPassword, extra)))
	node, err := server.NewServer(options)
	require.NoError(t, err)
	node.Start()
	t.Cleanup(func() {
		node.Shutdown()
		node.WaitForShutdown()
	})
	require.True(t, node.ReadyForConnections(harness.Patience))
	return node
}

func ownFlags(t *testing.T, node *server.Server, systemUser string) []string {
	password := file(t, natsPassword)
	flags := []string{"--nats", node.ClientURL(), "--nats-user", "app", "--nats-password-file", password}
	if systemUser != "" {
		flags = append(flags, "--nats-system-user", systemUser, "--nats-system-password-file", password)
	}
	return flags
}

func requireUntouched(t *testing.T, node *server.Server) {
	t.Helper()
	usage, err := node.Jsz(nil)
	require.NoError(t, err)
	require.Zero(t, usage.Streams)
}

func TestLazyNATSIsRefused(t *testing.T) {
	t.Parallel()
	node := startOwnNATS(t, "127.0.0.1:-1", t.TempDir(), "2m", "")
	requireRefusal(t, "--nats-trust-sync", "writer", ownFlags(t, node, "")...)
	requireRefusal(t, "not to the system account", "writer", ownFlags(t, node, "app")...)
	requireRefusal(t, "sync_interval: always", "writer", ownFlags(t, node, "admin")...)
	requireRefusal(t, "sync_interval: always", "writer", append(ownFlags(t, node, "admin"), "--nats-trust-sync")...)
	requireUntouched(t, node)

	startWriter(t, append(ownFlags(t, node, ""), "--nats-trust-sync")...).WaitReady()
}

func TestOwnNATSIsUsedWhileItSyncs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	node := startOwnNATS(t, "127.0.0.1:-1", dir, "always", "")
	address := node.Addr().String()
	writer := startWriter(t, ownFlags(t, node, "admin")...)
	writer.WaitReady()
	harness.Connect(t, writer.URL()).NewTable("pk:S").Put(harness.Item{"pk": harness.S("a")})

	node.Shutdown()
	node.WaitForShutdown()
	startOwnNATS(t, address, dir, "2m", "")
	require.NotZero(t, writer.Wait())
	require.Contains(t, writer.Log(), "sync_interval: always")
}

func TestEveryNodeOfOwnClusterMustShowThatItSyncs(t *testing.T) {
	t.Parallel()
	var routes []string
	for _, unstarted := range harness.NewCluster(t, harness.Shape{Logs: 3}).Logs {
		routes = append(routes, unstarted.Address) // a free port
	}
	start := func(i int, syncInterval string) *server.Server {
		return startOwnNATS(t, "127.0.0.1:-1", t.TempDir(), syncInterval, fmt.Sprintf(`server_name: n%d
			cluster { name: own, listen: %q, routes: ["nats://%s"] }`, i, routes[i], strings.Join(routes, `", "nats://`)))
	}
	node := start(0, "always")
	start(1, "always")
	writer := startWriter(t, ownFlags(t, node, "admin")...)
	logged(t, writer, "only 2 of 3 JetStream nodes")
	start(2, "2m")
	require.NotZero(t, writer.Wait())
	require.Contains(t, writer.Log(), "NATS node n2 acknowledges writes before")
	requireUntouched(t, node)
}
