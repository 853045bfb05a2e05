// Package streams turns the log into change streams, and reads them. A change stream is one JetStream
// stream with a subject for each shard; package wire has the format.
//
// Invariants:
//  1. A message is appended only directly after the shard's last, and holds only changes beyond that
//     one's. This alone makes the relay exactly-once: rivals, restarts and lost acks cost time.
//  2. A partition's checkpoint, its feed in the catalog, moves only past changes that are stored.
//     The log is kept from there, and a child is relayed only after its parents' last checkpoints.
//  3. A change older than the retention is not relayed: the message that would prove it a repeat
//     may have expired.
//  4. A reader gets every record of a shard in order, or an error. JetStream steps over expired and
//     lost messages in silence, so each message names the one before it.
//  5. With no stream enabled nothing follows the log, and nothing holds it back.
package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/streams/wire"
)

// Retention is how long DynamoDB keeps records, and streams that have ended.
const Retention = 24 * time.Hour

const (
	// requestTimeout bounds one exchange with JetStream, which answers nothing when a leader is lost.
	requestTimeout = 2 * time.Second
	cachedHandles  = 4096
)

// Store is a database's change streams.
type Store struct {
	catalog   *catalog.Catalog
	js        jetstream.JetStream
	replicas  int
	retention time.Duration
	handles   *lru.Cache[schema.ID, jetstream.Stream]
}

// NewStore returns the streams that a catalog lists. They lie in changes, which subscribers can read.
func NewStore(cat *catalog.Catalog, changes *log.Store, retention time.Duration) *Store {
	handles, _ := lru.New[schema.ID, jetstream.Stream](cachedHandles) // it fails only for a size below one
	return &Store{catalog: cat, js: changes.JetStream, replicas: changes.Replicas, retention: retention, handles: handles}
}

// Expired reports whether a stream ended so long ago that it is gone, or about to be.
func (s *Store) Expired(stream *catalog.Stream) bool {
	return stream.Complete() && time.Since(stream.Ended) > s.retention
}

// ShardName returns a shard's ShardId, which is also the last token of its subject.
func ShardName(id catalog.ShardID) string {
	return fmt.Sprintf("shardId-%020d-%08x", id.Partition, id.Lane)
}

// ParseShardName undoes ShardName.
func ParseShardName(name string) (id catalog.ShardID, ok bool) {
	_, err := fmt.Sscanf(name, "shardId-%d-%x", &id.Partition, &id.Lane)
	return id, err == nil && ShardName(id) == name
}

func nameOf(stream *catalog.Stream) string { return wire.StreamName(uint32(stream.ID)) }

func subjectOf(stream *catalog.Stream, shard catalog.ShardID) string {
	return wire.Subject(stream.TableName, uint32(stream.ID), ShardName(shard))
}

// message is a stored message, with what its headers say.
type message struct {
	*jetstream.RawStreamMsg
	previous uint64
	last     wire.Position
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
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	raw, err := ask(ctx, handle)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	} else if err != nil {
		s.handles.Remove(stream.ID)
		return nil, unavailable(stream, err)
	}
	previous, err := strconv.ParseUint(raw.Header.Get(wire.PreviousHeader), 10, 64)
	last, ok := wire.ParsePosition(raw.Header.Get(wire.LastHeader))
	if err != nil || !ok {
		return nil, damaged(stream, "message %d was not written by a relay", raw.Sequence)
	}
	return &message{raw, previous, last}, nil
}

// lookUp asks the stream's leader for its state, which the handle holds.
func (s *Store) lookUp(ctx context.Context, stream *catalog.Stream) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	handle, err := s.js.Stream(ctx, nameOf(stream))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, damaged(stream, "it is not in JetStream; disable it and enable a new one")
	} else if err != nil {
		return nil, unavailable(stream, err)
	}
	s.handles.Add(stream.ID, handle)
	return handle, nil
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

// leaderHas asks the stream's leader whether a shard has a message from a sequence on. nats.go has
// no way to ask the leader of a stream whose replicas answer too.
func (s *Store) leaderHas(ctx context.Context, stream *catalog.Stream, subject string, seq uint64) (bool, error) {
	if !stream.Made {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := s.js.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+nameOf(stream),
		fmt.Appendf(nil, `{"seq":%d,"next_by_subj":%q}`, max(seq, 1), subject))
	var answer struct{ Error *jetstream.APIError }
	if err == nil {
		err = json.Unmarshal(reply.Data, &answer)
	}
	if err == nil && answer.Error != nil && answer.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound {
		err = answer.Error
	}
	if err != nil {
		return false, unavailable(stream, err)
	}
	return answer.Error == nil, nil
}

func unavailable(stream *catalog.Stream, err error) error {
	return op.Errorf(op.Unavailable, "The stream %s of table %s cannot be read now: %v", nameOf(stream), stream.TableName, err)
}

func damaged(stream *catalog.Stream, format string, args ...any) error {
	return op.Errorf(op.Damaged, "The stream %s of table %s is damaged: %s", nameOf(stream), stream.TableName, fmt.Sprintf(format, args...))
}
