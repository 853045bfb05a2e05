package log

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// One request asks for at most this much. It asks for the least bytes even if messages have been small.
	batchMessages = 128
	batchBytes    = 4 << 20
	leastBytes    = 64 << 10
	// batchLife is how long JetStream keeps a request. Its word that one has expired shows that the consumer lives.
	batchLife = time.Second
)

// ErrQuiet is a Pull's answer when nothing has come for a while. That may be all there is, but a
// last message that was lost on its way looks the same, and so does a replica that is behind.
var ErrQuiet = errors.New("no message has come")

// Budget bounds what some readers together fetch beyond the message that each is given. One that stalls keeps its share.
//
// It lends bytes, and never waits for them: their holder may itself be waiting for the borrower,
// as a partition's reader does for the catalog's.
type Budget struct {
	mu   sync.Mutex
	free int
}

// NewBudget returns a budget of so many bytes.
func NewBudget(bytes int) *Budget { return &Budget{free: bytes} }

// exchange takes back a loan and makes another, of at most half of what is free. It lends nothing below least.
func (b *Budget) exchange(returned, least, most int) (lent int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free += returned
	lent = min(most, b.free/2)
	if lent < least {
		return 0
	}
	b.free -= lent
	return lent
}

// Pull reads a stream's messages through a consumer of its own, which JetStream puts on any replica.
// It makes its own requests, one at a time, because nats.go can bound only each reader's prefetch.
type Pull struct {
	js           jetstream.JetStream
	stream, name string
	inbox        *nats.Subscription
	replies      chan *nats.Msg
	silence      *time.Timer
	prefetch     *Budget

	loan            int // from prefetch, for the open request
	messages, bytes int // that it may still bring
	lastSize        int // of the latest message, or zero if the next is to come alone
	delivered       bool
}

// NewPull starts reading a stream at a sequence number. The Pull must be closed.
func NewPull(ctx context.Context, js jetstream.JetStream, stream string, from uint64, prefetch *Budget) (*Pull, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	consumer, err := js.CreateConsumer(ctx, stream, jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       from,
		AckPolicy:         jetstream.AckNonePolicy,
		InactiveThreshold: time.Minute,
		MemoryStorage:     true,
		Replicas:          1,
	})
	if err != nil {
		return nil, err
	}
	p := &Pull{
		js: js, prefetch: prefetch, stream: stream, name: consumer.CachedInfo().Name, silence: time.NewTimer(requestTimeout),
		replies: make(chan *nats.Msg, batchMessages+2), // and a status each from this request and the last
	}
	if p.inbox, err = js.Conn().ChanSubscribe(js.Conn().NewInbox(), p.replies); err != nil {
		return nil, err // the consumer expires
	}
	return p, nil
}

// Next waits for a message, for patience or up to a second more, and returns it with its sequence
// number. After any error but ErrQuiet or the context's, the Pull should be replaced.
func (p *Pull) Next(ctx context.Context, patience time.Duration) (*nats.Msg, uint64, error) {
	for began := time.Now(); ; {
		if p.messages == 0 {
			if err := p.request(); err != nil {
				return nil, 0, err
			}
		}
		reply, err := p.await(ctx)
		if err != nil {
			return nil, 0, err
		}
		if reply.Reply != "" { // only a stored message has the subject for an ack
			return p.accept(reply)
		}
		switch status, text := reply.Header.Get("Status"), reply.Header.Get("Description"); {
		case text == "Batch Completed": // accept has counted to its end already
		case strings.Contains(text, "Exceeds MaxBytes"):
			p.endRequest()
		case status == "408":
			p.endRequest()
			if time.Since(began) >= patience {
				return nil, 0, ErrQuiet
			}
		default:
			return nil, 0, fmt.Errorf("pull from %s: %s %s", p.stream, status, text)
		}
	}
}

// endRequest notes that the open request brings no more. If it brought nothing, the reader is idle
// or its next message is large, and it borrows nothing for the next.
func (p *Pull) endRequest() {
	p.messages = 0
	if p.bytes == p.loan {
		p.lastSize = 0
	}
}

// request asks for a batch of messages like the last one or, without a loan, for one of any size.
func (p *Pull) request() error {
	most := min(max(batchMessages*p.lastSize, leastBytes), batchBytes)
	if p.lastSize == 0 {
		most = 0
	}
	p.loan = p.prefetch.exchange(p.loan, 2*p.lastSize, most)
	p.messages, p.bytes = batchMessages, p.loan
	if p.loan == 0 {
		p.messages = 1
	}
	return p.js.Conn().PublishRequest(jetstream.DefaultAPIPrefix+"CONSUMER.MSG.NEXT."+p.stream+"."+p.name, p.inbox.Subject,
		fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, p.messages, p.bytes, batchLife))
}

func (p *Pull) await(ctx context.Context) (*nats.Msg, error) {
	p.silence.Reset(2 * batchLife)
	select {
	case reply := <-p.replies:
		return reply, nil
	case <-p.silence.C:
		return nil, fmt.Errorf("pull from %s: %w", p.stream, nats.ErrTimeout)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// accept counts a message as JetStream does, which ends a request that is met exactly without a status.
func (p *Pull) accept(m *nats.Msg) (*nats.Msg, uint64, error) {
	p.messages, p.bytes, p.lastSize, p.delivered = p.messages-1, p.bytes-m.Size(), m.Size(), true
	if p.bytes <= 0 {
		p.messages = 0
	}
	metadata, err := m.Metadata()
	if err != nil {
		return nil, 0, err
	}
	return m, metadata.Sequence.Stream, nil
}

// Close ends the reading, and has the consumer deleted.
func (p *Pull) Close() {
	_ = p.inbox.Unsubscribe() // it fails only with the connection
	p.silence.Stop()
	p.loan = p.prefetch.exchange(p.loan, 0, 0)
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
		defer cancel()
		_ = p.js.DeleteConsumer(ctx, p.stream, p.name) // otherwise it expires
	}()
}
