package changes

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/streams"
)

func TestIteratorsLastFifteenMinutesInTheirOwnDatabase(t *testing.T) {
	issued := time.Now()
	want := iterator{Stream: 70, Cursor: streams.Cursor{Seq: 9, Seen: true}, Issued: issued.UnixNano()}
	text := want.encode("here")

	got, err := parseIterator(text, "here", issued.Add(15*time.Minute))
	require.NoError(t, err)
	require.Equal(t, want, got)

	_, err = parseIterator(text, "here", issued.Add(16*time.Minute))
	var exception *api.Exception
	require.ErrorAs(t, err, &exception)
	require.Equal(t, "ExpiredIteratorException", exception.Name)

	_, err = parseIterator(text, "elsewhere", issued)
	require.EqualError(t, err, "Invalid ShardIterator")
}
