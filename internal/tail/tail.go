// Package tail follows a table's changes over server-sent events, for `millrace tail`.
//
// Invariants:
//  1. After a disconnect it asks for what follows the last whole event, so nothing is lost or repeated.
//  2. The saved position moves only past records that have been delivered.
package tail

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v7"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/internal/client"
	"github.com/millrace-db/millrace/internal/watch"
)

const (
	// silence is how long a connection may say nothing. The server writes every second.
	silence = 15 * time.Second
	// batchBytes is Lambda's limit on an event. A lone record may exceed it.
	batchBytes = 6 << 20
	// readBytes is how much is read at once, and so the most that a backlog puts in one batch.
	readBytes = 1 << 20
)

// Job is one run of the command.
type Job struct {
	Server       *client.Client
	Table, From  string
	BatchSize    int
	PositionFile string // none if empty
	Deliver      func(ctx context.Context, records [][]byte) error
	Logger       *slog.Logger
}

// batch is records, perhaps none, and the ID of the event after which they end.
type batch struct {
	records [][]byte
	bytes   int
	id      string
}

// Run delivers records until the stream or the context ends.
func (j Job) Run(ctx context.Context) error {
	saved, err := openPosition(j.PositionFile)
	if err != nil {
		return err
	}
	defer saved.close()
	batches := make(chan batch)
	var group errgroup.Group
	reading, stop := context.WithCancel(ctx)
	defer stop()
	r := &reader{Job: j, after: saved.id, out: batches}
	group.Go(func() error {
		defer close(batches)
		return r.follow(reading)
	})
	for b := range batches {
		if len(b.records) > 0 {
			err = j.Deliver(ctx, b.records)
		}
		if err == nil {
			err = saved.move(b.id)
		}
		if err != nil {
			return err
		}
	}
	err = group.Wait()
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusGone && j.PositionFile != "" {
		return fmt.Errorf("%w; remove %s to start afresh", err, j.PositionFile)
	} else if err == nil {
		j.Logger.Info("the stream was disabled, and has no more changes", "position", j.PositionFile)
	}
	return err
}

// reader turns events into batches, over as many connections as that takes.
type reader struct {
	Job
	after     string
	out       chan<- batch
	connected bool
}

func (r *reader) follow(ctx context.Context) error {
	return watch.Retry(ctx, r.Logger, "follow "+r.Table, func() error {
		err := r.connect(ctx)
		refusal, refused := errors.AsType[*client.Error](err)
		if err != nil && (!r.connected || refused && refusal.Status < 500 && refusal.Status != http.StatusTooManyRequests) {
			return backoff.Permanent(err)
		}
		return err
	})
}

// connect reads one connection's events, and returns nil at the end of the stream.
func (r *reader) connect(ctx context.Context) error {
	connection, hangUp := context.WithCancel(ctx)
	defer hangUp()
	watchdog := time.AfterFunc(silence, hangUp)
	defer watchdog.Stop()
	body, err := r.Server.Admin(connection, http.MethodGet, "tail", url.Values{"table": {r.Table}, "from": {r.From}, "after": {r.after}}, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	if !r.connected {
		r.Logger.Info("following", "table", r.Table)
	}
	r.connected = true

	lines := bufio.NewReaderSize(body, readBytes)
	var open batch
	for {
		watchdog.Reset(silence)
		e, err := readEvent(lines)
		watchdog.Stop() // a slow handler is no silence
		if err != nil {
			return fmt.Errorf("the connection ended: %w", err)
		}
		last := e.kind == "end" || e.kind == "damage"
		if last || open.bytes+len(e.data) > batchBytes {
			err = r.send(ctx, &open)
		}
		switch {
		case err != nil || e.kind == "end":
			return err
		case e.kind == "damage":
			return &client.Error{Status: http.StatusGone, Message: string(e.data)}
		case e.kind == "" && e.data != nil:
			open.records, open.bytes = append(open.records, e.data), open.bytes+len(e.data)
		}
		if e.id != "" {
			open.id = e.id
		}
		if len(open.records) == r.BatchSize || lines.Buffered() == 0 || e.kind == "start" {
			if err := r.send(ctx, &open); err != nil {
				return err
			}
		}
	}
}

func (r *reader) send(ctx context.Context, open *batch) error {
	if open.id == "" {
		return nil
	}
	select {
	case r.out <- *open:
		r.after, *open = open.id, batch{}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// event is a server-sent event. A comment is an empty one.
type event struct {
	kind, id string
	data     []byte
}

func readEvent(lines *bufio.Reader) (e event, err error) {
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil || len(line) == 1 {
			return e, err
		}
		switch field, value, _ := bytes.Cut(line[:len(line)-1], []byte(": ")); string(field) {
		case "event":
			e.kind = string(value)
		case "id":
			e.id = string(value)
		case "data":
			e.data = value
		}
	}
}

// Print returns a Deliver that writes each record as a line.
func Print(w io.Writer) func(context.Context, [][]byte) error {
	return func(_ context.Context, records [][]byte) error {
		_, err := w.Write(append(bytes.Join(records, []byte{'\n'}), '\n'))
		return err
	}
}
