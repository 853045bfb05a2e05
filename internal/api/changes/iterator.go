package changes

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/streams"
	"github.com/millrace-db/millrace/streams/wire"
)

const iteratorLife = 15 * time.Minute

// iterator is what a ShardIterator holds.
type iterator struct {
	Stream  schema.ID
	Shard   catalog.ShardID
	Cursor  streams.Cursor
	Catalog uint64 // a version that has the shard
	Issued  int64
}

// encode seals an iterator with a checksum, which catches a mangled one and one from another database.
func (it iterator) encode(database string) string {
	fields, _ := binary.Append(nil, binary.BigEndian, it) // its size is fixed
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(fields, xxhash.Sum64String(database+string(fields))))
}

func parseIterator(text, database string, now time.Time) (it iterator, err error) {
	fields, err := base64.RawURLEncoding.DecodeString(text)
	if err == nil {
		_, err = binary.Decode(fields, binary.BigEndian, &it)
	}
	if err != nil || it.encode(database) != text {
		return it, item.Invalid("Invalid ShardIterator")
	}
	if issued := time.Unix(0, it.Issued); now.Sub(issued) > iteratorLife {
		return it, &api.Exception{Name: "ExpiredIteratorException", Message: fmt.Sprintf(
			"Iterator expired. The iterator was created at time %s while right now it is %s which is further in the future than the tolerated delay of %d milliseconds.",
			issued.UTC().Format(time.UnixDate), now.UTC().Format(time.UnixDate), iteratorLife.Milliseconds())}
	}
	return it, nil
}

// The kinds of iterator.
const (
	trimHorizon   = "TRIM_HORIZON"
	latest        = "LATEST"
	atSequence    = "AT_SEQUENCE_NUMBER"
	afterSequence = "AFTER_SEQUENCE_NUMBER"
	atTimestamp   = "AT_TIMESTAMP"
)

type iteratorRequest struct {
	StreamArn, ShardID, ShardIteratorType, SequenceNumber *string
	Timestamp                                             *float64
}

type iteratorReply struct{ ShardIterator string }

func (r *iteratorRequest) check() error {
	var report validate.Report
	requireText(report.At("streamArn"), r.StreamArn, minARN, maxARN)
	requireText(report.At("shardId"), r.ShardID, minShardID, maxShardID)
	if field := report.At("shardIteratorType"); field.Required(r.ShardIteratorType != nil) {
		field.Enum(*r.ShardIteratorType, afterSequence, latest, atSequence, trimHorizon, atTimestamp)
	}
	constrainText(report.At("sequenceNumber"), r.SequenceNumber, minSequenceNumber, maxSequenceNumber)
	if err := report.Err(); err != nil {
		return err
	}
	switch kind := *r.ShardIteratorType; {
	case (kind == atSequence || kind == afterSequence) != (r.SequenceNumber != nil):
		return item.Invalidf("A SequenceNumber must be given with the ShardIteratorType %s or %s, and with no other", atSequence, afterSequence)
	case (kind == atTimestamp) != (r.Timestamp != nil):
		return item.Invalidf("A Timestamp must be given with the ShardIteratorType %s, and with no other", atTimestamp)
	case kind == atTimestamp && *r.Timestamp > epochSeconds(time.Now().Add(time.Millisecond)):
		return item.Invalid("The Timestamp cannot be in the future")
	}
	return nil
}

func (s *Service) getShardIterator(ctx context.Context, _ *api.Call, request *iteratorRequest) (*iteratorReply, error) {
	if err := request.check(); err != nil {
		return nil, err
	}
	stream, state, err := s.find(ctx, *request.StreamArn)
	if err != nil {
		return nil, err
	}
	id, wellFormed := streams.ParseShardName(*request.ShardID)
	shard, exists := state.Shard(stream, id)
	if !wellFormed || !exists {
		return nil, op.Errorf(op.NotFound, "Requested resource not found: Shard does not exist")
	}
	cursor, err := s.locate(ctx, stream, shard, request)
	if err != nil {
		return nil, explain(err)
	}
	return &iteratorReply{iterator{stream.ID, id, cursor, state.Version, time.Now().UnixNano()}.encode(state.ID)}, nil
}

func (s *Service) locate(ctx context.Context, stream *catalog.Stream, shard catalog.Shard, request *iteratorRequest) (streams.Cursor, error) {
	switch *request.ShardIteratorType {
	case trimHorizon:
		return s.store.Oldest(ctx, stream, shard.ID)
	case latest:
		return s.store.Newest(ctx, stream, shard)
	case atTimestamp:
		milliseconds := int64(math.Round(max(*request.Timestamp, 0) * 1e3))
		return s.store.Seek(ctx, stream, shard.ID, wire.Position{Time: milliseconds * int64(time.Millisecond)})
	}
	position, ok := wire.ParsePosition(*request.SequenceNumber)
	if first, last := bounds(shard); !ok || position.Before(first) || shard.Closed && last.Before(position) {
		return streams.Cursor{}, item.Invalidf("Invalid SequenceNumber for the shard %s", *request.ShardID)
	}
	if *request.ShardIteratorType == afterSequence {
		position = position.Next()
	}
	return s.store.SeekExactly(ctx, stream, shard.ID, position)
}
