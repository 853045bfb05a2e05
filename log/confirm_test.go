package log_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/broker"
	"github.com/millrace-db/millrace/log"
)

type node struct {
	logs *log.Store
	stop func()
}

// startCluster returns three log nodes by name, and a log on them with two frames.
func startCluster(t *testing.T) (nodes map[string]node, heads []log.Head) {
	var routes []string
	var reserved []net.Listener
	for range 3 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		routes, reserved = append(routes, listener.Addr().String()), append(reserved, listener)
	}
	nodes, silent := map[string]node{}, slog.New(slog.DiscardHandler)
	for i, route := range routes {
		name := fmt.Sprint("n", i)
		require.NoError(t, reserved[i].Close())
		server, err := broker.Start(broker.ServerConfig{Dir: t.TempDir(), Name: name, Listen: "127.0.0.1:0", Cluster: route, Routes: routes, Logger: silent})
		require.NoError(t, err)
		logs, err := server.Connect(silent)
		require.NoError(t, err)
		nodes[name] = node{logs, sync.OnceFunc(func() {
			logs.JetStream.Conn().Close()
			assert.NoError(t, server.Close())
		})}
		t.Cleanup(nodes[name].stop)
	}
	l := nodes["n0"].logs.Open("test")
	require.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond) // there is no answer before the first election
		defer cancel()
		return l.Create(ctx) == nil
	}, time.Minute, 10*time.Millisecond)
	return nodes, appendAll(t, l, log.Head{}, []byte("a"), []byte("b"))
}

// A leader that has lost its followers cannot know of a successor, and goes on answering.
func TestDamageInAClusterTakesAQuorumsWord(t *testing.T) {
	t.Parallel()
	nodes, heads := startCluster(t)
	read := func(logs *log.Store) (short, missing error) {
		var reading sync.WaitGroup
		reading.Go(func() { _, short = readAll(t, logs.Open("test"), log.Head{Seq: heads[1].Seq + 1}) })
		_, missing = readAll(t, logs.Open("later"), log.Head{})
		reading.Wait()
		return short, missing
	}
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		short, missing := read(nodes["n0"].logs)
		require.ErrorIs(t, short, log.ErrDamaged)
		require.ErrorIs(t, missing, log.ErrDamaged)
	}, time.Minute, time.Millisecond)
	requireBodies(t, nodes["n0"].logs.Open("test"), log.Head{}, []byte("a"), []byte("b"))

	stream, err := nodes["n0"].logs.JetStream.Stream(t.Context(), "MILLRACE_TEST")
	require.NoError(t, err)
	leader, _, _ := strings.Cut(stream.CachedInfo().Cluster.Leader, "@")
	for name, n := range nodes {
		if name != leader {
			n.stop()
		}
	}
	short, missing := read(nodes[leader].logs)
	for _, err := range []error{short, missing} {
		t.Log(err)
		require.Error(t, err)
		require.NotErrorIs(t, err, log.ErrDamaged)
	}
}

// behind gives the first few answers as a node would that has not heard of the stream.
type behind struct {
	jetstream.JetStream
	answers int
}

func (b *behind) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	if b.answers--; b.answers >= 0 {
		return nil, jetstream.ErrStreamNotFound
	}
	return b.JetStream.Stream(ctx, name)
}

func TestStaleAnswersAreAskedForAgain(t *testing.T) {
	t.Parallel()
	logs, l, _ := create(t)
	appendAll(t, l, log.Head{}, []byte("a"))
	stale := &log.Store{JetStream: &behind{logs.JetStream, 2}, Replicas: 3}
	requireBodies(t, stale.Open("test"), log.Head{}, []byte("a"))
}
