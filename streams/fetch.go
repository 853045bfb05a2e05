package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/streams/wire"
)

// message is a stored message, with what its headers say.
type message struct {
	*jetstream.RawStreamMsg
	previous uint64
	last     wire.Position
}

// beginsAfter reports whether a position lies before all of the message's records.
func (m *message) beginsAfter(at wire.Position) bool {
	if body, err := wire.Body(m.Header, m.Data); err == nil {
		for record := range wire.Records(body) {
			return at.Before(Record(record).position())
		}
	}
	return true
}

// next returns a shard's first message from a sequence on, or nil. Any replica may answer, so nil
// proves nothing.
func (s *Store) next(ctx context.Context, stream *catalog.Stream, subject string, seq uint64) (*message, error) {
	return s.get(ctx, stream, func(ctx context.Context, handle jetstream.Stream) (*jetstream.RawStreamMsg, error) {
		return handle.GetMsg(ctx, max(seq, 1), jetstream.WithGetMsgSubject(subject))
	})
}

// newest returns a shard's last message, or nil. Any replica may answer, so there may be a later one.
func (s *Store) newest(ctx context.Context, stream *catalog.Stream, subject string) (*message, error) {
	return s.get(ctx, stream, func(ctx context.Context, handle jetstream.Stream) (*jetstream.RawStreamMsg, error) {
		return handle.GetLastMsgForSubject(ctx, subject)
	})
}

func (s *Store) get(ctx context.Context, stream *catalog.Stream,
	ask func(context.Context, jetstream.Stream) (*jetstream.RawStreamMsg, error),
) (_ *message, err error) {
	if !stream.Made {
		return nil, nil
	}
	handle, cached := s.handles.Get(stream.ID)
	if !cached {
		if handle, err = s.lookUp(ctx, stream); err != nil {
			return nil, err
		}
	}
	asking, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	raw, err := ask(asking, handle)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	} else if err != nil {
		if errors.Is(err, nats.ErrNoResponders) {
			if _, missing := s.lookUp(ctx, stream); op.Is(missing, op.Damaged) {
				return nil, missing
			}
		}
		s.handles.Remove(stream.ID)
		return nil, unavailable(stream, err)
	}
	return parseMessage(stream, raw)
}

// several is next for up to count messages in one round trip, which nats.go does not offer.
func (s *Store) several(ctx context.Context, stream *catalog.Stream, subject string, seq uint64, count int) (found []*message, err error) {
	if count == 1 { // cheaper for JetStream, which counts what remains after a batch
		m, err := s.next(ctx, stream, subject, seq)
		if m != nil {
			found = append(found, m)
		}
		return found, err
	}
	conn := s.changes.JetStream.Conn()
	replies, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, unavailable(stream, err)
	}
	defer replies.Unsubscribe() //nolint:errcheck // it fails only with the connection
	if err := conn.PublishRequest(jetstream.DefaultAPIPrefix+"DIRECT.GET."+nameOf(stream), replies.Subject,
		fmt.Appendf(nil, `{"seq":%d,"next_by_subj":%q,"batch":%d,"max_bytes":%d}`, seq, subject, count, messageBytes/2)); err != nil {
		return nil, unavailable(stream, err)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for {
		reply, err := replies.NextMsgWithContext(ctx)
		if err != nil {
			return nil, unavailable(stream, err)
		}
		if status := reply.Header.Get("Status"); status == "204" || status == "404" { // the batch's end, or none
			return found, nil
		}
		raw := &jetstream.RawStreamMsg{Header: reply.Header, Data: reply.Data}
		if raw.Sequence, err = strconv.ParseUint(reply.Header.Get(jetstream.SequenceHeader), 10, 64); err != nil {
			return nil, unavailable(stream, fmt.Errorf("JetStream answered %v", reply.Header))
		}
		m, err := parseMessage(stream, raw)
		if err != nil {
			return nil, err
		}
		found = append(found, m)
	}
}

func parseMessage(stream *catalog.Stream, raw *jetstream.RawStreamMsg) (*message, error) {
	previous, err := strconv.ParseUint(raw.Header.Get(wire.PreviousHeader), 10, 64)
	last, ok := wire.ParsePosition(raw.Header.Get(wire.LastHeader))
	if err != nil || !ok {
		return nil, damaged(stream, "message %d was not written by a relay", raw.Sequence)
	}
	return &message{raw, previous, last}, nil
}

// lookUp asks the stream's leader for its state, which the handle holds.
func (s *Store) lookUp(ctx context.Context, stream *catalog.Stream) (handle jetstream.Stream, err error) {
	err = s.confirm(ctx, stream, func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if handle, err = s.changes.JetStream.Stream(ctx, nameOf(stream)); errors.Is(err, jetstream.ErrStreamNotFound) {
			return damaged(stream, "it is not in JetStream; %s", remedy)
		} else if err != nil {
			return unavailable(stream, err)
		}
		s.handles.Add(stream.ID, handle)
		return nil
	})
	return handle, err
}

// extent returns the sequences of a stream's oldest and newest messages. In an empty one, first is above last.
func (s *Store) extent(ctx context.Context, stream *catalog.Stream) (first, last uint64, err error) {
	if !stream.Made {
		return 1, 0, nil
	}
	handle, err := s.lookUp(ctx, stream)
	if err != nil {
		return 0, 0, err
	}
	state := handle.CachedInfo().State
	return max(state.FirstSeq, 1), state.LastSeq, nil
}

// leaderNext asks the stream's leader for the sequence of a shard's first message from seq on, or zero.
// nats.go has no way to ask the leader of a stream whose replicas answer too.
func (s *Store) leaderNext(ctx context.Context, stream *catalog.Stream, subject string, seq uint64) (uint64, error) {
	if !stream.Made {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := s.changes.JetStream.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+nameOf(stream),
		fmt.Appendf(nil, `{"seq":%d,"next_by_subj":%q}`, max(seq, 1), subject))
	var answer struct {
		Error   *jetstream.APIError
		Message struct{ Seq uint64 }
	}
	if err == nil {
		err = json.Unmarshal(reply.Data, &answer)
	}
	if err == nil && answer.Error != nil && answer.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound {
		err = answer.Error
	}
	if err != nil {
		return 0, unavailable(stream, err)
	}
	return answer.Message.Seq, nil
}
