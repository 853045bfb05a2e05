package log

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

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
