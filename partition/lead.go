package partition

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

const (
	// lease is how long an acknowledged frame, counted from its first send, lets its author answer
	// without appending. It is most of the wait after a writer is lost.
	lease = 1500 * time.Millisecond
	// clockDrift is added by a successor, whose clock may run faster than the old owner's.
	clockDrift = lease / 50
	// releaseWait is how long a successor lets a living owner finish and release.
	releaseWait = time.Second
	retakePause = 50 * time.Millisecond
)

// lead takes the partition over and owns it, until the catalog says otherwise or the log fences it.
func (r *replica) lead(ctx context.Context, tail *log.Tail) error {
	leased, err := r.takeOver(ctx, tail)
	if err != nil || r.head.Get().Mark == log.Final {
		return err
	}
	tail.Close()
	o, err := newOwner(r, leased)
	if err != nil {
		return err
	}

	tenure, end := r.host.Catalog.Until(ctx, func(s *catalog.State) bool { return !r.assigned(s) })
	var duties sync.WaitGroup
	defer duties.Wait()
	defer end()
	closing := false // read only after the duties have ended
	duties.Go(func() { r.tidy(tenure) })
	duties.Go(func() { o.recoverTransactions(tenure) })
	duties.Go(func() {
		closing = r.prepareChildren(tenure)
		end()
	})

	r.logger.Info("owning the partition", "epoch", o.epoch, "position", r.head.Get().Seq)
	r.open(o)
	r.host.expiry.reset()
	err = o.commitUntil(tenure)
	r.open(nil)
	if err != nil {
		return err
	}
	if duties.Wait(); closing {
		return o.sign(ctx, log.Final)
	}
	return o.sign(ctx, log.Release)
}

// takeOver replays the log and appends a barrier, which makes the old owner's next append fail. It
// returns, with the time of that append, once the old owner can no longer answer reads either.
func (r *replica) takeOver(ctx context.Context, tail *log.Tail) (leased time.Time, err error) {
	cat := r.host.Catalog
	vacant := func() bool { return cat.Exclusive || r.head.Get().Seq == 0 || r.head.Get().Mark != log.Ordinary }
	if p := cat.Get().Partitions[r.id]; p != nil && p.Handover {
		waiting, cancel := context.WithTimeout(ctx, releaseWait)
		defer cancel()
		if err := r.applyWhile(ctx, waiting, tail, func() bool { return !vacant() }); err != nil {
			return leased, err
		}
	}
	for r.head.Get().Mark != log.Final {
		mustWait := !vacant()
		leased = time.Now()
		err := r.append(ctx, log.Frame{Epoch: r.head.Get().Epoch + 1})
		switch {
		case err == nil && mustWait && !watch.Sleep(ctx, lease+clockDrift):
			return leased, ctx.Err()
		case err == nil, cat.Exclusive && errors.Is(err, log.ErrRefused): // a full disk still allows reads
			return leased, nil
		case !errors.Is(err, log.ErrFenced):
			return leased, fmt.Errorf("append a barrier: %w", err)
		}
		if err := tail.CatchUp(ctx, r.applier(ctx)); err != nil {
			return leased, err
		}
		if state, err := cat.Sync(ctx); err != nil {
			return leased, err
		} else if !r.assigned(state) {
			return leased, errNotOwner
		}
	}
	return leased, nil
}

// appendPatience outlasts an election among the log's nodes.
const appendPatience = 15 * time.Second

// append makes a frame durable and applies it. Once begun it is not abandoned for the context's sake:
// its outcome would be unknown.
func (r *replica) append(ctx context.Context, frame log.Frame) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), appendPatience)
	defer cancel()
	frame.Catalog = r.host.Catalog.Get().Version
	if frame.Head, err = r.log.Append(ctx, r.head.Get(), frame); err != nil {
		return err
	}
	return r.applier(ctx)(frame)
}

// prepareChildren waits for an order to split or merge, creates the children's logs, and reports
// whether it got that far.
func (r *replica) prepareChildren(ctx context.Context) bool {
	state, err := r.host.Catalog.Await(ctx, func(s *catalog.State) bool {
		return r.assigned(s) && len(s.Partitions[r.id].Children) > 0
	})
	if err != nil {
		return false
	}
	return watch.Retry(ctx, r.logger, "create the children's logs", func() error {
		for _, child := range state.Partitions[r.id].Children {
			if err := r.host.Catalog.Logs.Open(child.LogName()).Create(ctx); err != nil {
				return err
			}
		}
		return nil
	}) == nil
}
