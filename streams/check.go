package streams

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
)

// Check reads each stream up to its present end. It yields its name, and why it is not whole or nil.
func (s *Store) Check(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		state := s.catalog.Get()
		for _, id := range slices.Sorted(maps.Keys(state.Streams)) {
			stream := state.Streams[id]
			err := s.check(ctx, stream)
			for errors.Is(err, ErrTrimmed) && !s.Expired(stream) && s.catalog.Get().Streams[id] != nil {
				err = s.check(ctx, stream) // its oldest message expired first
			}
			if stream.Made && !s.Expired(stream) && !yield(fmt.Sprintf("The stream %s of table %s", nameOf(stream), stream.TableName), err) {
				return
			}
		}
	}
}

func (s *Store) check(ctx context.Context, stream *catalog.Stream) error {
	if _, err := s.inspect(ctx, stream, 0); err != nil {
		return err
	}
	oldest, newest, err := s.Ends(ctx, stream)
	tail := s.Tail(stream.ID, oldest)
	defer tail.Close()
	for err == nil && tail.at.Seq < newest.Seq {
		_, err = tail.Next(ctx)
	}
	if errors.Is(err, io.EOF) {
		return unavailable(stream, errors.New("a log node is behind"))
	}
	return err
}
