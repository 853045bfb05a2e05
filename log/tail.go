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
	quietCheck     = 2 * time.Second
	reconnectPause = 50 * time.Millisecond
)

// Tail reads a log's frames in order. It waits out trouble with NATS, so its only errors are those
// of its context, ErrTrimmed and ErrDamaged. It serves one goroutine.
type Tail struct {
	log     *Log
	head    Head   // of the last whole frame
	seq     uint64 // of the last message, which is past head within an unfinished frame
	partial []byte

	consumer jetstream.Consumer
	messages *Pull
}

// Tail returns a reader of the frames after the given position.
func (l *Log) Tail(after Head) *Tail { return &Tail{log: l, head: after, seq: after.Seq} }

// Head returns the position of the last frame read.
func (t *Tail) Head() Head { return t.head }

// Next waits for the next frame.
func (t *Tail) Next(ctx context.Context) (Frame, error) {
	for {
		if frame, whole, err := t.step(ctx); whole || err != nil {
			return frame, err
		}
	}
}

// Until applies frames until it has read the message with sequence number last.
func (t *Tail) Until(ctx context.Context, last uint64, apply func(Frame) error) error {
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
	if t.messages == nil {
		if err := t.checkPosition(ctx, extent); err != nil {
			return err
		}
	}
	return t.Until(ctx, extent.Last, apply)
}

// Close releases the tail's consumer. The tail makes another if it is read again.
func (t *Tail) Close() {
	if t.messages == nil {
		return
	}
	t.messages.Stop()
	t.messages = nil
	go t.log.deleteConsumer(t.consumer.CachedInfo().Name)
}

func (l *Log) deleteConsumer(name string) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	_ = l.store.JetStream.DeleteConsumer(ctx, l.name, name) // otherwise it expires
}

// step takes in one message, and returns the frame if that completes one.
func (t *Tail) step(ctx context.Context) (frame Frame, whole bool, err error) {
	m, err := t.receive(ctx)
	for err != nil {
		if ctx.Err() != nil {
			return Frame{}, false, ctx.Err()
		}
		if t.Close(); errors.Is(err, ErrDamaged) || errors.Is(err, ErrTrimmed) {
			return Frame{}, false, err
		}
		watch.Sleep(ctx, reconnectPause)
		m, err = t.receive(ctx)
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

// receive returns the message after t.seq, and no other.
func (t *Tail) receive(ctx context.Context) (message, error) {
	if t.messages == nil {
		if err := t.connect(ctx); err != nil {
			return message{}, err
		}
	}
	delivered, err := t.messages.Next(ctx, quietCheck)
	for errors.Is(err, ErrQuiet) && t.atEnd(ctx) {
		delivered, err = t.messages.Next(ctx, quietCheck)
	}
	if err != nil {
		return message{}, err
	}
	metadata, err := delivered.Metadata()
	if err != nil {
		return message{}, err
	}
	if seq := metadata.Sequence.Stream; seq == t.seq+1 {
		return t.log.parse(seq, delivered.Data())
	}
	// A delivery was dropped, or this consumer's replica lacks the message. The leader may have it.
	t.Close()
	return t.log.message(ctx, t.seq+1)
}

func (t *Tail) atEnd(ctx context.Context) bool {
	extent, err := t.log.Extent(ctx)
	return err == nil && extent.Last == t.seq
}

func (t *Tail) connect(ctx context.Context) error {
	extent, err := t.log.Extent(ctx)
	if err != nil {
		return err
	}
	if err := t.checkPosition(ctx, extent); err != nil {
		return err
	}
	js := t.log.store.JetStream
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	t.consumer, err = js.CreateConsumer(ctx, t.log.name, jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       t.seq + 1,
		AckPolicy:         jetstream.AckNonePolicy,
		InactiveThreshold: time.Minute,
		MemoryStorage:     true,
		Replicas:          1,
	})
	if err != nil {
		return err
	}
	t.messages, err = NewPull(t.consumer, js.Conn().MaxPayload())
	return err
}

// checkPosition makes sure that the log goes on from where the tail stands.
func (t *Tail) checkPosition(ctx context.Context, extent Extent) error {
	if extent.First > t.seq+1 {
		return fmt.Errorf("%s begins at %d, after %d: %w", t.log.name, extent.First, t.seq, ErrTrimmed)
	}
	if extent.Last < t.seq {
		return t.log.damaged("it ends at %d, but message %d has been read from it", extent.Last, t.seq)
	}
	seq := min(t.seq+1, extent.Last)
	if seq < extent.First {
		return nil
	}
	m, err := t.log.message(ctx, seq)
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound) && t.log.trimmedPast(ctx, seq-1):
		return fmt.Errorf("%s lost message %d meanwhile: %w", t.log.name, seq, ErrTrimmed)
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return t.log.damaged("message %d is missing", seq)
	case err == nil && seq == t.head.Seq && m.Hash != t.head.Hash:
		return t.log.damaged("the frame at %d is not the one that was read from it", seq)
	}
	return err
}
