// Package bench measures DynamoDB endpoints side by side.
//
// Invariants:
//  1. Every endpoint gets the same requests and the same checks, and only one is under load at a time.
//  2. A rate counts only operations that succeeded. A wrong reply fails its workload.
//  3. The driver may share the server's cores, so it builds requests from templates and parses
//     only a sample of the replies.
//  4. It touches only tables that it created, and drops them even when interrupted.
package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/millrace-db/millrace/internal/client"
)

// Interface is the way in which requests are made. An https endpoint adds TLS to any of them.
type Interface string

// The interfaces.
const (
	RawHTTP Interface = "http"
	Signed  Interface = "signed"
	SDK     Interface = "sdk"
)

// Keys is the distribution from which keys are picked.
type Keys string

// The distributions.
const (
	Uniform Keys = "uniform"
	Skewed  Keys = "skewed" // Zipf, with exponent 1.1
)

// Limits on the dataset. An item's JSON is longer than its size by DynamoDB's count.
const (
	minItems    = watchedItems
	maxItems    = 100_000_000
	maxItemSize = 400 << 10
)

// Endpoint is a server to measure.
type Endpoint struct {
	Name   string
	Server *client.Client
}

// Config says what to measure.
type Config struct {
	Endpoints []Endpoint
	Baseline  string   // an endpoint's name; the last by default
	Workloads []string // all by default
	Duration  time.Duration
	Clients   int // in place of the count of each workload that has several
	Items     int
	ItemSize  int
	Keys      Keys
	Interface Interface
	NATS      string // the URL at which to subscribe to changes
	Subject   string // of a table's changes, with {table} for its name

	Progress func(Result) // optional
}

func (c *Config) check() error {
	var names []string
	for _, e := range c.Endpoints {
		if slices.Contains(names, e.Name) {
			return fmt.Errorf("two endpoints are named %q; give each its own name, as NAME=URL", e.Name)
		}
		names = append(names, e.Name)
	}
	switch {
	case len(names) == 0:
		return errors.New("there is no endpoint to measure")
	case c.Baseline != "" && !slices.Contains(names, c.Baseline):
		return fmt.Errorf("the baseline %q is not one of the endpoints %q", c.Baseline, names)
	case c.Duration <= 0:
		return errors.New("the duration must be above zero")
	case c.Clients < 0:
		return errors.New("the number of clients cannot be negative")
	case c.Items < minItems || c.Items > maxItems || c.Items%groupSize != 0:
		return fmt.Errorf("the number of items must be a multiple of %d from %d to %d", groupSize, minItems, maxItems)
	case c.ItemSize <= 0 || c.ItemSize > maxItemSize:
		return fmt.Errorf("the item size must be from 1 to %d bytes", maxItemSize)
	}
	c.Baseline = cmp.Or(c.Baseline, names[len(names)-1])
	return nil
}

// target is an endpoint during a run.
type target struct {
	Endpoint
	config  *Config
	data    *dataset
	runID   string
	tables  map[tableKind]*table
	results map[string]Result
}

// lacking says why an endpoint cannot run a workload. It is not a failure.
type lacking string

func (l lacking) Error() string { return string(l) }

// Run measures each workload on each endpoint in turn. If it fails after measuring began, the
// report holds what was measured.
func Run(ctx context.Context, config Config) (report *Report, err error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	workloads, err := plan(config.Workloads, config.Interface)
	if err != nil {
		return nil, err
	}
	data := newDataset(config.ItemSize)
	var targets []*target
	for _, e := range config.Endpoints {
		if _, err := e.Server.DynamoDB.ListTables(ctx, &dynamodb.ListTablesInput{Limit: new(int32(1))}); err != nil {
			return nil, e.Server.Explain(err)
		}
		targets = append(targets, &target{e, &config, data, rand.Text()[:10], map[tableKind]*table{}, map[string]Result{}})
	}
	report = &Report{Seconds: config.Duration.Seconds(), Items: config.Items, ItemSize: data.size, Keys: config.Keys, Interface: config.Interface}
	defer func() {
		for _, e := range targets {
			err = errors.Join(err, e.dropTables(ctx))
		}
	}()
	baseline := targets[slices.IndexFunc(targets, func(e *target) bool { return e.Name == config.Baseline })]
	for _, w := range workloads {
		for _, e := range targets {
			if e.results[w.Name] = e.run(ctx, w); ctx.Err() != nil {
				return report, context.Cause(ctx)
			}
			if config.Progress != nil {
				config.Progress(e.results[w.Name])
			}
		}
		for _, e := range targets {
			report.Results = append(report.Results, e.compare(w, baseline))
		}
	}
	if slices.ContainsFunc(report.Results, func(r Result) bool { return r.Failure != "" }) {
		err = errors.New("some workloads failed")
	}
	return report, err
}

func (e *target) run(ctx context.Context, w Workload) Result {
	result := Result{Workload: w.Name, Endpoint: e.Name, Clients: w.Clients}
	if w.Clients > 1 {
		result.Clients = cmp.Or(e.config.Clients, w.Clients)
	}
	total, err := e.measure(ctx, w, result.Clients)
	reason, lacks := errors.AsType[lacking](err)
	switch {
	case lacks:
		result.Lacking = string(reason)
	case client.Code(err) == "UnknownOperationException":
		result.Lacking = "does not have the operation"
	case client.IsCredentialFault(err) && e.config.Interface == RawHTTP:
		result.Failure = "the server verifies signatures; pass --interface signed"
	case err != nil:
		result.Failure = e.Server.Explain(err).Error()
	default:
		milliseconds := func(percentile float64) float64 { return float64(total.latencies.ValueAtPercentile(percentile)) / 1e6 }
		result.Rate, result.TurnedAway = float64(total.done)/total.elapsed.Seconds(), total.turnedAway
		result.P50, result.P99 = milliseconds(50), milliseconds(99)
	}
	return result
}

func (e *target) measure(ctx context.Context, w Workload, clients int) (*tally, error) {
	t, err := e.table(ctx, w.table)
	if err != nil {
		return nil, err
	}
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	workers, err := t.newWorkers(ctx, clients)
	if err != nil {
		return nil, err
	}
	return w.measure(t, workers)
}

// compare returns the endpoint's result with its ratio, if it has one.
func (e *target) compare(w Workload, baseline *target) Result {
	result := e.results[w.Name]
	if w.own {
		baseline = e
	}
	other, _ := findWorkload(cmp.Or(w.against, w.Name))
	divisor, against := baseline.results[other.Name].Rate, baseline.Name+" "+other.Name
	if w.own && other.items > 0 {
		divisor, against = divisor*float64(other.items), against+" items"
	}
	if w.peak == "" && result.Rate > 0 && divisor > 0 && (e != baseline || w.against != "") {
		result.Ratio, result.Against = result.Rate/divisor, against
	}
	return result
}
