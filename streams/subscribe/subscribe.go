// Package subscribe follows a Millrace table's changes through NATS.
//
// A subscription has a name, and the server remembers how far it has come. Its promises:
//  1. The handler gets one batch at a time, and each item's changes in order.
//  2. A batch counts as done only once the handler has returned nil. After a crash or an error that
//     one batch comes again, with the same sequence numbers; nothing else is repeated.
//  3. Nothing is skipped in silence: if changes expire or are lost before they are read, Run fails with ErrMissed.
package subscribe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-db/millrace/internal/expr"
)

// The reasons for which a subscription cannot go on. After the last two, Delete it to start afresh.
var (
	ErrNoStream = errors.New("the table has no enabled stream")
	ErrEnded    = errors.New("the stream was disabled, and all its changes have been delivered")
	ErrMissed   = errors.New("changes are gone that the subscription is not known to have handled")
)

const (
	// ackWait is how long a batch stays with a subscriber that has stopped showing signs of life.
	ackWait = 3 * time.Second
	// scanKey is in a consumer's metadata until the table's items have been delivered.
	scanKey = "millrace.scan"
)

// Start says where a new subscription begins. One that exists goes on where it stopped.
type Start byte

// The starts.
const (
	FromNow    Start = iota
	FromOldest       // of the changes that are still kept
	// FromTable delivers each item as an Existing change, and then every change since the scan began.
	// Some of those may be in the items already, so apply images, not differences.
	FromTable
)

// Subscription is a named position in a table's stream.
type Subscription struct {
	NATS  *nats.Conn
	Table string
	Name  string
	Start Start
	// Scanner reads the table for FromTable. A *dynamodb.Client is one.
	Scanner dynamodb.ScanAPIClient
	Filter  Filter
}

// Handler deals with a batch, which is never empty.
type Handler func(context.Context, []Change) error

// run is one call of Run.
type run struct {
	Subscription
	handle    Handler
	condition *expr.Condition
	js        jetstream.JetStream
	stream    string
	consumer  jetstream.Consumer
	handled   uint64 // the last message, which comes again if its ack was lost
}

// Run creates the subscription if it is new, and delivers changes until the context ends, the handler
// fails or the subscription cannot go on. It waits out restarts of the server for as long as the
// connection tries to reconnect. If several processes run one subscription, they take turns.
func (s Subscription) Run(ctx context.Context, handle Handler) (err error) {
	r := &run{Subscription: s, handle: handle}
	if s.Start == FromTable && s.Scanner == nil {
		return errors.New("subscribe: FromTable needs a Scanner")
	}
	if r.condition, err = s.Filter.parse(); err != nil {
		return err
	}
	if err := r.attach(ctx); err != nil {
		return fmt.Errorf("subscribe to %s: %w", s.Table, err)
	}
	if config := r.consumer.CachedInfo().Config; config.Metadata[scanKey] != "" {
		if err := r.scan(ctx); err != nil {
			return err
		}
		delete(config.Metadata, scanKey)
		if _, err := r.js.UpdateConsumer(ctx, r.stream, config); err != nil {
			return err
		}
	}
	return r.follow(ctx)
}

// Delete makes the server forget the subscription.
func (s Subscription) Delete(ctx context.Context) error {
	r := &run{Subscription: s}
	if _, err := r.find(ctx); err != nil || r.consumer == nil {
		return err
	}
	return r.js.DeleteConsumer(ctx, r.stream, s.Name)
}
