package streams

import (
	"context"
	"errors"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/streams/wire"
)

// ErrTrimmed says that records which a reader had yet to read have expired.
var ErrTrimmed = errors.New("the records at this position are past the stream's retention")

// A read fetches one message, which is all that a quiet shard costs, and then more and more at once.
const (
	fetchGrowth   = 16
	fetchMessages = 256
	// fetchesPerRead keeps a read from chasing a busy shard for long.
	fetchesPerRead = 12
)

// Cursor is a place in a shard. The zero value is before all that it ever held.
type Cursor struct {
	From wire.Position // the least that is wanted
	Seq  uint64        // no message before this one has such a record
	Seen bool          // the message at Seq was there, so its absence is a loss
}

// Oldest returns the place of the oldest record that a shard still has.
func (s *Store) Oldest(ctx context.Context, stream *catalog.Stream, shard catalog.ShardID) (Cursor, error) {
	return s.Seek(ctx, stream, shard, wire.Position{})
}

// Newest returns the place after every change committed so far, whether relayed yet or not.
func (s *Store) Newest(ctx context.Context, stream *catalog.Stream, shard catalog.Shard) (Cursor, error) {
	_, last, err := s.extent(ctx, stream)
	if err != nil || shard.Closed {
		return Cursor{Seq: last + 1}, err
	}
	p := s.catalog.Get().Partitions[shard.ID.Partition]
	if p == nil || p.Phase == catalog.Planned {
		return Cursor{Seq: last + 1}, nil
	}
	head, err := s.catalog.Logs.Open(p.ID.LogName()).Last(ctx)
	if err != nil {
		return Cursor{}, unavailable(stream, err)
	}
	return Cursor{From: wire.EndOf(head.Time), Seq: last + 1}, nil
}

// Seek returns the place of the first record at or after a position, of those that a shard still has.
func (s *Store) Seek(ctx context.Context, stream *catalog.Stream, shard catalog.ShardID, from wire.Position) (Cursor, error) {
	low, high, err := s.extent(ctx, stream)
	if err != nil {
		return Cursor{}, err
	}
	if low > 1 && from == (wire.Position{}) && !s.mayHaveExpired(stream) {
		return Cursor{}, s.explainLoss(ctx, stream, 1)
	}
	subject := subjectOf(stream, shard)
	var found *message
	for probe := low; low <= high; probe = low + (high-low)/2 {
		m, err := s.next(ctx, stream, subject, probe)
		switch {
		case err != nil:
			return Cursor{}, err
		case m == nil && found != nil:
			return Cursor{From: from, Seq: low}, nil // a lagging replica answered: the read skips the rest
		case m == nil:
			high = probe - 1
		case m.last.Before(from):
			low = m.Sequence + 1
		default:
			found, high = m, min(probe-1, m.previous)
		}
	}
	// If the search has stepped over a lost message that may have had the position, the read must meet it.
	if found == nil || found.previous >= low && found.beginsAfter(from) {
		return Cursor{From: from, Seq: low}, nil
	}
	return Cursor{From: from, Seq: found.Sequence, Seen: true}, nil
}

// SeekExactly is Seek for a reader who must miss nothing: it fails if records at the position may have expired.
func (s *Store) SeekExactly(ctx context.Context, stream *catalog.Stream, shard catalog.ShardID, from wire.Position) (Cursor, error) {
	cursor, err := s.Seek(ctx, stream, shard, from)
	if err != nil || time.Since(time.Unix(0, from.Time)) < s.retention {
		return cursor, err
	}
	first, _, err := s.extent(ctx, stream)
	if err == nil && first > 1 {
		err = ErrTrimmed
	}
	return cursor, err
}

// Read offers records from a cursor on, until there are no more or take declines one. It returns the
// cursor after the last that was taken, and whether that is the end of a closed shard.
func (s *Store) Read(ctx context.Context, stream *catalog.Stream, shard catalog.Shard, at Cursor, take func(Record) bool) (Cursor, bool, error) {
	subject := subjectOf(stream, shard.ID)
	count := 1
	for range fetchesPerRead {
		messages, err := s.several(ctx, stream, subject, at.Seq, count)
		if err != nil {
			return at, false, err
		}
		for _, m := range messages {
			if err := s.checkChain(ctx, stream, at, m); err != nil {
				return at, false, err
			}
			body, err := wire.Body(m.Header, m.Data)
			if err != nil {
				return at, false, damaged(stream, "message %d: %v", m.Sequence, err)
			}
			for record := range wire.Records(body) {
				if position := Record(record).position(); !position.Before(at.From) && !take(record) {
					return Cursor{From: position, Seq: m.Sequence, Seen: true}, false, nil
				}
			}
			at.Seq, at.Seen = m.Sequence+1, false
		}
		if len(messages) == 0 {
			ended, err := s.judgeSilence(ctx, stream, shard, at)
			return at, ended, err
		}
		count = min(count*fetchGrowth, fetchMessages)
	}
	return at, false, nil
}

// checkChain makes sure that no message of the shard lay between a cursor and the one found for it.
func (s *Store) checkChain(ctx context.Context, stream *catalog.Stream, at Cursor, found *message) error {
	switch {
	case at.Seen && found.Sequence != at.Seq:
		return s.explainLoss(ctx, stream, at.Seq)
	case found.previous >= max(at.Seq, 1):
		return s.explainLoss(ctx, stream, found.previous)
	}
	return nil
}

// judgeSilence is asked when a replica has no message for a cursor. It reports whether the shard ends there.
func (s *Store) judgeSilence(ctx context.Context, stream *catalog.Stream, shard catalog.Shard, at Cursor) (ended bool, err error) {
	if !shard.Closed && !at.Seen {
		return false, s.givenUp(stream)
	}
	// First, since it also finds out a leader that has been deposed before the shard's last message.
	hole, err := s.inspect(ctx, stream, 0)
	if err != nil {
		return false, err
	}
	switch next, err := s.leaderNext(ctx, stream, subjectOf(stream, shard.ID), at.Seq); {
	case next != 0 || err != nil:
		return false, err
	case at.Seen:
		return false, s.explainLoss(ctx, stream, at.Seq)
	case hole >= max(at.Seq, 1): // it may have been this shard's last
		return false, s.explainLoss(ctx, stream, hole)
	}
	return true, nil
}
