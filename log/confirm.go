package log

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-db/millrace/internal/watch"
)

const (
	// deposing outlasts a leader's heartbeat, to which a node that knows of a successor replies with that news.
	deposing = 1500 * time.Millisecond
	// deleteFailed is JetStream's answer to a delete that has been committed, and found no such message.
	deleteFailed jetstream.ErrorCode = 10057
	// witness is a log that stays empty. Creating it is committed even if it exists.
	witness = "witness"
)

// confirmed is damage that needs no second look.
type confirmed struct{ error }

func (c confirmed) Unwrap() error { return c.error }

// Confirm runs a check of a stream, and passes on its ErrDamaged only if that cannot be due to a stale answer.
//
// No read takes a quorum, so a deposed leader answers for up to 20 s as if later messages and streams
// did not exist, and a new one may not have applied them yet. A check is therefore repeated after
// Settle. If that fails, so does Confirm, with an error that is not ErrDamaged.
func (s *Store) Confirm(ctx context.Context, stream string, check func() error) error {
	err := check()
	if _, sure := errors.AsType[confirmed](err); sure || s.Replicas <= 1 || !errors.Is(err, ErrDamaged) {
		return err
	}
	// Most stale answers end with the first quorum.
	for _, prove := range []func(context.Context, string) error{s.reachQuorum, s.settle} {
		if unproved := prove(ctx, stream); unproved != nil {
			return fmt.Errorf("a log node's answers about %s may be stale, and no quorum confirms them: %w", stream, unproved)
		}
		if err = check(); !errors.Is(err, ErrDamaged) {
			return err
		}
	}
	return confirmed{err}
}

// Confirm is Store.Confirm for a check of this log.
func (l *Log) Confirm(ctx context.Context, check func() error) error {
	return l.store.Confirm(ctx, l.name, check)
}

// Settle returns once no leader within reach lacks what the log held before the call. In a cluster it takes seconds.
func (l *Log) Settle(ctx context.Context) error {
	if l.store.Replicas <= 1 {
		return nil
	}
	if err := l.store.reachQuorum(ctx, l.name); err != nil {
		return err
	}
	return l.store.settle(ctx, l.name)
}

// CreateWitness makes the stream that Confirm and Settle need in a cluster, trying until the context ends.
// When they need it, it may be too late: a cluster that has restarted without a node can place no new stream.
func (s *Store) CreateWitness(ctx context.Context, logger *slog.Logger) {
	if s.Replicas > 1 {
		_ = watch.Retry(ctx, logger, "create the witness", func() error { return s.Open(witness).Create(ctx) }) // it fails only with its context
	}
}

// settle follows reachQuorum, which has shown that this connection's node knows the true leader.
// Any other that the node can reach steps down at its next heartbeat.
func (s *Store) settle(ctx context.Context, stream string) error {
	if !watch.Sleep(ctx, deposing) {
		return ctx.Err()
	}
	return s.reachQuorum(ctx, stream)
}

// reachQuorum has a stream's leader commit and apply a step that changes nothing: the deletion of
// message zero. If the stream is said not to exist, the leader that keeps the list of streams does so instead.
func (s *Store) reachQuorum(ctx context.Context, stream string) error {
	asking, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// nats.go's DeleteMsg needs the stream to be found first, and hides the answer's code.
	reply, err := s.JetStream.Conn().RequestWithContext(asking,
		jetstream.DefaultAPIPrefix+"STREAM.MSG.DELETE."+stream, []byte(`{"seq":0,"no_erase":true}`))
	if err != nil {
		return err
	}
	var answer struct{ Error *jetstream.APIError }
	switch err := json.Unmarshal(reply.Data, &answer); {
	case err != nil || answer.Error == nil || answer.Error.ErrorCode == deleteFailed:
		return err
	case answer.Error.ErrorCode == jetstream.JSErrCodeStreamNotFound:
		return s.Open(witness).Create(asking)
	}
	return answer.Error
}
