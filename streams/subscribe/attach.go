package subscribe

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-db/millrace/streams/wire"
)

// streamWait covers the moment between a stream's being enabled and its appearing in JetStream.
const streamWait = 5 * time.Second

// attach finds the subscription's consumer, or creates it on the table's enabled stream.
func (r *run) attach(ctx context.Context) error {
	enabled, err := backoff.Retry(ctx, func() (*jetstream.StreamInfo, error) {
		enabled, err := r.find(ctx)
		if err != nil {
			return nil, backoff.Permanent(err)
		} else if enabled == nil && r.consumer == nil {
			return nil, ErrNoStream
		}
		return enabled, nil
	}, backoff.WithBackOff(backoff.NewConstantBackOff(20*time.Millisecond)), backoff.WithMaxElapsedTime(streamWait))
	if err != nil || r.consumer != nil {
		return backoff.LastError(err)
	}
	config := jetstream.ConsumerConfig{
		Durable: r.Name, DeliverPolicy: jetstream.DeliverNewPolicy,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxAckPending: 1, // more would reorder after a failure
	}
	if r.Start == FromOldest {
		config.DeliverPolicy = jetstream.DeliverAllPolicy
	}
	if r.Start == FromTable {
		if view := enabled.Config.Metadata[wire.ViewKey]; view != "NEW_IMAGE" && view != "NEW_AND_OLD_IMAGES" {
			return errors.New("FromTable needs a stream with new images, not " + view)
		}
		config.Metadata = map[string]string{scanKey: "pending"}
	}
	r.stream = enabled.Config.Name
	r.consumer, err = r.js.CreateConsumer(ctx, r.stream, config)
	return err
}

// find looks for the consumer on all of the table's streams, and returns the newest that has not ended.
func (r *run) find(ctx context.Context) (enabled *jetstream.StreamInfo, err error) {
	if r.Table == "" || strings.ContainsAny(r.Table, "*>~ \t\r\n") { // it would match other tables' subjects
		return nil, fmt.Errorf("%q is not the name of a table", r.Table)
	}
	if r.js, err = jetstream.New(r.NATS); err != nil {
		return nil, err
	}
	var all []*jetstream.StreamInfo
	listing := r.js.ListStreams(ctx, jetstream.WithStreamListSubject(wire.TableSubject(r.Table)+".>"))
	for info := range listing.Info() {
		all = append(all, info)
	}
	for _, info := range all {
		consumer, err := r.js.Consumer(ctx, info.Config.Name, r.Name)
		if err == nil {
			r.stream, r.consumer = info.Config.Name, consumer
		} else if !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return nil, err
		}
		// ARNs end with the time at which the stream was enabled.
		if about := info.Config.Metadata; about[wire.EndedKey] == "" && (enabled == nil || about[wire.ARNKey] > enabled.Config.Metadata[wire.ARNKey]) {
			enabled = info
		}
	}
	return enabled, listing.Err()
}
