package partition

import (
	"errors"
	"math/bits"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
)

// keyLocks serializes the read-decide-enqueue of each key. Keys share locks by hash.
type keyLocks [64]sync.Mutex

// lockSet has a bit for each of the keyLocks.
type lockSet uint64

func lockFor(key schema.Key) lockSet { return 1 << (xxhash.Sum64(key) % 64) }

// each visits the set's locks in one fixed order, so that holders of several cannot deadlock.
func (l *keyLocks) each(set lockSet, do func(*sync.Mutex)) {
	for ; set != 0; set &= set - 1 {
		do(&l[bits.TrailingZeros64(uint64(set))])
	}
}

// edit is one atomic step of the owner: it reads rows, and either all its changes enter one frame
// or none does.
type edit struct {
	owner     *owner
	changes   []log.Change
	notBefore int64
	enqueued  func(*group) // runs under owner.mu as the changes join the group
	restsOn   []*group     // hold pending rows that were read
}

// ticket is an edit's claim on an answer, which may be given once wait succeeds.
type ticket struct {
	owner   *owner
	own     *group   // holds the edit's changes, if it made any
	restsOn []*group // otherwise these must commit, and the lease must hold
}

// blocked is an edit's failure when it has to wait for a transaction and start again.
type blocked struct{ by *intent }

func (blocked) Error() string { return "blocked by a transaction" }

// submit runs decide with the keys locked, and enqueues its changes unless it fails.
func (o *owner) submit(keys lockSet, decide func(*edit) error) (ticket, error) {
	if err := o.admit(); err != nil {
		return ticket{}, err
	}
	var giveUp <-chan time.Time
	for {
		claim, err := o.attempt(keys, decide)
		wait, ok := errors.AsType[blocked](err)
		if !ok {
			return claim, err
		}
		if giveUp == nil {
			giveUp = time.After(intentPatience)
		}
		if err := o.awaitRelease(wait.by, giveUp); err != nil {
			return ticket{}, err
		}
	}
}

func (o *owner) attempt(keys lockSet, decide func(*edit) error) (ticket, error) {
	o.keys.each(keys, (*sync.Mutex).Lock)
	defer o.keys.each(keys, (*sync.Mutex).Unlock)
	e := edit{owner: o}
	if err := decide(&e); err != nil || len(e.changes) == 0 {
		return ticket{owner: o, restsOn: e.restsOn}, err
	}
	g, err := o.enqueue(func(g *group) {
		for _, change := range e.changes {
			o.pending[g.add(change)] = pendingRow{change.New, g}
		}
		g.notBefore = max(g.notBefore, e.notBefore)
		if e.enqueued != nil {
			e.enqueued(g)
		}
	})
	return ticket{own: g}, err
}

// get reads a locked row.
func (e *edit) get(space schema.ID, key schema.Key) (item.Item, error) {
	row, pending, err := e.owner.latest(space, key)
	if pending != nil {
		e.restsOn = append(e.restsOn, pending)
	}
	return row, err
}

// put records a change to an item, unless it changes nothing.
func (e *edit) put(change log.Change) {
	if string(change.Old) != string(change.New) {
		e.changes = append(e.changes, change)
	}
}

// set writes a row of the system's own, or deletes it if the value is absent.
func (e *edit) set(space schema.ID, key schema.Key, value item.Item) {
	e.changes = append(e.changes, log.Change{Space: space, Key: key, New: value})
}

// wait returns a position that reflects the edit, once its answer is safe to give.
func (t ticket) wait() (log.Head, error) {
	if t.own != nil {
		return t.own.wait()
	}
	if t.owner == nil {
		return log.Head{}, nil
	}
	for _, g := range t.restsOn {
		if _, err := g.wait(); err != nil {
			return log.Head{}, errMoved // this edit wrote nothing, so it can be tried elsewhere
		}
	}
	return t.owner.head.Get(), t.owner.confirm()
}

// run submits an edit and waits for its answer.
func (o *owner) run(keys lockSet, decide func(*edit) error) (log.Head, error) {
	claim, refusal := o.submit(keys, decide)
	head, err := claim.wait()
	if err != nil {
		return head, err
	}
	return head, refusal
}
