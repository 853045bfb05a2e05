package cli

import (
	"context"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/millrace-db/millrace/internal/itemfile"
	"github.com/millrace-db/millrace/internal/transfer"
)

// Export is `millrace export`.
type Export struct {
	Client
	Table    string          `required:"" placeholder:"NAME" help:"Table to read."`
	Output   string          `short:"o" default:"-" placeholder:"FILE" help:"File to write, which appears only once it is whole (default: standard output)."`
	Format   itemfile.Format `default:"dynamodb" enum:"dynamodb,scan,json,jsonl" help:"One of ${enum}. The last two are plain JSON, where sets become arrays and binary values base64."`
	Gzip     bool            `help:"Compress the output. An output name that ends in .gz does too."`
	Parallel int             `default:"1" help:"Segments to scan at once. With more than one, the order of items varies."`
}

// Help gives examples.
func (c *Export) Help() string {
	return `Writes a table's items, by default as DynamoDB JSON lines like those that AWS exports. Each item is read consistently, but the whole is not a snapshot of a table that is being written.

Examples:

  millrace export --table orders -o orders.json.gz
  millrace export --table orders --format jsonl | jq .total`
}

// Run exports the table.
func (c *Export) Run(ctx context.Context) error {
	server, err := c.Connect(ctx)
	if err != nil {
		return err
	}
	return runTransfer("Exported", c.Parallel, func(job transfer.Job) (int64, error) {
		if c.Output == "-" && term.IsTerminal(int(os.Stdout.Fd())) {
			job.Terminal = false // the bar would be drawn among the items
		}
		return job.Export(ctx, transfer.Table{Server: server, Name: c.Table}, c.Output, c.Format, c.Gzip || strings.HasSuffix(c.Output, ".gz"))
	})
}
