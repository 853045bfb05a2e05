package subscribe_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/streams/subscribe"
	"github.com/millrace-db/millrace/streams/wire"
)

func TestLossIsReportedThoughTheFirstQuestionsAboutItFail(t *testing.T) {
	node, err := server.NewServer(&server.Options{JetStream: true, StoreDir: t.TempDir(), DontListen: true, NoSigs: true, NoLog: true})
	require.NoError(t, err)
	node.Start()
	defer node.WaitForShutdown()
	defer node.Shutdown()
	require.True(t, node.ReadyForConnections(time.Minute))
	conn, err := nats.Connect("", nats.InProcessServer(node))
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	name, subject := wire.StreamName(1), wire.Subject("things", 1, "shard")
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{subject}})
	require.NoError(t, err)
	for range 3 {
		_, err := js.Publish(t.Context(), subject, []byte(wire.Opening+"{}"+wire.Closing))
		require.NoError(t, err)
	}
	require.NoError(t, stream.DeleteMsg(t.Context(), 2))

	// The first question gets an error, the second no answer, and the third reaches JetStream.
	question := jetstream.DefaultAPIPrefix + "STREAM.MSG.GET." + name
	require.NoError(t, node.GlobalAccount().AddMapping(question, "electing"))
	var asked atomic.Int64
	_, err = conn.Subscribe("electing", func(m *nats.Msg) {
		if asked.Add(1) == 1 {
			assert.NoError(t, m.Respond([]byte(`{"error":{"code":503,"err_code":10008}}`)))
		} else {
			node.GlobalAccount().RemoveMapping(question)
		}
	})
	require.NoError(t, err)

	batches := 0
	subscription := subscribe.Subscription{NATS: conn, Table: "things", Name: "s", Start: subscribe.FromOldest}
	err = subscription.Run(t.Context(), func(context.Context, []subscribe.Change) error {
		if batches++; batches > 1 {
			return assert.AnError
		}
		return nil
	})
	require.ErrorIs(t, err, subscribe.ErrMissed)
	require.EqualValues(t, 2, asked.Load())
}
