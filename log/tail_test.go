package log_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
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

// reader reads the test's log through a Pull, and replaces one that a stall of the machine has timed out.
type reader struct {
	*testing.T
	logs   *log.Store
	budget *log.Budget
	pull   *log.Pull
}

func (r *reader) requireNext(want uint64) {
	err := nats.ErrTimeout
	for try := 0; try < 10 && (errors.Is(err, nats.ErrTimeout) || errors.Is(err, context.DeadlineExceeded)); try++ {
		if r.pull == nil {
			if r.pull, err = log.NewPull(r.Context(), r.logs.JetStream, "MILLRACE_TEST", want, r.budget); err != nil {
				continue
			}
			r.Cleanup(r.pull.Close)
		}
		var seq uint64
		if _, seq, err = r.pull.Next(r.Context(), time.Minute); err == nil {
			require.Equal(r, want, seq)
			return
		}
		r.Log("starting over:", err)
		r.pull.Close()
		r.pull = nil
	}
	require.NoError(r, err)
}

func TestPullMissesNothingWhateverTheSizes(t *testing.T) {
	const count = 2000
	logs, _, _ := create(t)
	random := rand.New(rand.NewPCG(1, 2))
	fill(t, logs, count, func() int { return random.IntN(logtest.MaxPayload) >> random.IntN(14) })
	r := reader{T: t, logs: logs, budget: log.NewBudget(16 << 20)}
	var current *log.Pull
	pulls := 0
	for seq := range uint64(count) {
		r.requireNext(seq + 1)
		if r.pull != current {
			current, pulls = r.pull, pulls+1
		}
	}
	require.LessOrEqual(t, pulls, 3, "a stall is rare, and a request that was miscounted is not")
}

func TestReadersShareOneBoundOnTheirPrefetch(t *testing.T) {
	const readers, frames, size, bound = 40, 150, logtest.MaxPayload - 1<<10, 16 << 20
	logs, l, stream := create(t)
	appendAll(t, l, log.Head{}, slices.Repeat([][]byte{make([]byte, size)}, frames)...)
	// delivered waits until JetStream has met every request, and counts what it has sent.
	delivered := func() (count uint64) {
		eventually(t, func(c *assert.CollectT) {
			count = 0
			consumers := stream.ListConsumers(t.Context())
			waiting := 0
			for consumer := range consumers.Info() {
				count, waiting = count+consumer.Delivered.Consumer, waiting+consumer.NumWaiting
			}
			require.NoError(c, consumers.Err())
			require.Zero(c, waiting)
		})
		return count
	}
	budget := log.NewBudget(bound)
	for range readers {
		r := reader{T: t, logs: logs, budget: budget} // reads two messages and stalls, which must not hold up the next reader
		r.requireNext(1)
		r.requireNext(2)
	}
	stalled := delivered()
	require.Greater(t, (stalled-2*readers)*size, uint64(bound/2))
	require.LessOrEqual(t, (stalled-2*readers)*size, uint64(bound))
	require.NotEqual(t, nats.ErrSlowConsumer, logs.JetStream.Conn().LastError())

	eventually(t, func(c *assert.CollectT) {
		tail := l.Tail(log.Head{})
		defer tail.Close()
		require.NoError(c, tail.Until(t.Context(), 3, func(log.Frame) error { return nil }))
		require.Greater(c, delivered(), stalled+frames/2, "the log's own readers still fetch ahead")
	})
}
