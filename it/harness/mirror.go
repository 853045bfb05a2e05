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
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	streamtypes "github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
)

// BothImages is the TableOption of a stream with old and new images.
func BothImages(in *dynamodb.CreateTableInput) {
	in.StreamSpecification = &types.StreamSpecification{StreamEnabled: new(true), StreamViewType: types.StreamViewTypeNewAndOldImages}
}

// Mirror replays a table's stream through the Streams API. Each record's old image must be the new image of the
// item's record before it, so a change that is lost, repeated or out of order is a wrong answer.
type Mirror struct {
	table   *Table
	stream  *string
	items   map[string]Item
	changes int
	reading []*shardReader // takes turns from the front
	ended   map[string]bool
	stale   bool // a shard has ended since they were listed
}

type shardReader struct {
	id       string
	iterator *string
	last     *string // sequence number
}

// NewMirror returns the mirror of a table that was created with BothImages.
func (tb *Table) NewMirror() *Mirror {
	tb.client.t.Helper()
	return &Mirror{table: tb, stream: tb.Describe().LatestStreamArn, items: map[string]Item{}, ended: map[string]bool{}}
}

// Follow has the crew keep the mirror current, through any of the clients.
func (m *Mirror) Follow(crew *Crew, clients []*Client) {
	crew.Go("stream of "+*m.table.Name, 100*time.Millisecond, func(ctx context.Context, random *rand.Rand) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		return m.step(ctx, AnyOf(random, clients))
	})
}

// RequireMatch reads on until the mirror equals its table, and returns the number of changes. The crew must have stopped.
func (m *Mirror) RequireMatch(client *Client) int {
	t := client.t
	t.Helper()
	Eventually(t, func() error {
		for range len(m.reading) + 1 {
			if err := m.step(t.Context(), client); errors.Is(err, ErrWrong) {
				t.Fatalf("stream of %s: %v", *m.table.Name, err)
			} else if err != nil {
				return err
			}
		}
		return Compare("the replayed stream", slices.Collect(maps.Values(m.items)), m.table.Via(client).Items())
	})
	return m.changes
}

// Compare returns an error unless a copy holds the same items as the table.
func Compare(name string, copied, table []Item) error {
	got, want := FormatSorted(copied), FormatSorted(table)
	if slices.Equal(got, want) {
		return nil
	}
	without := func(all, some []string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(text string) bool { return slices.Contains(some, text) })
	}
	return fmt.Errorf("%s has %d items for %d: it lacks %.200s and adds %.200s", name, len(got), len(want), without(want, got), without(got, want))
}

// step reads one page of the next shard.
func (m *Mirror) step(ctx context.Context, client *Client) error {
	if m.stale || len(m.reading) == 0 {
		if err := m.list(ctx, client); err != nil {
			return err
		}
	}
	shard := m.reading[0]
	m.reading = append(m.reading[1:], shard)
	if shard.iterator == nil {
		in := &dynamodbstreams.GetShardIteratorInput{
			StreamArn: m.stream, ShardId: &shard.id, SequenceNumber: shard.last, ShardIteratorType: streamtypes.ShardIteratorTypeTrimHorizon,
		}
		if shard.last != nil {
			in.ShardIteratorType = streamtypes.ShardIteratorTypeAfterSequenceNumber
		}
		out, err := client.Streams.GetShardIterator(ctx, in)
		if err != nil {
			return err
		}
		shard.iterator = out.ShardIterator
	}
	out, err := client.Streams.GetRecords(ctx, &dynamodbstreams.GetRecordsInput{ShardIterator: shard.iterator, Limit: new(int32(25))})
	if err != nil {
		shard.iterator = nil // resumes from its checkpoint, as a restarted consumer would
		return err
	}
	for _, record := range out.Records {
		err = errors.Join(err, m.apply(shard.id, record.Dynamodb))
		shard.last = record.Dynamodb.SequenceNumber
	}
	if shard.iterator = out.NextShardIterator; shard.iterator == nil {
		m.reading, m.ended[shard.id], m.stale = m.reading[:len(m.reading)-1], true, true
	}
	return err
}

// list starts on the shards whose parents have ended.
func (m *Mirror) list(ctx context.Context, client *Client) error {
	m.stale = true
	orphans := maps.Clone(m.ended) // the service that answers may not know their children yet
	for after := (*string)(nil); ; {
		out, err := client.Streams.DescribeStream(ctx, &dynamodbstreams.DescribeStreamInput{StreamArn: m.stream, ExclusiveStartShardId: after})
		if err != nil {
			return err
		}
		for _, shard := range out.StreamDescription.Shards {
			id, parent := *shard.ShardId, aws.ToString(shard.ParentShardId)
			delete(orphans, parent)
			begun := m.ended[id] || slices.ContainsFunc(m.reading, func(r *shardReader) bool { return r.id == id })
			if !begun && (parent == "" || m.ended[parent]) {
				m.reading = append(m.reading, &shardReader{id: id})
			}
		}
		if after = out.StreamDescription.LastEvaluatedShardId; after == nil {
			break
		}
	}
	if m.stale = len(orphans) > 0; len(m.reading) == 0 {
		return errors.New("the stream has no open shard")
	}
	return nil
}

func (m *Mirror) apply(shard string, record *streamtypes.StreamRecord) error {
	var images [3]Item
	for i, image := range [...]map[string]streamtypes.AttributeValue{record.Keys, record.OldImage, record.NewImage} {
		if image == nil {
			continue
		}
		var err error
		if images[i], err = attributevalue.FromDynamoDBStreamsMap(image); err != nil {
			return Wrongf("record %s: %w", *record.SequenceNumber, err)
		}
	}
	key, before, after := Format(images[0]), images[1], images[2]
	mirrored := m.items[key]
	if m.items[key] = after; after == nil {
		delete(m.items, key)
	}
	if m.changes++; Format(before) != Format(mirrored) {
		return Wrongf("record %s of %s changes %s to %s, but the last one left %s",
			*record.SequenceNumber, shard, Format(before), Format(after), Format(mirrored))
	}
	return nil
}
