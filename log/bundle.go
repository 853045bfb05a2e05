package log

import (
	"context"
	"errors"

	"github.com/minio/minlz"
)

// A bundle is a log that is written once and read whole, such as a snapshot or a backup. Being a log,
// it is chained, checked and replicated like any other. Each frame is a MinLZ block of changes, and
// the last is final.
const bundleFrameBytes = 1 << 20

// WriteBundle creates the log and stores the changes that fill adds. It returns the final frame's head.
func (l *Log) WriteBundle(ctx context.Context, origin Head, fill func(add func(Change) error) error) (Head, error) {
	if err := l.Create(ctx); err != nil {
		return Head{}, err
	}
	head := origin
	var body, packed []byte
	flush := func(mark Mark) (err error) {
		if packed, err = minlz.Encode(packed[:0], body, minlz.LevelFastest); err != nil {
			return err
		}
		head, err = l.Append(ctx, head, Frame{Mark: mark, Body: packed})
		body = body[:0]
		return err
	}
	err := fill(func(change Change) error {
		if body = change.Append(body); len(body) < bundleFrameBytes {
			return nil
		}
		return flush(Ordinary)
	})
	if err == nil {
		err = flush(Final)
	}
	return head, err
}

// ReadBundle visits each frame's changes, and fails unless the bundle is whole.
func (l *Log) ReadBundle(ctx context.Context, origin Head, visit func(changes []byte) error) error {
	tail := l.Tail(origin)
	defer tail.Close()
	return l.Confirm(ctx, func() error {
		err := tail.CatchUp(ctx, Unpacking(visit))
		if errors.Is(err, ErrTrimmed) || err == nil && tail.Head().Mark != Final {
			return l.damaged("it is incomplete")
		}
		return err
	})
}

// Unpacking adapts a visitor of changes to the frames of a bundle.
func Unpacking(visit func(changes []byte) error) func(Frame) error {
	return func(frame Frame) error {
		changes, err := minlz.Decode(nil, frame.Body)
		if err != nil {
			return err
		}
		return visit(changes)
	}
}
