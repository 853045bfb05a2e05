// Package logtest gives tests a real JetStream of their own.
package logtest

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/log"
)

// MaxPayload is small, so that frames of modest size go as several messages.
const MaxPayload = 16 << 10

// New starts a JetStream that lasts as long as the test.
func New(t testing.TB) *log.Store {
	node, err := server.NewServer(&server.Options{
		JetStream: true, StoreDir: t.TempDir(), MaxPayload: MaxPayload, DontListen: true, NoSigs: true, NoLog: true,
	})
	require.NoError(t, err)
	node.Start()
	t.Cleanup(func() {
		node.Shutdown()
		node.WaitForShutdown()
	})
	require.True(t, node.ReadyForConnections(time.Minute))
	conn, err := nats.Connect("", nats.InProcessServer(node))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	return &log.Store{JetStream: js, Replicas: 1}
}
