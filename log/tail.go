package log

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-db/millrace/internal/watch"
)

const (
	// quietCheck is how long a tail believes that silence means an idle log.
	quietCheck = 2 * time.Second
	// leaderTurn is how long a tail does without a consumer after one has been of no use.
	leaderTurn = 2 * time.Second
	retryPause = 50 * time.Millisecond
)

// prefetch is shared by all of a process's tails.
var prefetch = NewBudget(16 << 20)

// Tail reads a log's frames in order. It waits out trouble with NATS, so its only errors are those
// of its context, ErrTrimmed and ErrDamaged. It serves one goroutine.
//
// It needs only the log's leader, who gives one message at a time. A consumer is much faster, but
// making one takes the cluster's other leader too, and it may be put on a replica that is behind, again and again.
type Tail struct {
	log     *Log
	head    Head   // of the last whole frame
	seq     uint64 // of the last message, which is past head within an unfinished frame
	partial []byte
	known   uint64 // the log has been this long

	pull        *Pull
	leaderUntil time.Time
	joined      bool // the store's Handoff
}

// Tail returns a reader of the frames after the given position.
func (l *Log) Tail(after Head) *Tail { return &Tail{log: l, head: after, seq: after.Seq} }

// Head returns the position of the last frame read.
func (t *Tail) Head() Head { return t.head }

// Next waits for the next frame. Its body may be shared with other tails.
func (t *Tail) Next(ctx context.Context) (Frame, error) {
	if frame, ok := t.fromHandoff(ctx); ok {
		return frame, nil
	}
	for {
		if frame, whole, err := t.step(ctx); whole || err != nil {
			return frame, err
		}
	}
}

// Until applies frames until it has read the message with sequence number last, which the log must
// have had: one that ends before it is damaged.
func (t *Tail) Until(ctx context.Context, last uint64, apply func(Frame) error) error {
	t.known = max(t.known, last)
	for t.seq < last {
		frame, whole, err := t.step(ctx)
		if whole {
			err = apply(frame)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// CatchUp applies the frames that the log holds now. That is no proof of being current: only an
// acknowledged append is.
func (t *Tail) CatchUp(ctx context.Context, apply func(Frame) error) error {
	extent, err := t.log.Extent(ctx)
	if err != nil {
		return err
	}
	if t.pull == nil && extent.Last <= t.seq {
		if _, err := t.askLeader(ctx); err != nil {
			return err
		}
	}
	return t.Until(ctx, extent.Last, apply)
}

// Close releases the tail's consumer and its place at the Handoff. It takes new ones if it is read again.
func (t *Tail) Close() {
	t.dropConsumer()
	if t.joined {
		t.log.store.Handoff.leave(t.log.name)
		t.joined = false
	}
}

func (t *Tail) dropConsumer() {
	if t.pull != nil {
		t.pull.Close()
		t.pull = nil
	}
}

// fromHandoff takes the next frame from its author, if that is this process. It leaves a quiet log
// to JetStream, which also knows of damage.
func (t *Tail) fromHandoff(ctx context.Context) (Frame, bool) {
	handoff, here := t.log.store.Handoff, link{t.log.name, t.head.Hash}
	if handoff == nil || ctx.Err() != nil {
		return Frame{}, false
	}
	if !t.joined {
		handoff.join(t.log.name)
		t.joined = true
	}
	frame, grown := handoff.next(here)
	if grown != nil {
		select {
		case <-grown:
			frame, _ = handoff.next(here)
		case <-time.After(quietCheck):
		case <-ctx.Done():
		}
	}
	if frame.Seq == 0 {
		return Frame{}, false
	}
	t.dropConsumer()
	t.head, t.seq, t.partial = frame.Head, frame.Seq, nil
	return frame, true
}

// step takes in one message, and returns the frame if that completes one.
func (t *Tail) step(ctx context.Context) (frame Frame, whole bool, err error) {
	m, err := t.receive(ctx)
	if err != nil {
		return Frame{}, false, err
	}
	body := m.body
	if m.part > 0 {
		body = append(t.partial, body...)
	}
	switch {
	case m.previous != t.head.Hash:
		return Frame{}, false, t.log.damaged("message %d does not follow from the frame at %d", m.Seq, t.head.Seq)
	case !m.isLast():
		t.seq, t.partial = m.Seq, body
		return Frame{}, false, nil
	case m.sum(body) != m.Hash:
		return Frame{}, false, t.log.damaged("the frame at %d does not match its hash", m.Seq)
	}
	t.head, t.seq, t.partial = m.Head, m.Seq, nil
	return Frame{Head: m.Head, Previous: m.Seq - uint64(m.parts), Body: body}, true, nil
}

// receive waits for the message after t.seq, and no other.
func (t *Tail) receive(ctx context.Context) (m message, err error) {
	for {
		if t.pull == nil {
			m, err = t.fromLeader(ctx)
		} else {
			m, err = t.fromConsumer(ctx)
		}
		switch {
		case err == nil && m.Seq > t.seq:
			return m, nil
		case ctx.Err() != nil:
			return message{}, ctx.Err()
		case errors.Is(err, ErrDamaged), errors.Is(err, ErrTrimmed):
			t.dropConsumer()
			return message{}, err
		case err != nil:
			t.dropConsumer()
			watch.Sleep(ctx, retryPause)
		}
	}
}

// fromLeader is askLeader, and tries to make a consumer for what follows. It fails if it has got neither.
func (t *Tail) fromLeader(ctx context.Context) (message, error) {
	next, err := t.askLeader(ctx)
	if err != nil {
		return message{}, err
	}
	t.connect(ctx, max(t.seq, next.Seq)+1)
	if next.Seq == 0 && t.pull == nil {
		return message{}, ErrQuiet
	}
	return next, nil
}

// fromConsumer waits for the message after t.seq. It returns the zero message if it gives up the consumer instead.
func (t *Tail) fromConsumer(ctx context.Context) (message, error) {
	m, seq, err := t.pull.Next(ctx, quietCheck)
	for errors.Is(err, ErrQuiet) && t.atEnd(ctx) {
		m, seq, err = t.pull.Next(ctx, quietCheck)
	}
	if err == nil && seq == t.seq+1 {
		return t.log.parse(seq, m.Data)
	} else if err != nil && ctx.Err() != nil {
		return message{}, err
	}
	// The consumer is lost, a delivery was dropped, or its replica is behind or lacks the message.
	if err == nil || !t.pull.delivered {
		t.leaderUntil = time.Now().Add(leaderTurn)
	}
	t.dropConsumer()
	return message{}, nil
}

// connect tries to make a consumer, unless it is the leader's turn.
func (t *Tail) connect(ctx context.Context, from uint64) {
	if time.Now().Before(t.leaderUntil) {
		return
	}
	var err error
	if t.pull, err = NewPull(ctx, t.log.store.JetStream, t.log.name, from, prefetch); err != nil && ctx.Err() == nil {
		t.leaderUntil = time.Now().Add(leaderTurn)
	}
}

func (t *Tail) atEnd(ctx context.Context) bool {
	extent, err := t.log.Extent(ctx)
	return err == nil && extent.Last == t.seq && t.known <= t.seq
}

// askLeader returns the message after t.seq, or the zero message if the log rightly ends where the tail stands.
func (t *Tail) askLeader(ctx context.Context) (next message, err error) {
	err = t.log.Confirm(ctx, func() (err error) {
		next, err = t.log.message(ctx, t.seq+1)
		absent := errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, jetstream.ErrStreamNotFound)
		if absent && !errors.Is(err, ErrDamaged) { // which has been explained, and confirmed
			next, err = t.explainAbsence(ctx)
		}
		return err
	})
	return next, err
}

// explainAbsence is askLeader once the message has not been found. It takes no extent for proof of
// damage, since followers give those too.
func (t *Tail) explainAbsence(ctx context.Context) (message, error) {
	extent, err := t.log.Extent(ctx)
	switch {
	case err != nil:
		return message{}, err
	case extent.First > t.seq+1:
		return message{}, fmt.Errorf("%s begins at %d, after %d: %w", t.log.name, extent.First, t.seq, ErrTrimmed)
	case extent.Last > t.seq:
		return t.askAgain(ctx)
	}
	return message{}, t.checkEnd(ctx, extent)
}

// askAgain asks for the message after t.seq in a log that goes on beyond it, though perhaps only since it was not found.
func (t *Tail) askAgain(ctx context.Context) (message, error) {
	next, err := t.log.message(ctx, t.seq+1)
	switch {
	case !errors.Is(err, jetstream.ErrMsgNotFound):
		return next, err
	case t.log.trimmedPast(ctx, t.seq):
		return message{}, fmt.Errorf("%s lost message %d meanwhile: %w", t.log.name, t.seq+1, ErrTrimmed)
	}
	return message{}, t.log.damaged("message %d is missing", t.seq+1)
}

// checkEnd makes sure that a log with nothing after t.seq ends with what the tail has read.
func (t *Tail) checkEnd(ctx context.Context, extent Extent) error {
	if t.known > t.seq {
		return t.log.damaged("it ends at %d, but had reached %d", extent.Last, t.known)
	} else if extent.First > t.seq {
		return nil
	}
	switch last, err := t.log.message(ctx, t.seq); {
	case err == nil && t.seq == t.head.Seq && last.Hash != t.head.Hash:
		return t.log.damaged("the frame at %d is not the one that was read from it", t.seq)
	case !errors.Is(err, jetstream.ErrMsgNotFound):
		return err
	case extent.Last < t.seq:
		return t.log.damaged("it ends at %d, but message %d has been read from it", extent.Last, t.seq)
	case t.log.trimmedPast(ctx, t.seq-1):
		return nil
	}
	return t.log.damaged("message %d is missing", t.seq)
}
