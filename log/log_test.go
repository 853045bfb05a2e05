package log_test

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/log/logtest"
)

var large = bytes.Repeat([]byte("0123456789"), logtest.MaxPayload/4) // three messages

func create(t *testing.T) (*log.Store, *log.Log, jetstream.Stream) {
	logs := logtest.New(t)
	l := logs.Open("test")
	require.NoError(t, l.Create(t.Context()))
	stream, err := logs.JetStream.Stream(t.Context(), "MILLRACE_TEST")
	require.NoError(t, err)
	return logs, l, stream
}

func appendAll(t *testing.T, l *log.Log, after log.Head, bodies ...[]byte) (heads []log.Head) {
	for _, body := range bodies {
		var err error
		after, err = l.Append(t.Context(), after, log.Frame{Body: body})
		require.NoError(t, err)
		heads = append(heads, after)
	}
	return heads
}

func readAll(t *testing.T, l *log.Log, after log.Head) (bodies [][]byte, err error) {
	tail := l.Tail(after)
	defer tail.Close()
	err = tail.CatchUp(t.Context(), func(frame log.Frame) error {
		bodies = append(bodies, frame.Body)
		return nil
	})
	return bodies, err
}

func requireBodies(t *testing.T, l *log.Log, after log.Head, want ...[]byte) {
	got, err := readAll(t, l, after)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

// unreliable stands between an appender and JetStream, and decides the fate of each publish.
type unreliable struct {
	jetstream.JetStream
	publishes atomic.Int64
	fate      func(n int64, publish func() error) error
}

func (u *unreliable) Publish(ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	return nil, u.fate(u.publishes.Add(1), func() error {
		_, err := u.JetStream.Publish(ctx, subject, data, options...)
		return err
	})
}

func through(logs *log.Store, fate func(n int64, publish func() error) error) *log.Log {
	return (&log.Store{JetStream: &unreliable{JetStream: logs.JetStream, fate: fate}}).Open("test")
}

func TestFramesComeBackWholeAndInOrder(t *testing.T) {
	_, l, _ := create(t)
	heads := appendAll(t, l, log.Head{}, []byte("a"), large, []byte{}, []byte("b"))
	require.Equal(t, uint64(4), heads[1].Seq)
	require.True(t, slices.IsSortedFunc(heads, func(a, b log.Head) int { return int(a.Time - b.Time) }))
	requireBodies(t, l, log.Head{}, []byte("a"), large, []byte{}, []byte("b"))
	requireBodies(t, l, heads[2], []byte("b"))
}

func TestOvertakenAppenderIsFenced(t *testing.T) {
	logs, old, _ := create(t)
	head := appendAll(t, old, log.Head{}, []byte("a"))[0]
	appendAll(t, logs.Open("test"), head, []byte("successor"))
	for _, body := range [][]byte{[]byte("successor"), large} {
		_, err := old.Append(t.Context(), head, log.Frame{Body: body})
		require.ErrorIs(t, err, log.ErrFenced)
	}
	requireBodies(t, old, head, []byte("successor"))
}

func TestNothingFollowsAFinalFrame(t *testing.T) {
	_, l, _ := create(t)
	end, err := l.Append(t.Context(), log.Head{}, log.Frame{Mark: log.Final})
	require.NoError(t, err)
	_, err = l.Append(t.Context(), end, log.Frame{})
	require.ErrorIs(t, err, log.ErrFenced)
}

func TestSuccessorVoidsAnUnfinishedFrame(t *testing.T) {
	logs, successor, _ := create(t)
	old := through(logs, func(n int64, publish func() error) error {
		if n == 3 {
			appendAll(t, successor, log.Head{}, []byte("barrier"))
		}
		return publish()
	})
	_, err := old.Append(t.Context(), log.Head{}, log.Frame{Body: large})
	require.ErrorIs(t, err, log.ErrFenced)
	requireBodies(t, successor, log.Head{}, []byte("barrier"))
}

func TestLostMessagesAndAcksStoreAFrameOnce(t *testing.T) {
	logs, l, _ := create(t)
	flaky := through(logs, func(n int64, publish func() error) error {
		if n%2 == 0 {
			require.NoError(t, publish())
		}
		return nats.ErrTimeout
	})
	appendAll(t, flaky, log.Head{}, []byte("a"), large)
	requireBodies(t, l, log.Head{}, []byte("a"), large)
}

func TestDamageIsNamed(t *testing.T) {
	for name, lost := range map[string]uint64{"middle": 2, "last": 3} {
		t.Run("lost "+name+" message", func(t *testing.T) {
			t.Parallel()
			_, l, stream := create(t)
			appendAll(t, l, log.Head{}, []byte("a"), []byte("b"), []byte("c"))
			require.NoError(t, stream.DeleteMsg(t.Context(), lost))
			_, err := readAll(t, l, log.Head{})
			require.ErrorIs(t, err, log.ErrDamaged)
			require.ErrorContains(t, err, "is missing")
		})
	}
	t.Run("position beyond the end", func(t *testing.T) {
		_, l, _ := create(t)
		appendAll(t, l, log.Head{}, []byte("a"))
		_, err := readAll(t, l, log.Head{Seq: 2})
		require.ErrorIs(t, err, log.ErrDamaged)
	})
	t.Run("sequence number issued again", func(t *testing.T) {
		_, l, _ := create(t)
		read := appendAll(t, l, log.Head{}, []byte("a"))[0]
		require.NoError(t, l.Delete(t.Context()))
		require.NoError(t, l.Create(t.Context()))
		other := appendAll(t, l, log.Head{}, []byte("other"))[0]
		_, err := readAll(t, l, read)
		require.ErrorIs(t, err, log.ErrDamaged)
		appendAll(t, l, other, []byte("more"))
		_, err = readAll(t, l, read)
		require.ErrorIs(t, err, log.ErrDamaged)
	})
	t.Run("any flipped byte", func(t *testing.T) {
		logs, l, stream := create(t)
		appendAll(t, l, log.Head{}, []byte("abc"))
		stored, err := stream.GetMsg(t.Context(), 1)
		require.NoError(t, err)
		for i := range stored.Data {
			require.NoError(t, l.Delete(t.Context()))
			require.NoError(t, l.Create(t.Context()))
			flipped := bytes.Clone(stored.Data)
			flipped[i] ^= 4
			_, err := logs.JetStream.Publish(t.Context(), stored.Subject, flipped)
			require.NoError(t, err)
			bodies, err := readAll(t, l, log.Head{})
			require.ErrorIs(t, err, log.ErrDamaged, "byte %d gave %q", i, bodies)
		}
	})
}

func TestSearchAndTrimKeepWholeFrames(t *testing.T) {
	_, l, _ := create(t)
	heads := appendAll(t, l, log.Head{}, []byte("a"), large, large, []byte("b"), large)
	for i, want := range heads {
		got, err := l.Search(t.Context(), log.Head{}, heads[4], func(h log.Head) bool { return h.Time > heads[i].Time })
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	require.NoError(t, l.Trim(t.Context(), heads[1]))
	start, err := l.Start(t.Context())
	require.NoError(t, err)
	requireBodies(t, l, start, large, []byte("b"), large)
	_, err = readAll(t, l, heads[0])
	require.ErrorIs(t, err, log.ErrTrimmed)
}

func TestChangesRoundTrip(t *testing.T) {
	image := item.New(item.Attribute{Name: "a", Value: item.NewString("b")})
	want := []log.Change{
		{Space: 70000, Cause: log.ByExpiry, Decided: 1 << 60, Key: schema.Key("k"), Old: image, New: item.Item{}},
		{Space: 1, Key: bytes.Repeat([]byte{0}, 300), Old: item.Item{}, New: image},
	}
	require.Equal(t, want, slices.Collect(log.Changes(want[1].Append(want[0].Append(nil)))))
}
