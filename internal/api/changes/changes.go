// Package changes serves change streams over HTTP: the DynamoDB Streams API, and server-sent events.
//
// Invariants:
//  1. A reader's place is all in its iterator or event ID, so any service can answer any request.
//  2. A stream or shard is called missing only by a catalog that has been proved current.
package changes

import (
	"context"
	"errors"
	"time"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/tables"
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/streams"
)

// The limits of DynamoDB's model.
const (
	minARN, maxARN                       = 37, 1024
	minShardID, maxShardID               = 28, 65
	minSequenceNumber, maxSequenceNumber = 21, 40
	maxListed                            = 100
)

// Service answers for a database's streams.
type Service struct {
	catalog *catalog.Catalog
	store   *streams.Store
	tails   chan struct{} // a slot for each
}

// New returns the service.
func New(cat *catalog.Catalog, store *streams.Store) *Service {
	return &Service{catalog: cat, store: store, tails: make(chan struct{}, maxTails)}
}

// Operations returns the Streams API.
func (s *Service) Operations() []api.Operation {
	return api.PresentOnly([]api.Operation{
		{Target: api.Streams + "ListStreams", Serve: api.JSON(s.listStreams)},
		{Target: api.Streams + "DescribeStream", Serve: api.JSON(s.describeStream)},
		{Target: api.Streams + "GetShardIterator", Serve: api.JSON(s.getShardIterator)},
		{Target: api.Streams + "GetRecords", Serve: s.getRecords},
	})
}

// ARN returns a stream's ARN.
func ARN(region string, stream *catalog.Stream) string {
	return tables.StreamARN(region, stream.TableName, stream.Label)
}

// find returns the stream that an ARN names, and a current state of the catalog.
func (s *Service) find(ctx context.Context, arn string) (*catalog.Stream, *catalog.State, error) {
	table, label, ok := tables.SplitARN(arn, "stream")
	if !ok {
		return nil, nil, item.Invalid("Invalid StreamArn")
	}
	state, err := s.catalog.Sync(ctx)
	if err != nil {
		return nil, nil, err
	}
	if stream := s.labelled(state, table, label); stream != nil {
		return stream, state, nil
	}
	return nil, nil, op.Errorf(op.NotFound, "Requested resource not found: Stream: %s not found", arn)
}

func (s *Service) labelled(state *catalog.State, table, label string) *catalog.Stream {
	for _, stream := range state.Streams {
		if stream.TableName == table && stream.Label == label && !s.store.Expired(stream) {
			return stream
		}
	}
	return nil
}

var errTrimmed = &api.Exception{
	Name: "TrimmedDataAccessException", Message: "The operation attempted to read past the oldest stream record in a shard.",
}

func explain(err error) error {
	if errors.Is(err, streams.ErrTrimmed) {
		return errTrimmed
	}
	return err
}

func constrainText(field validate.Field, text *string, least, most int) {
	if text != nil {
		field.Length(*text, least, most)
	}
}

func requireText(field validate.Field, text *string, least, most int) {
	field.Required(text != nil)
	constrainText(field, text, least, most)
}

// limitOf checks an optional Limit, and returns it or most.
func limitOf(field validate.Field, limit *int64, most int) int {
	if limit == nil {
		return most
	}
	field.Range(*limit, 1, int64(most))
	return int(*limit)
}

func epochSeconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1e3 }
