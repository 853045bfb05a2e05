package partition

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

// owner is one tenure of a partition: the group commit and the lease.
//
// Writers add changes to the open group while the previous one is being synced, and one goroutine
// turns groups into frames. No timer delays a frame unless memory is short, and no key stays locked
// during a sync, so even writes to one hot key share commits.
type owner struct {
	*replica
	epoch  uint64
	tenure uint64 // tells it from every other in this process
	keys   keyLocks

	began      time.Time
	leaseUntil atomic.Int64 // nanoseconds after began; zero once the tenure has ended
	wake       chan struct{}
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

// group is the changes that share a frame, and those who wait for it.
type group struct {
	changeBuffer
	notBefore int64    // the least commit time
	wanted    bool     // it is to be appended even if empty
	applied   []func() // run under owner.mu once the frame is applied

	done chan struct{}
	head log.Head
	err  error
}

func newGroup() *group { return &group{done: make(chan struct{})} }

// changeBuffer is a group's changes. A group takes one only once it has a change, so idle
// partitions hold none.
type changeBuffer struct {
	body []byte
	rows []rowID
}

var changeBuffers = sync.Pool{New: func() any { return new(changeBuffer) }}

func (g *group) add(change log.Change) rowID {
	if g.body == nil {
		g.changeBuffer = *changeBuffers.Get().(*changeBuffer)
	}
	row := rowID{change.Space, string(change.Key)}
	g.body, g.rows = change.Append(g.body), append(g.rows, row)
	return row
}

func (g *group) recycle() {
	if g.body != nil {
		clear(g.rows)
		changeBuffers.Put(&changeBuffer{g.body[:0], g.rows[:0]})
	}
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

// commitUntil appends groups until the context ends or an append fails. Then it stops all answers.
func (o *owner) commitUntil(ctx context.Context) error {
	defer o.end()
	for ctx.Err() == nil {
		select {
		case <-o.wake:
		case <-ctx.Done():
			return nil
		}
		o.mu.Lock()
		g := o.open
		if !g.wanted {
			o.mu.Unlock()
			continue
		}
		o.open = newGroup()
		o.mu.Unlock()

		if err := o.commit(ctx, g); err != nil {
			return err
		}
		size := len(g.body)
		g.recycle()
		o.rest(ctx, size)
	}
	return nil
}

func (o *owner) rest(ctx context.Context, frameBytes int) {
	if o.host.Pace == nil {
		return
	}
	if pause := o.host.Pace(frameBytes); pause > 0 {
		watch.Sleep(ctx, pause)
	}
}

func (o *owner) commit(ctx context.Context, g *group) error {
	defer close(g.done)
	sent := time.Since(o.began)
	err := o.append(ctx, log.Frame{Epoch: o.epoch, Time: g.notBefore, Body: g.body})
	switch {
	case errors.Is(err, log.ErrFenced):
		g.err = errMoved
	case errors.Is(err, log.ErrRefused):
		g.err = op.Errorf(op.Unavailable, "Nothing was written, because the log has no room: %v", err)
	case err != nil:
		g.err = op.Errorf(op.Internal, "The write may or may not have happened: %v", err)
	}
	if err != nil {
		o.leaseUntil.Store(0)
		return err
	}
	g.head = o.head.Get()
	o.leaseUntil.Store(int64(sent + lease))

	o.mu.Lock()
	defer o.mu.Unlock()
	o.settled++
	for _, row := range g.rows {
		if latest := o.pending[row]; latest.group == g {
			delete(o.pending, row)
			o.host.recent.replace(o.tenure, row, latest.item)
		}
	}
	for _, then := range g.applied {
		then()
	}
	return nil
}

// end turns away the open group, which was never sent, and all later requests.
func (o *owner) end() {
	o.leaseUntil.Store(0)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.open.err = errMoved
	close(o.open.done)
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
		select {
		case o.wake <- struct{}{}:
		default:
		}
	}
	return g, nil
}

// wait returns once the group's frame is durable and applied. Every group ends within a rest and
// appendPatience of the one before, so no context is needed.
func (g *group) wait() (log.Head, error) {
	<-g.done
	return g.head, g.err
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
