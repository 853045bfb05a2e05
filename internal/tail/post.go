package tail

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/watch"
)

// Handler is a trigger that is reached over HTTP.
type Handler struct {
	URL     string
	Timeout time.Duration
	Logger  *slog.Logger
}

// A redirect would turn the POST into a GET, whose success proves nothing.
var poster = http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// verdict is what Lambda reads in a function's reply.
type verdict struct {
	ErrorMessage, ErrorType string
	BatchItemFailures       []struct{ ItemIdentifier string }
}

// Post sends records until the handler has taken them all.
func (h Handler) Post(ctx context.Context, records [][]byte) error {
	return watch.Retry(ctx, h.Logger, "deliver a batch", func() error {
		v, err := h.invoke(ctx, slices.Concat([]byte(`{"Records":[`), bytes.Join(records, []byte{','}), []byte(`]}`)))
		if err != nil || len(v.BatchItemFailures) == 0 {
			return err
		}
		records = records[max(0, slices.IndexFunc(records, v.names)):]
		return fmt.Errorf("the handler reported %d failed records", len(v.BatchItemFailures))
	})
}

// names reports whether a record is among the failures.
func (v verdict) names(record []byte) bool {
	var parsed struct {
		DynamoDB struct{ SequenceNumber string }
	}
	return json.Unmarshal(record, &parsed) != nil ||
		slices.Contains(v.BatchItemFailures, struct{ ItemIdentifier string }{parsed.DynamoDB.SequenceNumber})
}

func (h Handler) invoke(ctx context.Context, event []byte) (v verdict, err error) {
	ctx, cancel := context.WithTimeout(ctx, h.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.URL, bytes.NewReader(event))
	if err != nil {
		return v, err
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := poster.Do(request)
	if err != nil {
		return v, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, batchBytes))
	_ = json.Unmarshal(body, &v) // a handler may answer anything
	// Lambda's emulators report a function's error with status 200.
	if err == nil && (reply.StatusCode/100 != 2 || reply.Header.Get("X-Amz-Function-Error") != "" || v.ErrorMessage+v.ErrorType != "") {
		err = fmt.Errorf("the handler answered %s: %.300q", reply.Status, body)
	}
	return v, err
}
