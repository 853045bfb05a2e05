package partition

import (
	"context"
	"errors"
	"log/slog"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

var (
	errCatchingUp = errors.New("catching up")
	errStopped    = errors.New("stopped")
)

// replica is one partition on this host. Its goroutine is the only applier of its span: it follows
// the log or, while the catalog names this service, leads it.
type replica struct {
	host   *Host
	id     catalog.PartitionID
	span   schema.Span
	log    *log.Log
	logger *slog.Logger
	load   load

	head      *watch.Value[log.Head]
	condition *watch.Value[condition]

	stop    context.CancelFunc
	stopped chan struct{}
}

type condition struct {
	fault  error  // why it cannot be read, if it cannot
	owner  *owner // set while it takes writes
	lapses int    // the times that it has stopped being readable
}

func (h *Host) startReplica(ctx context.Context, p *catalog.Partition) *replica {
	r := &replica{
		host:      h,
		id:        p.ID,
		span:      p.Span,
		log:       h.Catalog.Logs.Open(p.ID.LogName()),
		logger:    h.Logger.With("partition", p.ID),
		head:      watch.NewValue(log.Head{}),
		condition: watch.NewValue(condition{fault: errCatchingUp}),
		stopped:   make(chan struct{}),
	}
	ctx, r.stop = context.WithCancel(ctx)
	go func() {
		defer close(r.stopped)
		defer r.lapse(errStopped)
		_ = watch.Retry(ctx, r.logger, "serve the partition", func() error { // it ends only with the context
			err := r.serve(ctx)
			if errors.Is(err, log.ErrDamaged) || r.condition.Get().fault == nil {
				r.lapse(err)
			}
			return err
		})
	}()
	return r
}

func (r *replica) lapse(cause error) {
	r.condition.Set(condition{fault: cause, lapses: r.condition.Get().lapses + 1})
}

// open makes the replica readable, and writable too if there is an owner.
func (r *replica) open(o *owner) {
	r.condition.Set(condition{owner: o, lapses: r.condition.Get().lapses})
}

// unbroken fails if the rows may have been erased since the replica was in the given condition.
func (r *replica) unbroken(since condition) error {
	if since.fault != nil || r.condition.Get().lapses != since.lapses {
		return errMoved
	}
	return nil
}

// serve restores the replica and keeps it current, and always ends with an error.
func (r *replica) serve(ctx context.Context) error {
	head, err := r.host.restore(ctx, r.id, r.span)
	for err == nil {
		r.head.Set(head)
		err = r.keepCurrent(ctx)
		if err = r.host.Catalog.ExplainGap(ctx, r.id, r.head.Get(), err); errors.Is(err, log.ErrTrimmed) {
			r.lapse(errCatchingUp)
			head, err = r.host.loadSnapshot(ctx, r.id, r.span)
		}
	}
	return err
}

func (r *replica) keepCurrent(ctx context.Context) error {
	tail := r.log.Tail(r.head.Get())
	defer func() { tail.Close() }()
	if p := r.host.Catalog.Get().Partitions[r.id]; p != nil {
		if err := tail.Until(ctx, p.Reached, r.applier(ctx)); err != nil {
			return err
		}
	}
	if err := tail.CatchUp(ctx, r.applier(ctx)); err != nil {
		return err
	}
	r.open(nil)
	for {
		if err := r.follow(ctx, tail, r.assigned); err != nil {
			return err
		}
		var err error
		if r.head.Get().Mark == log.Final {
			err = r.recordEnd(ctx)
		} else {
			err = r.lead(ctx, tail)
			tail.Close()
			if tail = r.log.Tail(r.head.Get()); err != nil && ctx.Err() == nil {
				// An append cannot tell a damaged log from an absent one. A read can.
				err = errors.Join(err, tail.CatchUp(ctx, r.applier(ctx)))
			}
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, log.ErrDamaged) && !errors.Is(err, log.ErrTrimmed) {
			// The rows are sound, so eventual reads go on while this service tries again.
			r.logger.Warn("cannot lead the partition", "error", err)
			watch.Sleep(ctx, retakePause)
		} else if err != nil {
			return err
		}
	}
}

// assigned reports whether the catalog asks this service to own the partition.
func (r *replica) assigned(state *catalog.State) bool {
	p := state.Partitions[r.id]
	return p != nil && p.Phase == catalog.Active && p.Owner == r.host.Service
}

// follow applies frames until the catalog meets a condition.
func (r *replica) follow(ctx context.Context, tail *log.Tail, until func(*catalog.State) bool) error {
	if until(r.host.Catalog.Get()) {
		return ctx.Err()
	}
	following, cancel := r.host.Catalog.Until(ctx, until)
	defer cancel()
	if err := r.applyWhile(ctx, following, tail, func() bool { return true }); err != nil {
		return err
	}
	return ctx.Err()
}

// applyWhile applies frames as long as more is true and waiting, a child of ctx, lasts.
func (r *replica) applyWhile(ctx, waiting context.Context, tail *log.Tail, more func() bool) error {
	apply := r.applier(ctx)
	for more() {
		frame, err := tail.Next(waiting)
		if err != nil && waiting.Err() != nil {
			return nil //nolint:nilerr // the wait is over
		}
		if err == nil {
			err = apply(frame)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *replica) applier(ctx context.Context) func(log.Frame) error {
	return func(frame log.Frame) error {
		err := r.host.applyFrame(ctx, piece{r.id, r.span, r.head.Get()}, frame)
		if err == nil {
			r.head.Set(frame.Head)
		}
		return err
	}
}

// recordEnd tells the catalog of the final frame, which activates the partition's children.
func (r *replica) recordEnd(ctx context.Context) error {
	_, err := r.host.Catalog.Update(ctx, func(draft *catalog.State) error {
		draft.Close(r.id, r.head.Get())
		return nil
	})
	return err
}
