package subscribe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-db/millrace/streams/wire"
)

const (
	// quiet is how long Run waits for a batch before it looks whether the stream has ended.
	quiet = 2 * time.Second
	// handledKey, in a consumer's metadata, is the last message known to have been handled. JetStream
	// forgets that a message was never acknowledged once it expires. It is written only in pauses.
	handledKey = "millrace.handled"
)

func (r *run) follow(ctx context.Context) error {
	defer r.check(context.WithoutCancel(ctx)) //nolint:errcheck // only to note what has been handled
	for {
		// Done before reading, since a read steps over what has expired.
		next, err := r.check(ctx)
		if err == nil {
			err = r.read(ctx, next)
		}
		if failure, ok := errors.AsType[final](err); ok {
			return failure.error
		}
		if err := r.pause(ctx); err != nil {
			return err
		}
	}
}

// pause waits before another try, and fails if there can be none.
func (r *run) pause(ctx context.Context) error {
	if r.NATS.IsClosed() {
		return errors.Join(nats.ErrConnectionClosed, r.NATS.LastError())
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(50 * time.Millisecond):
		return nil
	}
}

// final is an error that trying again will not cure.
type final struct{ error }

// check returns the sequence of the first message that is not done.
func (r *run) check(ctx context.Context) (next uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, quiet)
	defer cancel()
	stream, err := r.js.Stream(ctx, r.stream)
	var consumer *jetstream.ConsumerInfo
	if err == nil {
		consumer, err = r.consumer.Info(ctx)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrConsumerNotFound) {
		return 0, final{err}
	} else if err != nil {
		return 0, err
	}
	info := stream.CachedInfo()
	handled, _ := strconv.ParseUint(consumer.Config.Metadata[handledKey], 10, 64) // zero if there is none
	if r.handled > handled {
		config := consumer.Config
		handled, config.Metadata = r.handled, map[string]string{handledKey: fmt.Sprint(r.handled)}
		if _, err := r.js.UpdateConsumer(ctx, r.stream, config); err != nil {
			return 0, err
		}
	}
	switch next = consumer.Delivered.Stream + 1 - uint64(consumer.NumAckPending); {
	case next < info.State.FirstSeq, next == info.State.FirstSeq && consumer.Delivered.Consumer > 0 && handled+1 < next:
		return 0, final{ErrMissed}
	case info.Config.Metadata[wire.FaultKey] != "" && consumer.NumPending == 0 && consumer.NumAckPending == 0:
		return 0, final{fmt.Errorf("%w: %s", ErrMissed, info.Config.Metadata[wire.FaultKey])}
	case next > info.State.LastSeq && info.Config.Metadata[wire.EndedKey] != "":
		return 0, final{ErrEnded}
	}
	return next, nil
}

// read delivers messages from next on, until the stream is quiet or something is amiss.
func (r *run) read(ctx context.Context, next uint64) error {
	for ctx.Err() == nil {
		waiting, cancel := context.WithTimeout(ctx, quiet)
		m, err := r.consumer.Next(jetstream.FetchContext(waiting))
		cancel()
		if err != nil {
			return err
		}
		metadata, err := m.Metadata()
		if err != nil {
			return err
		}
		seq := metadata.Sequence.Stream
		if seq > next { // unless another process took those between, they are gone
			if err := r.judgeGap(ctx, next, seq); err != nil {
				return err
			}
		}
		if seq != r.handled {
			if err := r.deliver(ctx, m); err != nil {
				_ = m.Nak() // which only saves the next run a wait
				return final{err}
			}
			r.handled = seq
		}
		acking, cancel := context.WithTimeout(context.WithoutCancel(ctx), quiet)
		err = m.DoubleAck(acking)
		if cancel(); err != nil {
			return err
		}
		next = seq + 1
	}
	return ctx.Err()
}

// judgeGap repeats checkGap until it has an answer: the gap does not show when the message after it comes again.
func (r *run) judgeGap(ctx context.Context, next, seq uint64) error {
	for {
		err := r.checkGap(ctx, next, seq)
		if _, lost := errors.AsType[final](err); lost || err == nil || errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		if err := r.pause(ctx); err != nil {
			return err
		}
	}
}

// checkGap fails if the messages from next up to the one at seq have expired, or the last of them is lost.
func (r *run) checkGap(ctx context.Context, next, seq uint64) error {
	ctx, cancel := context.WithTimeout(ctx, quiet)
	defer cancel()
	stream, err := r.js.Stream(ctx, r.stream)
	if err != nil {
		return err
	} else if stream.CachedInfo().State.FirstSeq > next {
		return final{ErrMissed}
	}
	// GetMsg would ask where subscribers may not.
	reply, err := r.NATS.RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+r.stream,
		fmt.Appendf(nil, `{"seq":%d,"next_by_subj":">"}`, seq-1))
	if err != nil {
		return err
	}
	var answer struct {
		Error   *jetstream.APIError
		Message struct{ Seq uint64 }
	}
	switch err := json.Unmarshal(reply.Data, &answer); {
	case err != nil:
		return err
	case answer.Error != nil: // even "not found", which a node says that is only behind
		return answer.Error
	case answer.Message.Seq < seq:
		return nil
	}
	return final{fmt.Errorf("%w: message %d of %s is missing", ErrMissed, seq-1, r.stream)}
}

// deliver runs the handler, and meanwhile tells the server that the message is being worked on.
func (r *run) deliver(ctx context.Context, m jetstream.Msg) error {
	changes, err := r.decode(m)
	if err != nil || len(changes) == 0 {
		return err
	}
	done := make(chan struct{})
	defer close(done)
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(ackWait / 3):
				_ = m.InProgress() // at worst the batch comes again
			}
		}
	}()
	return r.handle(ctx, changes)
}
