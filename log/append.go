package log

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-db/millrace/internal/watch"
)

const (
	// natsHeaderRoom is kept free in each message for the header that carries the fence.
	natsHeaderRoom = 512
	resendPause    = 20 * time.Millisecond
)

// JetStream's answers when it has no room, for which nats.go has no names.
const (
	insufficientResources jetstream.ErrorCode = 10023
	accountLimitExceeded  jetstream.ErrorCode = 10002
)

// Append stores a frame directly after the one at previous, and returns its head once it is durable.
// Of draft's head it takes Epoch and Mark as they are, and Catalog and Time as lower bounds.
//
// After ErrFenced or ErrRefused the frame is not in the log and never will be. After any other
// error it may be.
func (l *Log) Append(ctx context.Context, previous Head, draft Frame) (Head, error) {
	if previous.Mark == Final {
		return Head{}, ErrFenced
	}
	room := int(l.store.JetStream.Conn().MaxPayload()) - natsHeaderRoom - headerSize
	if room <= 0 {
		return Head{}, fmt.Errorf("%w: not connected to NATS", ErrRefused)
	}
	m := message{
		Epoch:    draft.Epoch,
		Mark:     draft.Mark,
		Catalog:  max(draft.Catalog, previous.Catalog),
		Time:     max(draft.Time, previous.Time+1, time.Now().UnixNano()),
		Offset:   previous.Offset + headerSize + uint64(len(draft.Body)),
		parts:    uint16(max(1, (len(draft.Body)+room-1)/room)),
		previous: previous.Hash,
		author:   l.author,
	}
	m.Hash, m.Seq = m.sum(draft.Body), previous.Seq
	for rest := draft.Body; m.part < m.parts; m.part++ {
		size := min(room, len(rest))
		m.body, rest = rest[:size], rest[size:]
		var err error
		if m.Seq, err = l.publish(ctx, m, m.Seq); err != nil {
			l.store.Handoff.doubt(l.name)
			return Head{}, err
		}
	}
	l.store.Handoff.offer(link{l.name, previous.Hash}, Frame{m.Head, m.Seq - uint64(m.parts), draft.Body})
	return m.Head, nil
}

// publish stores a message after sequence number last. A timeout decides nothing, and a resend of
// what was stored looks like a conflict, so only an ack or the message found in that place settles it.
func (l *Log) publish(ctx context.Context, m message, last uint64) (uint64, error) {
	data := payloads.Get().(*[]byte)
	defer payloads.Put(data)

	for firstTry := true; ; firstTry = false {
		m.Seq = last + 1
		*data = m.append((*data)[:0])
		sendErr := l.send(ctx, *data, last)
		if sendErr == nil {
			return last + 1, nil
		}
		if firstTry && refusedWith(sendErr, insufficientResources, accountLimitExceeded) {
			return 0, fmt.Errorf("%w: %w", ErrRefused, sendErr)
		}
		switch found, err := l.message(ctx, last+1); {
		case err == nil && found.Hash == m.Hash && found.part == m.part:
			return last + 1, nil
		case err == nil && m.part == 0 && !found.isLast():
			last++ // a rival's unfinished frame, which this message will void
		case err == nil:
			return 0, ErrFenced
		default:
			if err := l.hopeless(ctx, last, firstTry && refusedWith(sendErr, jetstream.JSErrCodeStreamWrongLastSequence)); err != nil {
				return 0, err
			}
			if !watch.Sleep(ctx, resendPause) {
				return 0, fmt.Errorf("append to %s, outcome unknown: %w", l.name, sendErr)
			}
		}
	}
}

// hopeless returns why there is no point in sending a message again, or nil.
func (l *Log) hopeless(ctx context.Context, last uint64, neverStored bool) error {
	switch extent, err := l.Extent(ctx); {
	case errors.Is(err, ErrDamaged):
		return err
	case err != nil || extent.First <= last+1:
		return nil
	case neverStored:
		return ErrFenced
	default:
		return fmt.Errorf("append to %s, outcome unknown: its place has been trimmed", l.name)
	}
}

var payloads = sync.Pool{New: func() any { return new([]byte) }}

func (l *Log) send(ctx context.Context, data []byte, last uint64) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := l.store.JetStream.Publish(ctx, l.subject, data,
		jetstream.WithExpectLastSequence(last), jetstream.WithRetryAttempts(0))
	return err
}

func (l *Log) trimmedPast(ctx context.Context, seq uint64) bool {
	extent, err := l.Extent(ctx)
	return err == nil && extent.First > seq+1
}

func refusedWith(err error, codes ...jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode)
}
