package log

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Reattach brings back a log that JetStream has passed over because its description is damaged, while
// its messages are still on disk. It reports whether it found one. A log that is gone stays gone.
func (l *Log) Reattach(ctx context.Context) (bool, error) {
	if _, err := l.lookUp(ctx); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, err
	}
	if err := l.Create(ctx); err != nil {
		return false, err
	}
	stream, err := l.lookUp(ctx)
	if err != nil {
		return false, err
	}
	if stream.CachedInfo().State.LastSeq == 0 {
		return false, l.Delete(ctx)
	}
	// Only an update writes the description again.
	_, err = l.store.JetStream.UpdateStream(ctx, stream.CachedInfo().Config)
	return err == nil, err
}

// Restart discards all that the log holds, and has it go on after the given position.
// Nobody may be appending.
func (l *Log) Restart(ctx context.Context, after Head) error {
	if err := errors.Join(l.Delete(ctx), l.Create(ctx)); err != nil || after.Seq == 0 {
		return err
	}
	// Where a stream begins can be said only as it is created.
	config := (*l.stream.Load()).CachedInfo().Config
	config.FirstSeq = after.Seq + 1
	if err := l.Delete(ctx); err != nil {
		return err
	}
	if _, err := l.store.JetStream.CreateStream(ctx, config); err != nil {
		return fmt.Errorf("create stream %s: %w", l.name, err)
	}
	return nil
}
