package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	streamtypes "github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
)

// fullPage is the most records that GetRecords gives.
const fullPage = 1000

// Follower reads a stream from its start as DynamoDB's consumers do: a shard only after its parent's end.
//
// It can rebuild a table that was created with a stream of NewAndOld. Each record's old image must be what the
// records before it left, so a change that is lost, repeated or out of order is a wrong answer.
type Follower struct {
	ARN     *string
	Records []streamtypes.Record
	Shards  []streamtypes.Shard // as last described

	table   *Table
	cursors map[string]cursor // by shard
	ended   bool

	rebuilt  map[string]Item
	latest   map[string]string // each key's last sequence number
	replayed int
}

// cursor is how far a shard has been read.
type cursor struct {
	iterator, last *string
	ended          bool
}

// Follow returns a reader of the table's latest stream.
func (tb *Table) Follow() *Follower {
	tb.client.t.Helper()
	return &Follower{
		ARN: tb.Describe().LatestStreamArn, table: tb,
		cursors: map[string]cursor{}, rebuilt: map[string]Item{}, latest: map[string]string{},
	}
}

// Poll reads a page of each shard. After an error it can be called again.
func (f *Follower) Poll() error { return f.poll(f.table.client.t.Context(), f.table.client, fullPage) }

func (f *Follower) poll(ctx context.Context, client *Client, limit int32) error {
	var shards []streamtypes.Shard
	var ended bool
	for after, more := (*string)(nil), true; more; more = after != nil {
		out, err := client.Streams.DescribeStream(ctx, &dynamodbstreams.DescribeStreamInput{StreamArn: f.ARN, ExclusiveStartShardId: after})
		if err != nil {
			return err
		}
		stream := out.StreamDescription
		shards, after, ended = append(shards, stream.Shards...), stream.LastEvaluatedShardId, stream.StreamStatus == streamtypes.StreamStatusDisabled
	}
	f.Shards = shards
	// Youngest first, so that only the lineage keeps the order.
	for _, shard := range slices.Backward(shards) {
		if parent := shard.ParentShardId; !f.cursors[*shard.ShardId].ended && (parent == nil || f.cursors[*parent].ended) {
			if err := f.read(ctx, client, *shard.ShardId, limit); err != nil {
				return err
			}
		}
		ended = ended && f.cursors[*shard.ShardId].ended
	}
	f.ended = ended
	return nil
}

func (f *Follower) read(ctx context.Context, client *Client, shard string, limit int32) error {
	at := f.cursors[shard]
	if at.iterator == nil {
		in := &dynamodbstreams.GetShardIteratorInput{
			StreamArn: f.ARN, ShardId: &shard, SequenceNumber: at.last, ShardIteratorType: streamtypes.ShardIteratorTypeTrimHorizon,
		}
		if at.last != nil {
			in.ShardIteratorType = streamtypes.ShardIteratorTypeAfterSequenceNumber
		}
		out, err := client.Streams.GetShardIterator(ctx, in)
		if err != nil {
			return err
		}
		at.iterator = out.ShardIterator
	}
	page, err := client.Streams.GetRecords(ctx, &dynamodbstreams.GetRecordsInput{ShardIterator: at.iterator, Limit: &limit})
	if err != nil {
		f.cursors[shard] = cursor{last: at.last} // resumes from its checkpoint, as a restarted consumer would
		return err
	}
	for _, record := range page.Records {
		f.Records, at.last = append(f.Records, record), record.Dynamodb.SequenceNumber
	}
	f.cursors[shard] = cursor{page.NextShardIterator, at.last, page.NextShardIterator == nil}
	return nil
}

// Await polls until it has at least n records, and returns all that it has.
func (f *Follower) Await(n int) []streamtypes.Record {
	f.table.client.t.Helper()
	return f.pollUntil(func() bool { return len(f.Records) >= n })
}

// AwaitEnd polls until the stream is disabled and all its shards have ended, and returns all its records.
func (f *Follower) AwaitEnd() []streamtypes.Record {
	f.table.client.t.Helper()
	return f.pollUntil(func() bool { return f.ended })
}

func (f *Follower) pollUntil(done func() bool) []streamtypes.Record {
	f.table.client.t.Helper()
	Eventually(f.table.client.t, func() error {
		if err := f.Poll(); err != nil || done() {
			return err
		}
		return fmt.Errorf("the stream has given %d records", len(f.Records))
	})
	return f.Records
}

// RequireRebuilds disables the stream, and requires that it rebuilds the table exactly. No one may be writing.
func (f *Follower) RequireRebuilds() {
	t := f.table.client.t
	t.Helper()
	f.table.SetStream("")
	must(t, f.replay(f.AwaitEnd()))
	RequireItemsInAnyOrder(t, f.table.Items(), slices.Collect(maps.Values(f.rebuilt)))
}

// Staff has the crew rebuild the table as it changes, through any of the clients. Records stays empty.
func (f *Follower) Staff(crew *Crew, clients []*Client) {
	const limit = 25 // pages then end inside the stream's messages
	crew.Go("stream of "+*f.table.Name, 100*time.Millisecond, func(ctx context.Context, random *rand.Rand) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		return f.consume(ctx, AnyOf(random, clients), limit)
	})
}

// RequireMatch carries on for a crew that has stopped until it has rebuilt the table, and returns the number of changes.
func (f *Follower) RequireMatch(client *Client) int {
	t := client.t
	t.Helper()
	Eventually(t, func() error {
		if err := f.consume(t.Context(), client, fullPage); errors.Is(err, ErrWrong) {
			t.Fatalf("stream of %s: %v", *f.table.Name, err)
		} else if err != nil {
			return err
		}
		return Compare("the replayed stream", slices.Collect(maps.Values(f.rebuilt)), f.table.Via(client).Items())
	})
	return f.replayed
}

func (f *Follower) consume(ctx context.Context, client *Client, limit int32) error {
	failure := f.poll(ctx, client, limit)
	wrong := f.replay(f.Records)
	f.Records = nil
	return errors.Join(wrong, failure)
}

func (f *Follower) replay(records []streamtypes.Record) (wrong error) {
	for _, record := range records {
		change := record.Dynamodb
		key, number, before := Format(Image(change.Keys)), aws.ToString(change.SequenceNumber), Format(Image(change.OldImage))
		if left := Format(f.rebuilt[key]); wrong == nil && (before != left || number <= f.latest[key]) {
			wrong = Wrongf("record %s changes %s to %s, but record %s left %s", number, before, Format(Image(change.NewImage)), f.latest[key], left)
		}
		if f.rebuilt[key], f.latest[key] = Image(change.NewImage), number; change.NewImage == nil {
			delete(f.rebuilt, key)
		}
	}
	f.replayed += len(records)
	return wrong
}
