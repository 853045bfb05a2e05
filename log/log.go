// Package log keeps hash-chained frames in JetStream streams. Partitions, the catalog and snapshots
// are all logs.
//
// Invariants:
//  1. A frame is appended only directly after the frame that it names as its predecessor. An
//     appender that has been overtaken is refused: that is the fence, and no lock stands behind it.
//  2. One message is in flight at a time. JetStream judges each publish alone, so a pipelined frame
//     could enter the log behind a rival's after its own predecessor had been refused.
//  3. A frame larger than a message counts only once its last part is stored. The first part of any
//     other frame voids it.
//  4. A reader gets every frame, in order and intact, or an error. JetStream steps over lost and
//     purged messages in silence, so sequence numbers and the hash chain are checked here.
package log

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// The ways in which a log can fail its reader or its appender.
var (
	ErrFenced  = errors.New("another writer has appended to the log")
	ErrRefused = errors.New("the log refused the frame")
	ErrTrimmed = errors.New("the log has been trimmed past this position")
	ErrDamaged = errors.New("damaged log")
)

// requestTimeout bounds one exchange with JetStream, which answers nothing when a leader is lost.
const requestTimeout = 2 * time.Second

// Store is the JetStream that holds the logs.
type Store struct {
	JetStream jetstream.JetStream
	Replicas  int
	Handoff   *Handoff // or nil
}

// Log is one stream of frames.
type Log struct {
	store   *Store
	name    string
	subject string
	author  uint64 // tells this appender's frame from a rival's identical one
	stream  atomic.Pointer[jetstream.Stream]
}

// Open names a log, such as "partition.7", without touching JetStream.
func (s *Store) Open(name string) *Log {
	return &Log{
		store:   s,
		name:    "MILLRACE_" + strings.ToUpper(strings.ReplaceAll(name, ".", "_")),
		subject: "millrace.log." + name,
		author:  rand.Uint64(),
	}
}

// Any reports whether JetStream holds a log whose name begins with the token prefix.
func (s *Store) Any(ctx context.Context, prefix string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := s.JetStream.StreamNameBySubject(ctx, s.Open(prefix).subject+".>")
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Create makes the log's stream, unless it exists. It must never be called for a log that is known
// to have had frames: that would hide their loss.
func (l *Log) Create(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*requestTimeout)
	defer cancel()
	stream, err := l.store.JetStream.CreateStream(ctx, jetstream.StreamConfig{
		Name:     l.name,
		Subjects: []string{l.subject},
		Storage:  jetstream.FileStorage,
		Replicas: l.store.Replicas,
		Discard:  jetstream.DiscardNew,
	})
	if err != nil {
		return fmt.Errorf("create stream %s: %w", l.name, err)
	}
	l.stream.Store(&stream)
	return nil
}

// Delete removes the log, if it exists.
func (l *Log) Delete(ctx context.Context) error {
	if err := l.store.JetStream.DeleteStream(ctx, l.name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("delete stream %s: %w", l.name, err)
	}
	return nil
}

// Extent is the range of sequence numbers that a log holds. First is above Last in an empty one.
type Extent struct {
	First, Last uint64
	Bytes       uint64
}

// Extent asks JetStream what the log holds. The answer may be stale.
func (l *Log) Extent(ctx context.Context) (Extent, error) {
	stream, err := l.lookUp(ctx)
	if err != nil {
		return Extent{}, err
	}
	state := stream.CachedInfo().State
	return Extent{First: max(state.FirstSeq, 1), Last: state.LastSeq, Bytes: state.Bytes}, nil
}

// Trim removes the frames up to and including the one at head.
func (l *Log) Trim(ctx context.Context, head Head) error {
	stream, err := l.handle(ctx)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSequence(head.Seq+1))
}

// Start returns the position before the oldest frame. Only its Seq and Hash are set.
func (l *Log) Start(ctx context.Context) (Head, error) {
	extent, err := l.Extent(ctx)
	if err != nil {
		return Head{}, err
	}
	m, err := l.message(ctx, extent.First)
	return Head{Seq: extent.First - 1, Hash: m.previous}, err
}

// Search returns the last frame between two positions that does not meet a condition which, once
// met, is met by every later frame. If all meet it, it returns from.
func (l *Log) Search(ctx context.Context, from, to Head, met func(Head) bool) (Head, error) {
	if !met(to) {
		return to, nil
	}
	found := from
	for low, high := from.Seq+1, to.Seq; low < high; {
		middle := low + (high-low)/2
		if low == from.Seq+1 {
			middle = low // most searches end at the first frame, and each probe may load a block
		}
		m, err := l.message(ctx, middle)
		// Only a frame's last part proves that it counts.
		for err == nil && !m.isLast() && m.Seq+1 < high {
			m, err = l.message(ctx, m.Seq+1)
		}
		if err != nil {
			return Head{}, err
		}
		if m.isLast() && !met(m.Head) {
			found, low = m.Head, m.Seq+1
		} else {
			high = middle
		}
	}
	return found, nil
}

// message reads one stored message from the stream's leader.
func (l *Log) message(ctx context.Context, seq uint64) (message, error) {
	stream, err := l.handle(ctx)
	if err != nil {
		return message{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	raw, err := stream.GetMsg(ctx, seq)
	if err != nil {
		return message{}, fmt.Errorf("read message %d of %s: %w", seq, l.name, err)
	}
	return l.parse(seq, raw.Data)
}

func (l *Log) handle(ctx context.Context) (jetstream.Stream, error) {
	if stream := l.stream.Load(); stream != nil {
		return *stream, nil
	}
	return l.lookUp(ctx)
}

func (l *Log) lookUp(ctx context.Context) (stream jetstream.Stream, err error) {
	err = l.Confirm(ctx, func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if stream, err = l.store.JetStream.Stream(ctx, l.name); errors.Is(err, jetstream.ErrStreamNotFound) {
			return l.damaged("%w", err)
		} else if err != nil {
			return fmt.Errorf("look up stream %s: %w", l.name, err)
		}
		l.stream.Store(new(stream))
		return nil
	})
	return stream, err
}

func (l *Log) damaged(format string, args ...any) error {
	return fmt.Errorf("%w %s: %w", ErrDamaged, l.name, fmt.Errorf(format, args...))
}
