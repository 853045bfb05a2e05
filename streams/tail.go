package streams

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/streams/wire"
)

// quiet is how long Tail.Next waits for a message.
const quiet = time.Second

// Bookmark is a place in a whole stream, whose shards it takes in the order of their storing.
type Bookmark struct {
	Seq     uint64 // of a message
	Records uint32 // of that message that lie before the place
}

func (b Bookmark) String() string { return fmt.Sprintf("%d-%d", b.Seq, b.Records) }

// ParseBookmark undoes String.
func ParseBookmark(text string) (b Bookmark, ok bool) {
	_, err := fmt.Sscanf(text, "%d-%d", &b.Seq, &b.Records)
	return b, err == nil && b.Seq > 0 && b.String() == text
}

// Ends returns the places before a stream's oldest record and after its newest.
func (s *Store) Ends(ctx context.Context, stream *catalog.Stream) (oldest, newest Bookmark, err error) {
	first, last, err := s.extent(ctx, stream)
	if !s.mayHaveExpired(stream) {
		first = 1 // so that a reader meets the loss of any before
	}
	return Bookmark{Seq: first}, Bookmark{Seq: last + 1}, err
}

// Tail reads a whole stream as it grows. It serves one goroutine.
type Tail struct {
	store  *Store
	stream schema.ID
	at     Bookmark
	pull   *log.Pull
}

// Tail returns a reader of the records after a bookmark. It must be closed.
func (s *Store) Tail(stream schema.ID, after Bookmark) *Tail {
	return &Tail{store: s, stream: stream, at: after}
}

// Next returns the records of the next message, each with the place after it, or none after a quiet
// second. It returns io.EOF at the end of a complete stream.
func (t *Tail) Next(ctx context.Context) (iter.Seq2[Bookmark, Record], error) {
	none := func(func(Bookmark, Record) bool) {}
	state, _ := t.store.catalog.AwaitFor(ctx, quiet, func(s *catalog.State) bool { // the state tells either way
		return s.Streams[t.stream] == nil || s.Streams[t.stream].Made
	})
	stream := state.Streams[t.stream]
	if stream == nil {
		return nil, ErrTrimmed
	} else if !stream.Made {
		return none, ctx.Err()
	}
	if err := t.connect(ctx, stream); err != nil {
		return nil, err
	}
	m, seq, err := t.pull.Next(ctx, quiet)
	switch {
	case errors.Is(err, log.ErrQuiet):
		return none, t.checkEnd(ctx, stream)
	case err != nil:
		return nil, unavailable(stream, err)
	case seq != t.at.Seq:
		return none, t.checkGap(ctx, stream)
	}
	body, err := wire.Body(m.Header, m.Data)
	if err != nil {
		return nil, damaged(stream, "message %d: %v", t.at.Seq, err)
	}
	from := t.at
	t.at.Seq, t.at.Records = from.Seq+1, 0
	return func(yield func(Bookmark, Record) bool) {
		after, left := Bookmark{Seq: from.Seq}, 0
		for range wire.Records(body) {
			left++
		}
		for record := range wire.Records(body) {
			after.Records++
			wanted := after.Records > from.Records
			if left--; left == 0 { // a place that does not expire with this message
				after.Seq, after.Records = from.Seq+1, 0
			}
			if wanted && !yield(after, record) {
				return
			}
		}
	}, nil
}

func (t *Tail) connect(ctx context.Context, stream *catalog.Stream) (err error) {
	if t.pull != nil {
		return nil
	}
	if _, err := t.store.lookUp(ctx, stream); err != nil {
		return err
	}
	if t.pull, err = log.NewPull(ctx, t.store.changes.JetStream, nameOf(stream), t.at.Seq, t.store.prefetch); err != nil {
		return unavailable(stream, err)
	}
	return nil
}

// checkGap tells a message that is gone from one that was only lost on its way, and starts over.
func (t *Tail) checkGap(ctx context.Context, stream *catalog.Stream) error {
	t.Close()
	if next, err := t.store.leaderNext(ctx, stream, allShards(stream), t.at.Seq); err != nil || next == t.at.Seq {
		return err
	}
	return t.store.explainLoss(ctx, stream, t.at.Seq)
}

func (t *Tail) checkEnd(ctx context.Context, stream *catalog.Stream) error {
	_, last, err := t.store.extent(ctx, stream)
	switch {
	case err != nil:
		return err
	case t.at.Seq <= last: // a message lost on its way looks like silence
		return t.checkGap(ctx, stream)
	case !stream.Complete():
		return t.store.givenUp(stream)
	}
	if _, err := t.store.inspect(ctx, stream, 0); err != nil {
		return err
	}
	if h, err := healthOf(t.store.catalog.Get(), stream); err != nil || t.at.Seq <= h.Reached {
		return err // the first answer was stale
	}
	return io.EOF
}

// Close releases the tail's consumer. The tail makes another if it is read again.
func (t *Tail) Close() {
	if t.pull != nil {
		t.pull.Close()
		t.pull = nil
	}
}
