package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/itemfile"
	"github.com/millrace-db/millrace/internal/transfer"
)

// Import is `millrace import`.
type Import struct {
	Client
	Files     []string        `arg:"" name:"file" help:"Files to import, gzipped or not; - is standard input."`
	Table     string          `required:"" placeholder:"NAME" help:"Table to write to. It must exist."`
	Format    itemfile.Format `default:"auto" enum:"auto,dynamodb,scan,json,jsonl,csv" help:"One of ${enum}."`
	Type      []string        `sep:"none" placeholder:"COLUMN=TYPE" help:"Type of a CSV column or of an attribute in plain JSON: S, N, B, BOOL, SS, NS, BS, L or M. Repeatable."`
	Encoding  string          `placeholder:"NAME" help:"Encoding of files that have no byte-order mark, such as windows-1252 (default: UTF-8)."`
	Delimiter string          `placeholder:"CHAR" help:"CSV delimiter (default: whichever of comma, semicolon, tab and | the header uses)."`
	Columns   []string        `placeholder:"NAME" help:"Column names of CSV files that have no header."`
	Decimal   string          `placeholder:"MARK" help:"Decimal mark of numbers in CSV, . or , (the other may then separate thousands)."`
	Parallel  int             `default:"32" help:"Batches to write at once. Millrace, which takes far larger ones, gets a sixteenth as many."`
}

// Help gives examples.
func (c *Import) Help() string {
	return `Reads DynamoDB JSON as AWS exports it, the output of "aws dynamodb scan", plain JSON, JSON lines and CSV. Every row is checked before any is written. A row replaces the item that has its key, so an interrupted import can be run again.

Examples:

  millrace import --table orders export/data/*.json.gz
  millrace import --table customers --type age=N --type active=BOOL customers.csv
  aws dynamodb scan --table-name orders | millrace import --table orders -`
}

// Run imports the files.
func (c *Import) Run(ctx context.Context) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	server, err := c.Connect(ctx)
	if err != nil {
		return err
	}
	return runTransfer("Imported", c.Parallel, func(job transfer.Job) (int64, error) {
		return job.Import(ctx, transfer.Table{Server: server, Name: c.Table}, c.Files, options)
	})
}

func (c *Import) options() (itemfile.Options, error) {
	options := itemfile.Options{Format: c.Format, Encoding: c.Encoding, Columns: c.Columns, Types: map[string]item.Type{}}
	for _, setting := range c.Type {
		column, kind, _ := strings.CutLast(setting, "=")
		t := item.ParseType(strings.ToUpper(kind))
		if column == "" || t == item.Absent || t == item.Null {
			return options, usageError(fmt.Sprintf("--type %q is not COLUMN=TYPE, where TYPE is S, N, B, BOOL, SS, NS, BS, L or M", setting))
		}
		options.Types[column] = t
	}
	if delimiter := strings.NewReplacer(`\t`, "\t", "tab", "\t").Replace(c.Delimiter); delimiter != "" {
		if utf8.RuneCountInString(delimiter) != 1 || strings.ContainsAny(delimiter, "\"\r\n") {
			return options, usageError(fmt.Sprintf("--delimiter must be tab, or one character other than a quote, not %q", c.Delimiter))
		}
		options.Delimiter, _ = utf8.DecodeRuneInString(delimiter)
	}
	if c.Decimal == "." || c.Decimal == "," {
		options.Decimal = rune(c.Decimal[0])
	} else if c.Decimal != "" {
		return options, usageError(fmt.Sprintf("--decimal must be a full stop or a comma, not %q", c.Decimal))
	}
	return options, nil
}

// runTransfer shows the progress and the outcome of a transfer on standard error.
func runTransfer(verb string, parallel int, run func(transfer.Job) (int64, error)) error {
	start := time.Now()
	count, err := run(transfer.Job{Parallel: parallel, Notes: os.Stderr, Terminal: term.IsTerminal(int(os.Stderr.Fd()))})
	if err == nil {
		fmt.Fprintf(os.Stderr, "%s %s %s in %.1f s.\n", verb, humanize.Comma(count), english.PluralWord(int(count), "item", ""), time.Since(start).Seconds())
	}
	return err
}
