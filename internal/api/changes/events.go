package changes

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/streams"
)

// maxTails bounds the memory of tails, each of which may hold two of the largest messages.
const maxTails = 32

// TailRoute returns GET /millrace/tail, a table's changes as server-sent events.
func (s *Service) TailRoute() api.Route {
	return api.Route{Prefix: "/millrace/tail", Access: api.Reading, Serve: s.serveTail}
}

func (s *Service) serveTail(http *fasthttp.RequestCtx) {
	if !http.IsGet() {
		http.Error("/millrace/tail takes GET", fasthttp.StatusMethodNotAllowed)
		http.Response.Header.Set(fasthttp.HeaderAllow, fasthttp.MethodGet)
		return
	}
	query := func(name string) string { return string(http.QueryArgs().Peek(name)) }
	after := cmp.Or(string(http.Request.Header.Peek(fasthttp.HeaderLastEventID)), query("after"))
	stream, start, err := s.findStart(context.Background(), query("table"), cmp.Or(query("from"), "now"), after)
	if err != nil {
		http.Error(err.Error(), statusOf(err))
		return
	}
	select {
	case s.tails <- struct{}{}:
	default:
		http.Error(fmt.Sprintf("This service already has %d tails; subscribe through NATS or the Streams API", maxTails), fasthttp.StatusTooManyRequests)
		return
	}
	http.SetContentType("text/event-stream")
	http.Response.Header.Set(fasthttp.HeaderCacheControl, "no-store")
	http.SetBodyStreamWriter(func(w *bufio.Writer) {
		defer func() { <-s.tails }()
		s.sendEvents(w, stream, start)
	})
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, streams.ErrTrimmed), op.Is(err, op.Damaged):
		return fasthttp.StatusGone
	case op.Is(err, op.Invalid), op.Is(err, op.NotFound):
		return fasthttp.StatusBadRequest
	}
	return fasthttp.StatusServiceUnavailable
}

// findStart returns the place after an event, or else the one in the table's stream that from names.
func (s *Service) findStart(ctx context.Context, name, from, after string) (*catalog.Stream, streams.Bookmark, error) {
	label, place, _ := strings.Cut(after, "/")
	start, resumes := streams.ParseBookmark(place)
	switch {
	case name == "" || from != "now" && from != "start":
		return nil, start, item.Invalid("Ask for /millrace/tail?table=NAME, with from=now or from=start if you like")
	case after != "" && !resumes:
		return nil, start, item.Invalidf("%.100q is not the ID of an event", after)
	}
	state, err := s.catalog.Sync(ctx)
	if err != nil {
		return nil, start, err
	}
	if table := state.Table(name); !resumes {
		if table == nil {
			return nil, start, op.Errorf(op.NotFound, "There is no table %.255q", name)
		}
		if table.Stream == nil || !table.Stream.Enabled {
			return nil, start, item.Invalidf("Table %s has no stream: enable one with UpdateTable and a StreamSpecification", name)
		}
		label = table.Stream.Label
	}
	stream := s.labelled(state, name, label)
	if stream == nil {
		return nil, start, fmt.Errorf("table %.255q has no stream %.100q: %w", name, label, streams.ErrTrimmed)
	}
	oldest, newest, err := s.store.Ends(ctx, stream)
	switch {
	case err != nil:
		return nil, start, err
	case !resumes && from == "start":
		start = oldest
	case !resumes:
		start = newest
	case start.Seq < oldest.Seq:
		err = streams.ErrTrimmed
	case start.Seq > newest.Seq && stream.Made:
		err = item.Invalidf("The stream has no event %s", after)
	}
	return stream, start, err
}

// sendEvents writes until the stream ends or the client goes, which a comment in each quiet second finds out.
// After any trouble it just stops: the client comes back, and is told then if it cannot go on.
func (s *Service) sendEvents(w *bufio.Writer, stream *catalog.Stream, start streams.Bookmark) {
	tail := s.store.Tail(stream.ID, start)
	defer tail.Close()
	fmt.Fprintf(w, "event: start\nid: %s/%s\ndata: {\"StreamViewType\":%q}\n\n", stream.Label, start, stream.View)
	for w.Flush() == nil {
		records, err := tail.Next(context.Background())
		switch {
		case errors.Is(err, io.EOF):
			fmt.Fprint(w, "event: end\ndata: {}\n\n")
			return
		case op.Is(err, op.Damaged):
			fmt.Fprintf(w, "event: damage\ndata: %s\n\n", err)
			return
		case err != nil:
			return
		}
		for after, record := range records {
			fmt.Fprintf(w, "id: %s/%s\ndata: %s\n\n", stream.Label, after, []byte(record))
		}
		if w.Buffered() == 0 {
			fmt.Fprint(w, ":\n\n")
		}
	}
}
