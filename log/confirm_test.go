package log_test

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/log"
)

var silent = slog.New(slog.DiscardHandler)

type node struct {
	logs *log.Store
	stop func()
}

// startCluster starts a node on each directory, by name. Each takes a free port, and is told of the one before it.
func startCluster(t *testing.T, dirs map[string]string) map[string]node {
	nobody, err := net.Listen("tcp", "127.0.0.1:0") // JetStream wants even the first to have a route
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, nobody.Close()) })
	nodes, route := map[string]node{}, nobody.Addr()
	for name, dir := range dirs {
		s, err := server.NewServer(&server.Options{
			ServerName: name, JetStream: true, StoreDir: dir, Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true,
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: server.RANDOM_PORT},
			Routes:  server.RoutesFromStr("nats://" + route.String()),
		})
		require.NoError(t, err)
		s.Start()
		require.True(t, s.ReadyForConnections(time.Minute))
		conn, err := nats.Connect("", nats.InProcessServer(s))
		require.NoError(t, err)
		js, err := jetstream.New(conn)
		require.NoError(t, err)
		route, nodes[name] = s.ClusterAddr(), node{&log.Store{JetStream: js, Replicas: 3}, sync.OnceFunc(func() {
			conn.Close()
			s.Shutdown()
			s.WaitForShutdown()
		})}
		t.Cleanup(nodes[name].stop)
	}
	return nodes
}

// eventually outlasts elections, during which a request may fail or get no answer.
func eventually(t *testing.T, try func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, try, time.Minute, 10*time.Millisecond)
}

// A leader that has lost its followers cannot know of a successor, and goes on answering.
func TestDamageInAClusterTakesAQuorumsWord(t *testing.T) {
	t.Parallel()
	dirs := map[string]string{"a": t.TempDir(), "b": t.TempDir(), "c": t.TempDir()}
	nodes := startCluster(t, dirs)
	eventually(t, func(c *assert.CollectT) {
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		require.NoError(c, nodes["a"].logs.Open("test").Create(ctx))
	})
	heads := appendAll(t, nodes["a"].logs.Open("test"), log.Head{}, []byte("a"), []byte("b"))
	nodes["a"].logs.CreateWitness(t.Context(), silent)

	// Two nodes are a quorum, even if they have not heard of the third since they started.
	for _, n := range nodes {
		n.stop()
	}
	delete(dirs, "c")
	nodes = startCluster(t, dirs)
	read := func(logs *log.Store) (short, missing error) {
		var reading sync.WaitGroup
		reading.Go(func() { _, short = readAll(t, logs.Open("test"), log.Head{Seq: heads[1].Seq + 1}) })
		_, missing = readAll(t, logs.Open("later"), log.Head{})
		reading.Wait()
		return short, missing
	}
	eventually(t, func(c *assert.CollectT) {
		short, missing := read(nodes["a"].logs)
		require.ErrorIs(c, short, log.ErrDamaged)
		require.ErrorIs(c, missing, log.ErrDamaged)
	})
	var leader string
	eventually(t, func(c *assert.CollectT) {
		bodies, err := readAll(t, nodes["a"].logs.Open("test"), log.Head{})
		require.NoError(c, err)
		require.Equal(c, [][]byte{[]byte("a"), []byte("b")}, bodies)
		stream, err := nodes["a"].logs.JetStream.Stream(t.Context(), "MILLRACE_TEST")
		require.NoError(c, err)
		leader = stream.CachedInfo().Cluster.Leader
		require.Contains(c, nodes, leader)
	})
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

// witnessed plays a cluster's part in the proof that a stream is missing.
type witnessed struct {
	jetstream.JetStream
	proofs atomic.Int64
}

func (w *witnessed) CreateStream(context.Context, jetstream.StreamConfig) (jetstream.Stream, error) {
	w.proofs.Add(1)
	return nil, nil
}

func TestMissingLogIsConfirmedOnce(t *testing.T) {
	t.Parallel()
	logs, _, _ := create(t)
	cluster := &witnessed{JetStream: logs.JetStream}
	(&log.Store{JetStream: cluster, Replicas: 1}).CreateWitness(t.Context(), silent) // a lone node needs none
	_, err := (&log.Store{JetStream: cluster, Replicas: 3}).Open("missing").Tail(log.Head{}).Next(t.Context())
	require.ErrorIs(t, err, log.ErrDamaged)
	require.EqualValues(t, 2, cluster.proofs.Load(), "one before the heartbeat and one after")
}
