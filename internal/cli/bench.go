package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/millrace-db/millrace/internal/bench"
	"github.com/millrace-db/millrace/internal/client"
)

// Bench is `millrace bench`.
type Bench struct {
	Endpoint  []string        `default:"http://127.0.0.1:8000" placeholder:"[NAME=]URL" help:"Server to measure (default: ${default}). Repeat it to compare several. An https URL measures TLS."`
	Baseline  string          `placeholder:"NAME" help:"Endpoint that ratios are against (default: the last)."`
	Workload  []string        `short:"w" placeholder:"NAME" help:"Workloads to run, with those that their ratios need (default: all)."`
	Duration  time.Duration   `default:"5s" help:"Time to measure each workload, after a fifth as long to warm up."`
	Clients   int             `placeholder:"N" help:"Clients for each workload that has several."`
	Items     int             `default:"20000" help:"Items in each table, 20 to a partition key."`
	ItemSize  int             `default:"450" help:"Bytes of JSON in an item, from about 110 to 409600."`
	Keys      bench.Keys      `default:"uniform" enum:"uniform,skewed" help:"How keys are picked: uniform, or skewed (Zipf)."`
	Interface bench.Interface `default:"http" enum:"http,signed,sdk" help:"How requests are made: http, signed (with SigV4), or sdk (the AWS SDK, for point operations)."`
	NATS      string          `name:"nats" placeholder:"URL" help:"Where subscriber-lag subscribes: the address of serve --nats-listen, or of a log node."`
	Subject   string          `default:"millrace.changes.{table}.>" help:"What subscriber-lag subscribes to, with {table} for the table's name."`
	JSON      bool            `name:"json" help:"Print JSON instead of a table."`
}

// Help lists the workloads and gives examples.
func (c *Bench) Help() string {
	var workloads strings.Builder
	for _, w := range bench.Workloads {
		fmt.Fprintf(&workloads, "  %-15s %2d  %s\n", w.Name, w.Clients, w.About)
	}
	return `Creates tables named millrace-bench-*, loads them, measures, and drops them. Replies are checked: a wrong one fails its workload and the command.

Workloads, with their numbers of clients:

` + workloads.String() + `
Examples:

  millrace bench
  millrace bench --endpoint millrace=http://127.0.0.1:8000 --endpoint dynalite=http://127.0.0.1:4567
  millrace bench -w get,put --item-size 4096 --keys skewed --interface signed --json`
}

// Run measures and prints the report.
func (c *Bench) Run(ctx context.Context) error {
	config := bench.Config{
		Baseline: c.Baseline, Workloads: c.Workload, Duration: c.Duration, Clients: c.Clients, Items: c.Items,
		ItemSize: c.ItemSize, Keys: c.Keys, Interface: c.Interface, NATS: c.NATS, Subject: c.Subject,
	}
	for _, endpoint := range c.Endpoint {
		name, address, named := strings.Cut(endpoint, "=")
		if !named {
			address = endpoint
		}
		server, err := client.New(ctx, address)
		if err != nil {
			return err
		}
		if !named {
			name = server.URL.Host
		}
		config.Endpoints = append(config.Endpoints, bench.Endpoint{Name: name, Server: server})
	}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		config.Progress = func(r bench.Result) {
			fmt.Fprintf(os.Stderr, "%s on %s: %.0f a second\n", r.Workload, r.Endpoint, r.Rate)
		}
	}
	report, err := bench.Run(ctx, config)
	if report == nil {
		return err
	}
	if !c.JSON {
		return errors.Join(report.WriteTable(os.Stdout), err)
	}
	return errors.Join(printJSON(report), err)
}
