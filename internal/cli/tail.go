package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace-db/millrace/internal/tail"
)

// Tail is `millrace tail`.
type Tail struct {
	Client
	Table       string        `arg:"" help:"Table to follow. It must have a stream."`
	From        string        `default:"now" enum:"now,start" help:"Where to begin without a saved position: now, or the start of what is kept."`
	Post        *url.URL      `placeholder:"URL" help:"Post batches to this handler, as Lambda would invoke it, instead of printing."`
	BatchSize   int           `default:"100" help:"Most records in a batch."`
	PostTimeout time.Duration `default:"15m" help:"How long the handler may take over a batch."`
	Position    string        `placeholder:"FILE" help:"File that keeps the position between runs (default with --post: millrace-tail-HASH.position, here)."`
}

// Help gives examples.
func (c *Tail) Help() string {
	return `Prints each change as one line of JSON, in the form that Lambda handlers get. It resumes after a disconnect, and ends when the stream is disabled.

With --post, a batch is sent again until the handler takes it, and only then does the position move.

Examples:

  millrace tail orders | jq .dynamodb.NewImage
  millrace tail orders --from start --post http://127.0.0.1:9000/2015-03-31/functions/function/invocations`
}

// Validate checks the flags.
func (c *Tail) Validate() error {
	switch {
	case c.BatchSize < 1 || c.BatchSize > 10_000:
		return errors.New("--batch-size must be from 1 to 10000")
	case c.PostTimeout <= 0:
		return errors.New("--post-timeout must be positive")
	case c.Post != nil:
		return checkHTTP("--post", c.Post)
	}
	return nil
}

// Run follows the table until it is interrupted.
func (c *Tail) Run(ctx context.Context) error {
	server, err := c.Connect(ctx)
	if err != nil {
		return err
	}
	job := tail.Job{
		Server: server, Table: c.Table, From: c.From, BatchSize: c.BatchSize, PositionFile: c.Position,
		Deliver: tail.Print(os.Stdout), Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)),
	}
	if c.Post != nil {
		job.Deliver = tail.Handler{URL: c.Post.String(), Timeout: c.PostTimeout, Logger: job.Logger}.Post
		if job.PositionFile == "" {
			job.PositionFile = fmt.Sprintf("millrace-tail-%016x.position", xxhash.Sum64String(fmt.Sprintln(server.URL, c.Table, c.Post)))
		}
	}
	if err := job.Run(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}
