package partition

import (
	"sync"

	"github.com/millrace-db/millrace/log"
)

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

// succeed wakes those who wait, and gives up the changes.
func (g *group) succeed(head log.Head) {
	g.head = head
	close(g.done)
	if g.body != nil {
		clear(g.rows)
		changeBuffers.Put(&changeBuffer{g.body[:0], g.rows[:0]})
	}
}

func (g *group) fail(err error) {
	g.err = err
	close(g.done)
}

// wait returns once the group's frame is durable and applied. Every group ends within appendPatience
// of the one before, so no context is needed.
func (g *group) wait() (log.Head, error) {
	<-g.done
	return g.head, g.err
}
