package streams

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/streams/wire"
)

const (
	// quiet is the longest that Tail.Next waits.
	quiet            = time.Second
	prefetchMessages = 64
)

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
	return Bookmark{Seq: first}, Bookmark{Seq: last + 1}, err
}

// Tail reads a whole stream as it grows. It serves one goroutine.
type Tail struct {
	store    *Store
	stream   schema.ID
	at       Bookmark
	consumer jetstream.Consumer
	messages jetstream.MessagesContext
}

// Tail returns a reader of the records after a bookmark. It must be closed.
func (s *Store) Tail(stream schema.ID, after Bookmark) *Tail {
	return &Tail{store: s, stream: stream, at: after}
}

// Next returns the records of the next message, each with the place after it, or none after a quiet
// second. It returns io.EOF at the end of a complete stream.
func (t *Tail) Next(ctx context.Context) (iter.Seq2[Bookmark, Record], error) {
	none := func(func(Bookmark, Record) bool) {}
	waiting, cancel := context.WithTimeout(ctx, quiet)
	defer cancel()
	state, _ := t.store.catalog.Await(waiting, func(s *catalog.State) bool { // the state tells either way
		return s.Streams[t.stream] == nil || s.Streams[t.stream].Made
	})
	stream := state.Streams[t.stream]
	if stream == nil {
		return nil, ErrTrimmed
	} else if !stream.Made {
		return none, ctx.Err()
	}
	if err := t.connect(ctx, stream); err != nil {
		return nil, unavailable(stream, err)
	}
	m, err := t.messages.Next(jetstream.NextContext(waiting))
	if errors.Is(err, context.DeadlineExceeded) {
		return none, t.checkEnd(ctx, stream)
	} else if err != nil {
		return nil, unavailable(stream, err)
	}
	switch metadata, err := m.Metadata(); {
	case err != nil:
		return nil, unavailable(stream, err)
	case metadata.Sequence.Stream != t.at.Seq:
		return nil, t.store.explainLoss(ctx, stream, t.at.Seq)
	}
	body, err := wire.Body(m.Headers(), m.Data())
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
	if t.messages != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	t.consumer, err = t.store.js.OrderedConsumer(ctx, nameOf(stream), jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: t.at.Seq, InactiveThreshold: time.Minute,
	})
	if err == nil {
		t.messages, err = t.consumer.Messages(
			jetstream.PullMaxMessagesWithBytesLimit(prefetchMessages, 2*int(t.store.js.Conn().MaxPayload())), jetstream.PullHeartbeat(quiet))
	}
	return err
}

func (t *Tail) checkEnd(ctx context.Context, stream *catalog.Stream) error {
	first, last, err := t.store.extent(ctx, stream)
	switch {
	case err != nil:
		return err
	case t.at.Seq < first:
		return ErrTrimmed
	case stream.Complete() && t.at.Seq > last:
		return io.EOF
	}
	return nil
}

// Close releases the tail's consumer.
func (t *Tail) Close() {
	if t.messages == nil {
		return
	}
	t.messages.Stop()
	if info := t.consumer.CachedInfo(); info != nil {
		ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
		defer cancel()
		_ = t.store.js.DeleteConsumer(ctx, info.Stream, info.Name) // otherwise it expires
	}
}
