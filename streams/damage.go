package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
)

const healthFormat = 1

// health is what the catalog knows of a stream, and its messages cannot show.
type health struct {
	Format  int
	Reached uint64 `json:",omitempty"` // it had this message at a checkpoint
	Fault   string `json:",omitempty"` // the error with which the relay gave it up
}

// healths holds them by the name in JetStream.
const healths catalog.Shelf[health] = "streams"

func healthOf(state *catalog.State, stream *catalog.Stream) (health, error) {
	h, err := healths.Get(state, nameOf(stream))
	if h == nil {
		return health{Format: healthFormat}, err
	} else if h.Format != healthFormat {
		return *h, fmt.Errorf("the record of %s has format %d and this Millrace reads %d: run a newer one", nameOf(stream), h.Format, healthFormat)
	}
	return *h, nil
}

// editHealth changes a stream's record in a draft, unless the stream is gone.
func editHealth(draft *catalog.State, id schema.ID, edit func(*health)) error {
	stream := draft.Streams[id]
	if stream == nil {
		return nil
	}
	before, err := healthOf(draft, stream)
	after := before
	if edit(&after); err != nil || after == before {
		return err
	}
	return healths.Put(draft, nameOf(stream), &after)
}

// givenUp returns the damage for which a stream gets no more records, if there is any.
func (s *Store) givenUp(stream *catalog.Stream) error {
	h, err := healthOf(s.catalog.Get(), stream)
	if h.Fault != "" {
		return op.Errorf(op.Damaged, "%s", h.Fault)
	}
	return err
}

// confirm is log.Store.Confirm for a check that reports damage as this package does.
func (s *Store) confirm(ctx context.Context, stream *catalog.Stream, check func() error) error {
	err := s.changes.Confirm(ctx, nameOf(stream), func() error {
		if err := check(); err != nil {
			return finding{err}
		}
		return nil
	})
	if found, ok := errors.AsType[finding](err); ok {
		return found.error
	} else if err != nil {
		return unavailable(stream, err)
	}
	return nil
}

// finding carries a check's error through package log, which knows damage by another name.
type finding struct{ error }

func (f finding) Is(target error) bool { return target == log.ErrDamaged && op.Is(f.error, op.Damaged) }

// inspect fails if a stream has been given up, is missing, or ends before a message that it has had.
// It returns the last message that is missing from the middle, or zero.
func (s *Store) inspect(ctx context.Context, stream *catalog.Stream, had uint64) (hole uint64, err error) {
	if !stream.Made {
		return 0, nil
	}
	h, err := healthOf(s.catalog.Get(), stream)
	if err = errors.Join(err, s.givenUp(stream)); err != nil {
		return 0, err
	}
	handle, err := s.lookUp(ctx, stream)
	if err != nil {
		return 0, err
	}
	had = max(had, h.Reached)
	if state := handle.CachedInfo().State; state.LastSeq >= had && state.NumDeleted == 0 {
		return 0, nil
	}
	err = s.confirm(ctx, stream, func() error {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		own, err := s.changes.JetStream.Stream(ctx, nameOf(stream)) // Info changes its handle, so not the shared one
		if err != nil {
			return unavailable(stream, err)
		}
		info, err := own.Info(ctx, jetstream.WithDeletedDetails(true))
		if err != nil {
			return unavailable(stream, err)
		} else if info.State.LastSeq < had {
			return damaged(stream, "it ends at message %d, but had reached %d; %s", info.State.LastSeq, had, remedy)
		}
		hole = slices.Max(append(info.State.Deleted, 0))
		return nil
	})
	return hole, err
}

// explainLoss tells why a replica lacks a message: it is behind, the message has expired, or that is damage.
func (s *Store) explainLoss(ctx context.Context, stream *catalog.Stream, seq uint64) error {
	return s.explainLossIn(ctx, stream, allShards(stream), seq)
}

// explainLossIn is explainLoss for a message that had a certain subject.
func (s *Store) explainLossIn(ctx context.Context, stream *catalog.Stream, subject string, seq uint64) error {
	return s.confirm(ctx, stream, func() error {
		if next, err := s.leaderNext(ctx, stream, subject, seq); err != nil {
			return err
		} else if next == seq {
			return unavailable(stream, fmt.Errorf("a log node lacks message %d", seq))
		}
		if first, _, err := s.extent(ctx, stream); err != nil {
			return err
		} else if seq < first && s.mayHaveExpired(stream) {
			return ErrTrimmed
		}
		return damaged(stream, "message %d is missing", seq)
	})
}

// explain finds out whether an append was refused because the shard's last message cannot be read.
// JetStream goes on counting one that fails its checksum.
func (a *appender) explain(ctx context.Context, err error) error {
	var last uint64
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		_, _ = fmt.Sscanf(refusal.Description, "wrong last sequence: %d", &last) // or it stays zero
	}
	if stream := a.relay.Store.catalog.Get().Streams[a.stream]; stream != nil && last > a.seq {
		if loss := a.relay.Store.explainLoss(ctx, stream, last); op.Is(loss, op.Damaged) {
			return loss
		}
	}
	return err
}

// giveUpIfDamaged leaves a damaged stream without further records, so that the others can go on.
func (a *appender) giveUpIfDamaged(ctx context.Context, cause error) error {
	if !op.Is(cause, op.Damaged) {
		return cause
	}
	a.relay.Logger.Error("giving up a change stream", "error", cause)
	_, err := a.relay.Store.catalog.Update(ctx, func(draft *catalog.State) error {
		return editHealth(draft, a.stream, func(h *health) { h.Fault = cause.Error() })
	})
	return err
}

// mayHaveExpired reports whether a stream is old enough to have lost its first message rightly, even by another clock.
func (s *Store) mayHaveExpired(stream *catalog.Stream) bool {
	return time.Since(stream.Created) > s.retention-s.retention/24
}
