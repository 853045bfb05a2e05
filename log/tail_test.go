package log_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/log/logtest"
)

// spoiled makes consumers that are of no use.
type spoiled struct {
	jetstream.JetStream
	spoil func(*jetstream.ConsumerConfig)
}

func (s spoiled) CreateConsumer(ctx context.Context, stream string, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	s.spoil(&config)
	return s.JetStream.CreateConsumer(ctx, stream, config)
}

func TestTailNeedsNoConsumer(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*jetstream.ConsumerConfig){
		"refused":                      func(c *jetstream.ConsumerConfig) { c.Replicas = -1 },
		"on a replica that is behind":  func(c *jetstream.ConsumerConfig) { c.OptStartSeq = 1000 },
		"on a replica that has a hole": func(c *jetstream.ConsumerConfig) { c.OptStartSeq++ },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			logs, l, _ := create(t)
			bodies := [][]byte{[]byte("a"), large, []byte("b"), []byte("c")}
			appendAll(t, l, log.Head{}, bodies...)
			requireBodies(t, (&log.Store{JetStream: spoiled{logs.JetStream, spoil}}).Open("test"), log.Head{}, bodies...)
		})
	}
}

func TestLogThatEndsBeforeAKnownPositionIsDamaged(t *testing.T) {
	_, l, _ := create(t)
	head := appendAll(t, l, log.Head{}, []byte("a"))[0]
	err := l.Tail(head).Until(t.Context(), 2, func(log.Frame) error { return nil })
	require.ErrorIs(t, err, log.ErrDamaged)
	require.ErrorContains(t, err, "ends at 1, but had reached 2")
}

// fill stores messages of the given sizes.
func fill(t *testing.T, logs *log.Store, count int, size func() int) {
	for range count {
		_, err := logs.JetStream.Publish(t.Context(), "millrace.log.test", bytes.Repeat([]byte("x"), size()))
		require.NoError(t, err)
	}
}

func pull(t *testing.T, logs *log.Store) *log.Pull {
	p, err := log.NewPull(t.Context(), logs.JetStream, "MILLRACE_TEST", 1)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p
}

func requireNext(t *testing.T, p *log.Pull, want uint64) {
	_, seq, err := p.Next(t.Context(), time.Minute)
	require.NoError(t, err)
	require.Equal(t, want, seq)
}

func TestPullMissesNothingWhateverTheSizes(t *testing.T) {
	const count = 2000
	logs, _, _ := create(t)
	random := rand.New(rand.NewPCG(1, 2))
	fill(t, logs, count, func() int { return random.IntN(logtest.MaxPayload) >> random.IntN(14) })
	p := pull(t, logs)
	for seq := range uint64(count) {
		requireNext(t, p, seq+1)
	}
}

func TestReadersShareOneBoundOnTheirPrefetch(t *testing.T) {
	const readers, size, bound = 40, logtest.MaxPayload, 16 << 20
	logs, _, stream := create(t)
	fill(t, logs, 150, func() int { return size })
	for range readers {
		p := pull(t, logs) // reads two messages and stalls, which must not hold up the next reader
		requireNext(t, p, 1)
		requireNext(t, p, 2)
	}
	var delivered uint64
	require.Eventually(t, func() bool {
		waiting := 0
		delivered = 0
		for consumer := range stream.ListConsumers(t.Context()).Info() {
			delivered, waiting = delivered+consumer.Delivered.Consumer, waiting+consumer.NumWaiting
		}
		return waiting == 0
	}, time.Minute, time.Millisecond)
	require.Greater(t, (delivered-2*readers)*size, uint64(bound/2))
	require.LessOrEqual(t, (delivered-2*readers)*size, uint64(bound))
	require.NotEqual(t, nats.ErrSlowConsumer, logs.JetStream.Conn().LastError())
}
