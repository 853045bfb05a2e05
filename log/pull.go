package log

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	heartbeat = time.Second
	// A Pull asks for this many messages at a time, and for at most two of the largest.
	prefetchMessages = 64
)

// ErrQuiet is a Pull's answer when nothing has come for a while. That may be all there is, but a
// last message that was lost on its way looks the same.
var ErrQuiet = errors.New("no message has come")

// Pull reads a consumer's messages one at a time, with a bounded prefetch. It stands in for
// Consumer.Messages, which drops messages when its channel fills with the server's statuses or, if
// bounded by bytes alone, allocates a million slots.
type Pull struct {
	consuming jetstream.ConsumeContext
	messages  chan jetstream.Msg
	failed    chan error
	stopped   chan struct{}
}

// NewPull starts reading a consumer of a server with the given largest message.
func NewPull(consumer jetstream.Consumer, maxPayload int64) (p *Pull, err error) {
	p = &Pull{messages: make(chan jetstream.Msg), failed: make(chan error, 1), stopped: make(chan struct{})}
	deliver := func(message jetstream.Msg) {
		select {
		case p.messages <- message:
		case <-p.stopped:
		}
	}
	fail := func(_ jetstream.ConsumeContext, err error) {
		select {
		case p.failed <- err:
		default:
		}
	}
	if p.consuming, err = consumer.Consume(deliver, jetstream.ConsumeErrHandler(fail), jetstream.PullHeartbeat(heartbeat),
		jetstream.PullMaxMessagesWithBytesLimit(prefetchMessages, 2*int(maxPayload))); err != nil {
		return nil, err
	}
	return p, nil
}

// Next waits up to patience for a message. After any error but ErrQuiet or the context's, the
// consumer should be replaced.
func (p *Pull) Next(ctx context.Context, patience time.Duration) (jetstream.Msg, error) {
	select {
	case message := <-p.messages:
		return message, nil
	case err := <-p.failed:
		return nil, err
	case <-time.After(patience):
		return nil, ErrQuiet
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Stop ends the reading. It leaves the consumer.
func (p *Pull) Stop() {
	close(p.stopped)
	p.consuming.Stop()
}
