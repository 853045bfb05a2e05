package log_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/log"
)

// follower returns a tail at the end of a log whose store has a Handoff.
func follower(t *testing.T) (*log.Store, *log.Log, *log.Tail) {
	logs, l, _ := create(t)
	logs.Handoff = new(log.Handoff)
	tail := l.Tail(log.Head{})
	t.Cleanup(tail.Close)
	appendAll(t, l, log.Head{}, []byte("first"))
	require.Equal(t, "first", string(next(t, tail).Body))
	return logs, l, tail
}

func next(t *testing.T, tail *log.Tail) log.Frame {
	frame, err := tail.Next(t.Context())
	require.NoError(t, err)
	return frame
}

func TestHandedFramesAreThoseOfTheLogAndNeedNoJetStream(t *testing.T) {
	t.Parallel()
	logs, l, tail := follower(t)
	reused := []byte("a")
	appendAll(t, l, tail.Head(), reused, large, []byte("b"))
	reused[0] = 'x'
	var stored []log.Frame
	reader := l.Tail(tail.Head())
	require.NoError(t, reader.CatchUp(t.Context(), func(frame log.Frame) error {
		stored = append(stored, frame)
		return nil
	}))
	reader.Close()
	logs.JetStream.Conn().Close()
	require.Equal(t, stored, []log.Frame{next(t, tail), next(t, tail), next(t, tail)})
}

func TestATailGetsFromTheLogWhatWasNotHandedToIt(t *testing.T) {
	t.Parallel()
	logs, l, tail := follower(t)
	var bodies [][]byte
	for n := range byte(20) { // more than a Handoff keeps
		bodies = append(bodies, bytes.Repeat([]byte{n}, 1<<20))
	}
	heads := appendAll(t, l, tail.Head(), bodies...)
	for _, head := range heads {
		require.Equal(t, head, next(t, tail).Head)
	}
	stranger := (&log.Store{JetStream: logs.JetStream}).Open("test")
	appendAll(t, stranger, tail.Head(), []byte("unannounced"))
	require.Equal(t, "unannounced", string(next(t, tail).Body))
}
