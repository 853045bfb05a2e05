package streams

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"sort"
	"strconv"
	"sync"
	"time"

	"github.com/go-faster/jx"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/streams/wire"
)

const (
	// messageBytes makes a message's fsync negligible, yet keeps it cheap to fetch for one record.
	messageBytes = 256 << 10
	// headerRoom is kept free in each message for its headers.
	headerRoom = 1 << 10
)

// appender adds records to one shard of one stream.
type appender struct {
	relay   *Relay
	stream  schema.ID
	subject string
	encoder encoder
	queued  []entry

	// What it believes of the shard's last message.
	known bool
	seq   uint64
	from  wire.Position // just above its records
	// previous is seq, or else a lost message after it. That may have been the shard's, so its readers must meet the loss.
	previous uint64
}

// flush stores those queued changes that the shard lacks. Only its context ends it early.
func (a *appender) flush(ctx context.Context) error {
	err := watch.Retry(ctx, a.relay.Logger, "relay changes", func() error {
		err := a.store(ctx)
		if err != nil && a.known { // most likely a rival has been here, or the last message has expired
			a.known = false
			err = a.store(ctx)
		}
		a.known = a.known && err == nil
		return a.giveUpIfDamaged(ctx, a.explain(ctx, err))
	})
	a.queued = nil
	return err
}

func (a *appender) store(ctx context.Context) error {
	if !a.known {
		if wanted, err := a.resume(ctx); err != nil || !wanted {
			return err
		}
	}
	a.skipTo(a.from)
	if skipped := a.skipTo(wire.EndOf(time.Now().Add(-a.relay.Store.retention).UnixNano())); skipped > 0 {
		a.relay.Logger.Warn("not relaying changes that are older than streams keep", "subject", a.subject, "changes", skipped)
	}
	for len(a.queued) > 0 {
		if err := a.publish(ctx); err != nil {
			return fmt.Errorf("append to %s: %w", a.subject, err)
		}
	}
	return nil
}

// resume learns where the shard ends, and reports whether it still takes records.
func (a *appender) resume(ctx context.Context) (wanted bool, err error) {
	state, err := a.relay.Store.catalog.Await(ctx, func(state *catalog.State) bool {
		return state.Streams[a.stream] == nil || state.Streams[a.stream].Made
	})
	stream := state.Streams[a.stream]
	if err != nil || stream == nil || stream.Complete() {
		return false, err
	}
	store := a.relay.Store
	if err := store.givenUp(stream); op.Is(err, op.Damaged) {
		return false, nil
	}
	last, err := store.newest(ctx, stream, a.subject)
	if err != nil {
		return false, err
	}
	hole, err := store.inspect(ctx, stream, a.seq)
	if err != nil {
		return false, err
	}
	var seq uint64
	if last != nil {
		seq = last.Sequence
	}
	// The stream's length does not show that it lost the shard's end, once other shards have taken those numbers.
	if seq < a.seq {
		if err := store.explainLossIn(ctx, stream, a.subject, a.seq); !errors.Is(err, ErrTrimmed) {
			return false, err
		}
	}
	a.known, a.seq = true, seq
	if last != nil {
		a.from = last.last.Next()
	}
	a.previous = max(a.seq, hole)
	return true, nil
}

func (a *appender) skipTo(from wire.Position) int {
	count := sort.Search(len(a.queued), func(i int) bool { return !a.queued[i].at.Before(from) })
	a.queued = a.queued[count:]
	return count
}

var bodies = sync.Pool{New: func() any { return new(jx.Writer) }}

// publish stores one message, of the oldest queued changes.
func (a *appender) publish(ctx context.Context) error {
	w := bodies.Get().(*jx.Writer)
	defer bodies.Put(w)
	count := a.fill(w)
	last, js := &a.queued[count-1], a.relay.Store.changes.JetStream
	m := &nats.Msg{Subject: a.subject, Data: w.Buf, Header: nats.Header{
		wire.LogHeader:      {fmt.Sprint(a.encoder.partition, ":", last.frame)},
		wire.LastHeader:     {last.at.String()},
		wire.PreviousHeader: {strconv.FormatUint(a.previous, 10)},
	}}
	if len(m.Data) > max(messageBytes, int(js.Conn().MaxPayload())-headerRoom) {
		// JSON can be many times an item's size: 1e125 alone has 126 digits.
		var zipped bytes.Buffer
		zipper := gzip.NewWriter(&zipped)
		_, err := zipper.Write(m.Data)
		if err := errors.Join(err, zipper.Close()); err != nil {
			return err
		}
		m.Data, m.Header[wire.EncodingHeader], w.Buf = zipped.Bytes(), []string{"gzip"}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ack, err := js.PublishMsg(ctx, m, jetstream.WithExpectLastSequencePerSubject(a.seq), jetstream.WithRetryAttempts(0))
	if err != nil {
		return err
	}
	a.seq, a.previous, a.from, a.queued = ack.Sequence, ack.Sequence, last.at.Next(), a.queued[count:]
	a.relay.records.Add(uint64(count))
	return nil
}

// fill writes a message's body, and returns how many changes it took. Only a lone record exceeds messageBytes.
func (a *appender) fill(w *jx.Writer) (count int) {
	w.Reset()
	w.RawStr(wire.Opening)
	for ; count < len(a.queued); count++ {
		before := len(w.Buf)
		if count > 0 {
			w.RawStr(wire.Separator)
		}
		if a.encoder.write(w, &a.queued[count]); count > 0 && len(w.Buf)+len(wire.Closing) > messageBytes {
			w.Buf = w.Buf[:before]
			break
		}
	}
	w.RawStr(wire.Closing)
	return count
}
