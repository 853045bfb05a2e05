package log

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Last returns the head of the last whole frame, or the zero Head if the log holds none. The answer
// may be stale.
func (l *Log) Last(ctx context.Context) (Head, error) {
	extent, err := l.Extent(ctx)
	if err != nil {
		return Head{}, err
	}
	for seq := extent.Last; seq >= extent.First; {
		m, err := l.message(ctx, seq)
		if err != nil || m.isLast() {
			return m.Head, err
		}
		seq -= uint64(m.part) + 1
	}
	return Head{}, nil
}

// Lag returns how long the frame after a position has been waiting to be read, or zero if there is none.
func (l *Log) Lag(ctx context.Context, at Head) (time.Duration, error) {
	next, err := l.message(ctx, at.Seq+1)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return max(time.Since(next.Committed()), 0), nil
}

// Unreadable reports whether Start or Last failed for the lack of a whole message, and not of an answer.
// Only a Tail can tell whether that is damage.
func Unreadable(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, jetstream.ErrMsgNotFound)
}
