package watch

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// Sleep waits for d, and reports false if the context ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Retry runs try until it succeeds, the context ends or it returns a backoff.Permanent error.
// It logs each failure as "cannot <action>".
func Retry(ctx context.Context, logger *slog.Logger, action string, try func() error) error {
	pauses := &backoff.ExponentialBackOff{
		InitialInterval: 20 * time.Millisecond, RandomizationFactor: 0.2, Multiplier: 2, MaxInterval: 2 * time.Second,
	}
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, try() },
		backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) { logger.Warn("cannot "+action, "error", err) }))
	return backoff.LastError(err)
}
