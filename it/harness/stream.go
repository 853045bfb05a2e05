package harness

import (
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	streamtypes "github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
	"github.com/stretchr/testify/require"
)

// NewAndOld is the stream view that Follower.RequireRebuilds needs.
const NewAndOld = types.StreamViewTypeNewAndOldImages

// Stream enables a table's stream.
func Stream(view types.StreamViewType) TableOption {
	return func(in *dynamodb.CreateTableInput) { in.StreamSpecification = streamSpecification(view) }
}

func streamSpecification(view types.StreamViewType) *types.StreamSpecification {
	return &types.StreamSpecification{StreamEnabled: new(view != ""), StreamViewType: view}
}

// SetStream enables a stream with the given view, or disables it if that is empty.
func (tb *Table) SetStream(view types.StreamViewType) {
	t := tb.client.t
	t.Helper()
	_, err := tb.client.UpdateTable(t.Context(), &dynamodb.UpdateTableInput{TableName: tb.Name, StreamSpecification: streamSpecification(view)})
	must(t, err)
}

// SetTTL enables or disables time to live.
func (tb *Table) SetTTL(attribute string, enabled bool) {
	t := tb.client.t
	t.Helper()
	_, err := tb.client.UpdateTimeToLive(t.Context(), &dynamodb.UpdateTimeToLiveInput{
		TableName: tb.Name, TimeToLiveSpecification: &types.TimeToLiveSpecification{AttributeName: &attribute, Enabled: &enabled},
	})
	must(t, err)
}

// Follower reads a stream from its start as DynamoDB's consumers do: a shard only after its parent's end.
type Follower struct {
	ARN     *string
	Records []streamtypes.Record
	Shards  []streamtypes.Shard // as last described

	table     *Table
	iterators map[string]*string // nil at a shard's end
	ended     bool
}

// Follow returns a reader of the table's latest stream.
func (tb *Table) Follow() *Follower {
	return &Follower{ARN: tb.Describe().LatestStreamArn, table: tb, iterators: map[string]*string{}}
}

// Poll reads a page of each shard. After an error it can be called again.
func (f *Follower) Poll() error {
	ctx, api := f.table.client.t.Context(), f.table.client.Streams
	described, err := api.DescribeStream(ctx, &dynamodbstreams.DescribeStreamInput{StreamArn: f.ARN})
	if err != nil {
		return err
	}
	f.Shards = described.StreamDescription.Shards
	ended := described.StreamDescription.StreamStatus == streamtypes.StreamStatusDisabled
	// Youngest first, so that only the lineage keeps the order.
	for i := range f.Shards {
		shard := f.Shards[len(f.Shards)-1-i]
		if parent, begun := f.iterators[aws.ToString(shard.ParentShardId)]; shard.ParentShardId == nil || begun && parent == nil {
			if err := f.pollShard(*shard.ShardId); err != nil {
				return err
			}
		}
		iterator, begun := f.iterators[*shard.ShardId]
		ended = ended && begun && iterator == nil
	}
	f.ended = ended
	return nil
}

func (f *Follower) pollShard(id string) error {
	ctx, api := f.table.client.t.Context(), f.table.client.Streams
	if _, begun := f.iterators[id]; !begun {
		first, err := api.GetShardIterator(ctx, &dynamodbstreams.GetShardIteratorInput{
			StreamArn: f.ARN, ShardId: &id, ShardIteratorType: streamtypes.ShardIteratorTypeTrimHorizon,
		})
		if err != nil {
			return err
		}
		f.iterators[id] = first.ShardIterator
	}
	if f.iterators[id] == nil {
		return nil
	}
	page, err := api.GetRecords(ctx, &dynamodbstreams.GetRecordsInput{ShardIterator: f.iterators[id]})
	if err == nil {
		f.Records, f.iterators[id] = append(f.Records, page.Records...), page.NextShardIterator
	}
	return err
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

// RequireRebuilds disables a stream of NewAndOld that began with its table, and requires that it rebuilds
// the table exactly. Each record's old image must be what the records before it left, so none can be
// missing, repeated or out of order. No one may be writing.
func (f *Follower) RequireRebuilds() {
	t := f.table.client.t
	t.Helper()
	f.table.SetStream("")
	replica, last := map[string]Item{}, map[string]string{}
	for _, record := range f.AwaitEnd() {
		change := record.Dynamodb
		key := Format(Image(change.Keys))
		require.Greater(t, *change.SequenceNumber, last[key], "the order of %s", key)
		RequireItem(t, replica[key], Image(change.OldImage), "the old image of record %s", *change.SequenceNumber)
		if replica[key], last[key] = Image(change.NewImage), *change.SequenceNumber; change.NewImage == nil {
			delete(replica, key)
		}
	}
	RequireItemsInAnyOrder(t, f.table.Items(), slices.Collect(maps.Values(replica)))
}

// Image turns a record's keys or image into an Item.
func Image(image map[string]streamtypes.AttributeValue) Item {
	if image == nil {
		return nil
	}
	item, _ := attributevalue.FromDynamoDBStreamsMap(image) // It fails only for types that do not exist.
	return item
}
