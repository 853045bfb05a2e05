package log

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Gap is a stretch of a log that cannot be read.
type Gap struct {
	After Head // the last whole frame before it
	Next  Head // the first whole frame after it, or zero if there is none
	// Through is the last message that is known to be lost.
	Through uint64
	Cause   string
}

// String says which messages are lost, and when they were written.
func (g Gap) String() string {
	when := func(h Head) string { return h.Committed().UTC().Format(time.RFC3339Nano) }
	text := fmt.Sprintf("messages %d to %d", g.After.Seq+1, g.Through)
	if g.Through <= g.After.Seq {
		text = fmt.Sprintf("any messages after %d", g.After.Seq)
	} else if g.Through == g.After.Seq+1 {
		text = fmt.Sprintf("message %d", g.Through)
	}
	if g.After.Time > 0 {
		text += ", written after " + when(g.After)
	}
	if g.Next.Time > 0 {
		text += ", written before " + when(g.Next)
	}
	return text
}

// Salvage visits every whole frame after a position, stepping over what a Tail would stop at. It
// returns the last of them, and the gaps. A trim is a gap like any other: only the catalog can tell.
func (l *Log) Salvage(ctx context.Context, after Head, visit func(Frame) error) (end Head, gaps []Gap, err error) {
	end = after
	for from, next := after, after.Seq+1; ; {
		tail := l.Tail(from)
		failure := tail.CatchUp(ctx, func(frame Frame) error {
			if open := len(gaps) - 1; open >= 0 && gaps[open].After == end {
				gaps[open].Next, gaps[open].Through = frame.Head, frame.Previous
			}
			end = frame.Head
			return visit(frame)
		})
		if tail.Close(); !errors.Is(failure, ErrDamaged) && !errors.Is(failure, ErrTrimmed) {
			return end, gaps, failure
		}
		if len(gaps) == 0 || gaps[len(gaps)-1].After != end {
			gaps = append(gaps, Gap{After: end, Cause: failure.Error()})
		}
		var found bool
		if from, found, err = l.resume(ctx, max(next, end.Seq+1)); err != nil {
			return end, gaps, err
		}
		if gaps[len(gaps)-1].Through, next = from.Seq, from.Seq+2; !found {
			return end, gaps, nil
		}
	}
}

// resume returns the position before the first frame that begins at seq or later, or else the log's end.
func (l *Log) resume(ctx context.Context, seq uint64) (before Head, found bool, err error) {
	stream, err := l.lookUp(ctx)
	if errors.Is(err, ErrDamaged) {
		return Head{}, false, nil
	} else if err != nil {
		return Head{}, false, err
	}
	state := stream.CachedInfo().State
	for seq = max(seq, state.FirstSeq); seq <= state.LastSeq; seq++ {
		raw, err := stream.GetMsg(ctx, seq)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue
		} else if err != nil {
			return Head{}, false, fmt.Errorf("read message %d of %s: %w", seq, l.name, err)
		}
		// JetStream's own checksum holds, so this is no accident, and must not be stepped over.
		if len(raw.Data) > 0 && raw.Data[0] > formatVersion {
			return Head{}, false, fmt.Errorf("%s has format %d and this Millrace reads %d: run a newer one", l.name, raw.Data[0], formatVersion)
		}
		if m, err := l.parse(seq, raw.Data); err == nil && m.part == 0 {
			return Head{Seq: seq - 1, Hash: m.previous}, true, nil
		}
	}
	return Head{Seq: state.LastSeq}, false, nil
}
