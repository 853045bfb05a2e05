// Package transfer moves items between files, tables and backups, as a client. Import, export and copy
// need only DynamoDB's API, and write faster to a server that takes Millrace's own batches.
//
// Invariants:
//  1. Import writes nothing until every row of every file has passed its checks.
//  2. Writes that are in flight together have distinct keys, and a key's last row is its last write.
//  3. Every write is a put of a whole item, so interrupted work can simply be run again.
//  4. An exported file is whole, or its path is untouched.
//  5. A backup is whole once it has its manifest, and no part is restored unless it matches that.
//  6. Memory depends on the parallelism, and not on the amount of data.
package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/cenkalti/backoff/v7"
	"github.com/schollz/progressbar/v3"

	"github.com/millrace-db/millrace/internal/client"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// MaxParallel bounds the requests in flight, each of which holds up to a few megabytes.
const MaxParallel = 256

// patience is how long one request may take, and for how long a failing one is tried again.
const patience = time.Minute

// Table names a table on a server.
type Table struct {
	Server *client.Client
	Name   string
}

// Job holds what all transfers have in common.
type Job struct {
	Parallel int       // requests in flight, from 1 to MaxParallel
	Notes    io.Writer // for remarks
	Terminal bool      // Notes is one, so it shows progress too
}

func (j Job) check() error {
	if j.Parallel < 1 || j.Parallel > MaxParallel {
		return fmt.Errorf("--parallel must be from 1 to %d", MaxParallel)
	}
	return nil
}

func (j Job) note(format string, args ...any) { _, _ = fmt.Fprintf(j.Notes, format+"\n", args...) }

// bar starts a progress bar towards a total of bytes or items. With no total it only counts.
func (j Job) bar(label string, total int64, inBytes bool) *progressbar.ProgressBar {
	if total <= 0 {
		total = -1
	}
	out := io.Discard
	if j.Terminal {
		out = j.Notes
	}
	return progressbar.NewOptions64(total, progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(label),
		progressbar.OptionShowBytes(inBytes), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())
}

// advance counts items. The bar's total may come from DescribeTable, which can be hours behind.
func advance(bar *progressbar.ProgressBar, items int) {
	if state := bar.State(); state.Max > 0 && state.CurrentNum+int64(items) >= state.Max {
		bar.ChangeMax64(state.CurrentNum + int64(items) + 1)
	}
	_ = bar.Add(items)
}

func finish(bar *progressbar.ProgressBar) { _ = bar.Clear() } // a broken display is no reason to fail

var errNoTable = errors.New("has no table")

func (t Table) describe(ctx context.Context) (*types.TableDescription, error) {
	reply, err := t.Server.DynamoDB.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &t.Name})
	if client.Code(err) == "ResourceNotFoundException" {
		return nil, fmt.Errorf("%s %w named %q", t.Server.URL, errNoTable, t.Name)
	} else if err != nil {
		return nil, t.Server.Explain(err)
	}
	return reply.Table, nil
}

// keysOf returns as much of a table's definition as decides which items it accepts.
func keysOf(description *types.TableDescription) *schema.Table {
	kinds := make(map[string]item.Type)
	for _, a := range description.AttributeDefinitions {
		kinds[*a.AttributeName] = item.ParseType(string(a.AttributeType))
	}
	convert := func(elements []types.KeySchemaElement) (key schema.KeySchema) {
		for _, e := range elements {
			a := schema.KeyAttribute{Name: *e.AttributeName, Type: kinds[*e.AttributeName]}
			if e.KeyType == types.KeyTypeHash {
				key.Hash = append(key.Hash, a)
			} else {
				key.Range = append(key.Range, a)
			}
		}
		return key
	}
	table := &schema.Table{Key: convert(description.KeySchema)}
	for _, x := range description.GlobalSecondaryIndexes {
		table.Indexes = append(table.Indexes, schema.Index{Name: *x.IndexName, Key: convert(x.KeySchema)})
	}
	for _, x := range description.LocalSecondaryIndexes {
		table.Indexes = append(table.Indexes, schema.Index{Name: *x.IndexName, Key: convert(x.KeySchema)})
	}
	return table
}

func newBackOff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 2 * time.Second}
}

// insist makes a request that is safe to repeat, and rides out throttling and a server's restart.
// An attempt may last until the limit.
func insist(ctx context.Context, server *client.Client, limit time.Duration, attempt func(context.Context) ([]byte, error)) ([]byte, error) {
	reply, err := backoff.Retry(ctx, func() ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		reply, err := attempt(ctx)
		if refused(err) {
			err = backoff.Permanent(err)
		}
		return reply, err
	}, backoff.WithBackOff(newBackOff()), backoff.WithMaxElapsedTime(patience))
	return reply, server.Explain(backoff.LastError(err))
}

// refused reports whether the server has answered, and would answer the same again.
func refused(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && refusal.Status < http.StatusInternalServerError && !client.TurnedAway(err)
}

// call insists on one of DynamoDB's operations.
func (t Table) call(ctx context.Context, operation string, body []byte) ([]byte, error) {
	return insist(ctx, t.Server, patience, func(ctx context.Context) ([]byte, error) { return t.Server.Call(ctx, operation, body) })
}
