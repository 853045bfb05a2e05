package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	streamtypes "github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/internal/client"
)

// These workloads measure what follows a table: its indexes and its stream.

const probePause = 2 * time.Millisecond

// probeID is an item that only the prober writes.
func (t *table) probeID() int { return t.config.Items }

// lag writes at half the rate of the peak workload. One more client writes an item at a time, and
// measures from each reply until await returns. The tally has the load's rate and those latencies.
func lag(t *table, workers []*worker, peak string, await func(*worker, row) error) (*tally, error) {
	rate := t.results[peak].Rate / 2
	if rate == 0 {
		return nil, fmt.Errorf("%s gave no peak rate to halve", peak)
	}
	probers, err := t.newWorkers(workers[0].ctx, 1)
	if err != nil {
		return nil, err
	}
	prober, probes := probers[0], newTally()
	probe := func() (time.Duration, error) {
		r := t.newRow(t.probeID())
		if err := prober.putRow(r); err != nil {
			return 0, err
		}
		replied := time.Now()
		err := await(prober, r)
		return time.Since(replied), err
	}
	if _, err := probe(); err != nil { // clears any backlog of an earlier workload
		return nil, err
	}
	var group errgroup.Group
	group.Go(func() error {
		for start := time.Now(); time.Since(start) < t.config.Duration; time.Sleep(probePause) {
			if latency, err := probe(); err == nil {
				probes.record(latency)
			} else if !client.TurnedAway(err) {
				return err
			}
		}
		return nil
	})
	total, err := drive(workers, (*worker).put, t.config.Duration, time.Duration(float64(len(workers))/rate*float64(time.Second)))
	err = errors.Join(err, group.Wait())
	total.latencies = probes.latencies
	return total, err
}

func indexLag(t *table, workers []*worker) (*tally, error) {
	return lag(t, workers, "put-gsi", func(w *worker, r row) error {
		return w.awaitEntry(indexes[r.version%int64(len(indexes))], r)
	})
}

// subscriberLag listens with an ordinary JetStream consumer.
func subscriberLag(t *table, workers []*worker) (*tally, error) {
	if t.config.NATS == "" {
		return nil, lacking("needs --nats")
	}
	ctx := workers[0].ctx
	connection, err := nats.Connect(t.config.NATS)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	defer connection.Close()
	probe, arrived := appendPK(nil, t.probeID()), make(chan struct{}, 1)
	subscription, err := subscribe(ctx, connection, strings.ReplaceAll(t.config.Subject, "{table}", t.name), func(message jetstream.Msg) {
		if bytes.Contains(message.Data(), probe) {
			select {
			case arrived <- struct{}{}:
			case <-ctx.Done():
			}
		}
	})
	if err != nil {
		return nil, err
	}
	defer subscription.Stop()
	return lag(t, workers, "put-stream", func(*worker, row) error {
		select {
		case <-arrived:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(patience):
			return fmt.Errorf("waited %v for a change to reach the subscriber", patience)
		}
	})
}

func subscribe(ctx context.Context, connection *nats.Conn, subject string, handle jetstream.MessageHandler) (jetstream.ConsumeContext, error) {
	js, err := jetstream.New(connection)
	if err != nil {
		return nil, err
	}
	stream, err := js.StreamNameBySubject(ctx, subject)
	if err != nil {
		return nil, fmt.Errorf("find the stream of %s: %w", subject, err)
	}
	consumer, err := js.CreateConsumer(ctx, stream, jetstream.ConsumerConfig{
		FilterSubject: subject, DeliverPolicy: jetstream.DeliverNewPolicy, AckPolicy: jetstream.AckNonePolicy,
	})
	if err != nil {
		return nil, fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	return consumer.Consume(handle)
}

// readStream reads the stream from its start, shard by shard, until it ends or time is up.
func readStream(t *table, workers []*worker) (*tally, error) {
	w, total := workers[0], newTally()
	stream, err := t.Server.Streams.DescribeStream(w.ctx, &dynamodbstreams.DescribeStreamInput{StreamArn: t.streamARN})
	if err != nil {
		return nil, err
	}
	for _, shard := range stream.StreamDescription.Shards {
		first, err := t.Server.Streams.GetShardIterator(w.ctx, &dynamodbstreams.GetShardIteratorInput{
			StreamArn: t.streamARN, ShardId: shard.ShardId, ShardIteratorType: streamtypes.ShardIteratorTypeTrimHorizon,
		})
		if err != nil {
			return nil, err
		}
		for iterator := fmt.Appendf(nil, "%q", *first.ShardIterator); iterator != nil && total.elapsed < t.config.Duration; {
			began := time.Now()
			reply, err := w.send("GetRecords", append(append(w.body[:0], `{"ShardIterator":`...), iterator...), `}`)
			if err != nil {
				return nil, err
			}
			count := bytes.Count(reply, []byte("NewImage"))
			if count == 0 {
				break
			}
			if w.sampled() {
				if _, err := w.data.readRows(reply); err != nil {
					return nil, err
				}
			}
			iterator = field(reply, "NextShardIterator")
			took := time.Since(began)
			total.record(took)
			total.done, total.elapsed = total.done-1+int64(count), total.elapsed+took
		}
	}
	if total.elapsed < t.config.Duration && total.done < int64(t.config.Items) {
		return nil, fmt.Errorf("the stream ended after %d records, but %d items were loaded", total.done, t.config.Items)
	}
	return total, nil
}

// backfill adds an index to a loaded table, and measures until the index is ACTIVE.
func backfill(t *table, workers []*worker) (*tally, error) {
	w, x, total := workers[0], indexes[0].definition(), newTally()
	start := time.Now()
	_, err := t.Server.DynamoDB.UpdateTable(w.ctx, &dynamodb.UpdateTableInput{
		TableName:            &t.name,
		AttributeDefinitions: attributeDefinitions("g", "v"),
		GlobalSecondaryIndexUpdates: []types.GlobalSecondaryIndexUpdate{{
			Create: &types.CreateGlobalSecondaryIndexAction{IndexName: x.IndexName, KeySchema: x.KeySchema, Projection: x.Projection},
		}},
	})
	if client.Code(err) == "ValidationException" {
		return nil, lacking("refuses to add an index: " + t.Server.Explain(err).Error())
	} else if err != nil {
		return nil, err
	}
	description, err := t.Server.AwaitActive(w.ctx, t.name)
	if err != nil {
		return nil, err
	}
	total.done, total.elapsed = int64(t.config.Items), time.Since(start)
	if len(description.GlobalSecondaryIndexes) == 0 {
		return nil, lacking("does not add an index to a table")
	}
	entries, err := w.countIndex(indexes[0])
	if err == nil && entries != t.config.Items {
		err = fmt.Errorf("the new index is ACTIVE with %d of %d items", entries, t.config.Items)
	}
	return total, err
}
