package partition

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
)

// owner is one tenure of a partition: the group commit and the lease.
//
// Up to three groups are under way: writers add changes to the open one, the one before is being
// synced to the log, and the one before that is being applied. No timer delays a frame, and no key
// stays locked during a sync, so even writes to one hot key share commits.
type owner struct {
	*replica
	epoch  uint64
	tenure uint64 // tells it from every other in this process
	keys   keyLocks

	began      time.Time
	leaseUntil atomic.Int64  // nanoseconds after began; zero once the tenure has ended
	wake       chan struct{} // takes one signal for each group, when that is first wanted
	ended      chan struct{}

	mu      sync.Mutex
	open    *group // nil once the tenure has ended
	pending map[rowID]pendingRow
	settled uint64 // counts the frames that have left pending
	transactions
}

// rowID is a space and a key within it.
type rowID struct {
	space schema.ID
	key   string
}

// pendingRow is the latest state of a row that is not yet applied. Writers see it; readers do not.
type pendingRow struct {
	item  item.Item
	group *group
}

var tenures atomic.Uint64

func newOwner(r *replica, leased time.Time) (*owner, error) {
	o := &owner{
		replica: r,
		epoch:   r.head.Get().Epoch,
		tenure:  tenures.Add(1),
		began:   leased,
		wake:    make(chan struct{}, 1),
		ended:   make(chan struct{}),
		open:    newGroup(),
		pending: map[rowID]pendingRow{},
	}
	o.leaseUntil.Store(int64(lease))
	return o, o.loadTransactions()
}

// commitUntil commits groups until the context ends or one fails. Then it stops all answers.
func (o *owner) commitUntil(ctx context.Context) (failure error) {
	defer o.end()
	sending, stop := context.WithCancel(ctx)
	defer stop()
	sent := make(chan sentGroup)
	go o.sendGroups(sending, sent)

	apply := o.applier(context.WithoutCancel(ctx))
	for s := range sent {
		err := cmp.Or(s.failure, failure) // no frame may be applied after one that was not
		if err == nil {
			err = apply(s.frame)
		}
		if err == nil {
			o.settle(s)
			continue
		}
		stop()
		o.leaseUntil.Store(0)
		s.fail(explainToWriters(err))
		failure = cmp.Or(failure, err)
	}
	return failure
}

// sentGroup is a group on its way from the log to the store.
type sentGroup struct {
	*group
	at      time.Duration // after began
	frame   log.Frame
	failure error // of the append
}

// sendGroups appends each group as a frame, until the context ends or an append fails.
func (o *owner) sendGroups(ctx context.Context, sent chan<- sentGroup) {
	defer close(sent)
	for last := o.head.Get(); ; {
		g := o.nextGroup(ctx)
		if g == nil {
			return
		}
		at := time.Since(o.began)
		frame, err := o.send(ctx, last, log.Frame{Epoch: o.epoch, Time: g.notBefore, Body: g.body})
		if sent <- (sentGroup{g, at, frame, err}); err != nil {
			return
		}
		last = frame.Head
	}
}

// nextGroup closes the open group once it is wanted. It returns nil if the context ends first.
func (o *owner) nextGroup(ctx context.Context) *group {
	if ctx.Err() != nil {
		return nil
	}
	select {
	case <-o.wake:
	case <-ctx.Done():
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	g := o.open
	o.open = newGroup()
	return g
}

// settle answers a group whose frame has been applied.
func (o *owner) settle(s sentGroup) {
	o.leaseUntil.Store(int64(s.at + lease))
	o.mu.Lock()
	o.settled++
	for _, row := range s.rows {
		if latest := o.pending[row]; latest.group == s.group {
			delete(o.pending, row)
			o.host.recent.replace(o.tenure, row, latest.item)
		}
	}
	for _, then := range s.applied {
		then()
	}
	o.mu.Unlock()
	s.succeed(s.frame.Head)
}

func explainToWriters(err error) error {
	switch {
	case errors.Is(err, log.ErrFenced):
		return errMoved
	case errors.Is(err, log.ErrRefused):
		return op.Errorf(op.Unavailable, "Nothing was written, because the log has no room: %v", err)
	default:
		return op.Errorf(op.Internal, "The write may or may not have happened: %v", err)
	}
}

// end turns away the open group, which was never sent, and all later requests.
func (o *owner) end() {
	o.leaseUntil.Store(0)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.open.fail(errMoved)
	o.open = nil
	close(o.ended)
}

// sign appends the tenure's last frame, after it has ended.
func (o *owner) sign(ctx context.Context, mark log.Mark) error {
	return o.append(ctx, log.Frame{Epoch: o.epoch, Mark: mark})
}

// enqueue lets add extend the open group under o.mu, and has the group committed.
func (o *owner) enqueue(add func(*group)) (*group, error) {
	o.mu.Lock()
	g := o.open
	if g == nil {
		o.mu.Unlock()
		return nil, errMoved
	}
	add(g)
	first := !g.wanted
	g.wanted = true
	o.mu.Unlock()
	if first {
		o.wake <- struct{}{}
	}
	return g, nil
}

// confirm proves that what was just read was current: no successor can have acknowledged a write.
func (o *owner) confirm() error {
	until := time.Duration(o.leaseUntil.Load())
	if until > 0 && o.host.Catalog.Exclusive {
		return nil
	}
	left := until - time.Since(o.began)
	if left > lease/2 {
		return nil
	}
	renewal, err := o.enqueue(func(*group) {})
	if err != nil || left > 0 {
		return err
	}
	if _, err := renewal.wait(); err != nil {
		return errMoved
	}
	return nil
}

// admit waits for room in the open group, and gives up if the log cannot keep pace.
func (o *owner) admit() error {
	const patience = 2 * time.Second
	var giveUp <-chan time.Time
	for {
		o.mu.Lock()
		g := o.open
		full := g != nil && len(g.body) >= o.host.QueueBytes
		o.mu.Unlock()
		if !full {
			return nil
		}
		if giveUp == nil {
			giveUp = time.After(patience)
		}
		select {
		case <-g.done:
		case <-giveUp:
			return op.Errorf(op.Overloaded, "Writes are arriving faster than the log can store them")
		}
	}
}
