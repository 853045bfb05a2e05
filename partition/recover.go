package partition

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/internal/watch"
)

const (
	// orphanAge is when a transaction's coordinator is presumed dead. Being wrong costs it a retry,
	// so this is long enough for a slow disk. What a new owner inherits counts as old already.
	orphanAge    = 3 * time.Second
	recoverEvery = 250 * time.Millisecond
	// recoverAtOnce lets the orphans of one crash share frames.
	recoverAtOnce = 64
)

// Recovery finishes attempts whose coordinator has gone.
type Recovery interface {
	// Recover learns or forces the attempt's fate, and resolves the given targets, or all if it committed.
	Recover(ctx context.Context, attempt Attempt, held []Target) error
}

func (o *owner) recoverTransactions(ctx context.Context) {
	for watch.Sleep(ctx, recoverEvery) {
		var group errgroup.Group
		group.SetLimit(recoverAtOnce)
		for key, held := range o.orphans() {
			group.Go(func() error { return o.host.Recovery.Recover(ctx, parseAttempt([]byte(key)), held) })
		}
		if err := group.Wait(); err != nil && ctx.Err() == nil {
			o.logger.Warn("cannot recover a transaction", "error", err)
		}
	}
}

// orphans returns, by key, the old attempts that were decided here or hold items here.
func (o *owner) orphans() map[string][]Target {
	orphans := map[string][]Target{}
	for _, held := range o.allIntents(func(i *intent) bool { return time.Since(i.since) > orphanAge }) {
		key := string(held.attempt.key())
		orphans[key] = append(orphans[key], held.target())
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for key, since := range o.decisions {
		if time.Since(since) > orphanAge && orphans[key] == nil {
			orphans[key] = nil
		}
	}
	return orphans
}
