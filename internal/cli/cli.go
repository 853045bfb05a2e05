// Package cli is Millrace's command line: one struct for each command, parsed by kong.
//
// Invariants:
//  1. Every flag is also an environment variable, MILLRACE_<FLAG>, unless a stray one could do harm.
//  2. Results go to standard output, and progress and errors to standard error. The exit code says what kind of error.
//  3. Text from a server passes through printable, so a user's key cannot steer a terminal.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

// Millrace is the commands of the main binary.
type Millrace struct {
	Serve   Serve   `cmd:"" help:"Run the whole database in one process."`
	Log     Log     `cmd:"" help:"Run one node of the log, for separate services."`
	Writer  Writer  `cmd:"" help:"Run a service that owns partitions."`
	Indexer Indexer `cmd:"" help:"Run a service that builds global indexes and change streams."`
	Reader  Reader  `cmd:"" help:"Run a service that answers reads, or only routes."`

	Demo    Demo    `cmd:"" help:"Load a small game leaderboard and a forum to explore."`
	Tail    Tail    `cmd:"" help:"Print a table's changes as they happen, or post them to a handler."`
	History History `cmd:"" help:"Show how an item came to be."`
	Import  Import  `cmd:"" help:"Load items into a table from files."`
	Export  Export  `cmd:"" help:"Write a table's items to a file."`
	Copy    Copy    `cmd:"" help:"Bring a table over from any DynamoDB endpoint."`

	Status    Status    `cmd:"" help:"Show services, partitions, index lag and hot keys."`
	Partition Partition `cmd:"" help:"Split, merge or move partitions and index ranges, online."`
	Drain     Drain     `cmd:"" help:"Empty a writer or an indexer, and give it nothing more."`
	Rebalance Rebalance `cmd:"" help:"Choose the rebalancing policy, or apply it now."`
	Backup    Backup    `cmd:"" help:"Copy the whole database, as of one moment, to a directory or an S3 store."`
	Restore   Restore   `cmd:"" help:"Bring back the tables of a backup."`
	Verify    Verify    `cmd:"" help:"Check logs, snapshots, replicas and indexes, while the database runs."`
	Repair    Repair    `cmd:"" help:"Mend a stopped service's directory and the log, each from the other."`

	Secrets    Secrets    `cmd:"" help:"Generate a cluster's secrets, or print its AWS variables."`
	Probe      Probe      `cmd:"" help:"Ask a health check, and fail unless it passes."`
	Bench      Bench      `cmd:"" help:"Measure endpoints side by side."`
	Completion Completion `cmd:"" help:"Print the line that sets up your shell's completion."`
}

// Help gives first steps and the exit codes.
func (*Millrace) Help() string {
	return `Every flag is also an environment variable, MILLRACE_<FLAG>.

` + exitCodes + `

Examples:

  millrace serve
  millrace demo
  millrace status`
}

// Main runs a program whose command line is described by grammar, and exits if it fails.
func Main[Grammar any](name, description string) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	parser := newParser[Grammar](name, kong.Description(description), kong.BindTo(ctx, (*context.Context)(nil)))
	kongplete.Complete(parser)
	args := os.Args[1:]
	if len(args) == 0 && len(parser.Model.Children) > 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		parser.Errorf("%s", err)
		fmt.Fprintf(parser.Stderr, "Run \"%s --help\" for its usage.\n", commandOf(err, name))
		parser.Exit(exitUsage)
	}
	if err := command.Run(); err != nil {
		parser.Errorf("%s", printableLines(err.Error()))
		parser.Exit(exitCode(ctx, err))
	}
}

func newParser[Grammar any](name string, options ...kong.Option) *kong.Kong {
	return kong.Must(new(Grammar), append(options,
		kong.Name(name),
		kong.Embed(new(versionFlag)),
		kong.Vars{"version": name + " " + version()},
		kong.DefaultEnvars("MILLRACE"),
		kong.HelpOptions{Compact: true, NoExpandSubcommands: true, WrapUpperBound: 120},
	)...)
}

// commandOf returns as much of the command as was understood before a mistake.
func commandOf(err error, program string) string {
	if mistake, ok := errors.AsType[*kong.ParseError](err); ok && mistake.Context != nil && mistake.Context.Selected() != nil {
		return mistake.Context.Selected().FullPath()
	}
	return program
}
