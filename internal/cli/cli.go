// Package cli is Millrace's command line: one struct for each command, parsed by kong.
//
// Every flag is also an environment variable, MILLRACE_<FLAG>.
package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

// Millrace is the commands of the main binary.
type Millrace struct {
	Serve Serve `cmd:"" help:"Run the whole database in one process."`
	Log   Log   `cmd:"" help:"Run one node of the log, for separate services."`

	OperatorCommands
	ClusterCommands
	StreamCommands
	HistoryCommands
	ArchiveCommands

	Import Import `cmd:"" help:"Load items into a table from files."`
	Export Export `cmd:"" help:"Write a table's items to a file."`
	Copy   Copy   `cmd:"" help:"Bring a table over from any DynamoDB endpoint."`
	Bench  Bench  `cmd:"" help:"Measure endpoints side by side."`
}

// Main runs a program whose command line is described by grammar, and exits if it fails.
func Main[Grammar any](name, description string) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	command := kong.Parse(new(Grammar), kong.Name(name), kong.Description(description), kong.DefaultEnvars("MILLRACE"),
		kong.BindTo(ctx, (*context.Context)(nil)))
	command.FatalIfErrorf(command.Run())
}
