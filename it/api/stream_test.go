package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	streamtypes "github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestStreamViews(t *testing.T) {
	t.Parallel()
	key := Item{"pk": S("a\n\"b\""), "sk": N(1)}
	first, second := Item{"pk": key["pk"], "sk": N(1), "awsRegion": N(1)}, Item{"pk": key["pk"], "sk": N(1), "awsRegion": L(B("\x00"), SS("x"))}
	for _, view := range types.StreamViewType("").Values() {
		t.Run(string(view), func(t *testing.T) {
			t.Parallel()
			tb := connect(t).NewTable("pk:S sk:N", harness.Stream(view))
			tb.Put(first, second)
			tb.Delete(key)
			shown := func(image Item, word string) Item {
				if strings.Contains(string(view), word) {
					return image
				}
				return nil
			}
			records, images := tb.Follow().Await(3), []Item{nil, first, second, nil}
			for i, name := range []streamtypes.OperationType{"INSERT", "MODIFY", "REMOVE"} {
				record, change := records[i], records[i].Dynamodb
				require.Equal(t, name, record.EventName)
				require.Equal(t, []string{"aws:dynamodb", "1.1", string(view)}, []string{*record.EventSource, *record.EventVersion, string(change.StreamViewType)})
				require.Contains(t, *tb.Describe().TableArn, ":"+*record.AwsRegion+":")
				require.Nil(t, record.UserIdentity)
				require.Regexp(t, `^\d{21,40}$`, *change.SequenceNumber)
				require.WithinDuration(t, time.Now(), *change.ApproximateCreationDateTime, harness.Patience)
				require.Positive(t, *change.SizeBytes)
				harness.RequireItem(t, key, harness.Image(change.Keys))
				harness.RequireItem(t, shown(images[i], "OLD"), harness.Image(change.OldImage))
				harness.RequireItem(t, shown(images[i+1], "NEW"), harness.Image(change.NewImage))
			}
		})
	}
}

// events names a stream's records, in an order that does not depend on its shards.
func events(records []streamtypes.Record) (names []string) {
	for _, record := range records {
		names = append(names, record.Dynamodb.Keys["pk"].(*streamtypes.AttributeValueMemberS).Value+" "+string(record.EventName))
	}
	slices.Sort(names)
	return names
}

func TestOnlyCommittedChangesReachAStream(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S", harness.Stream(harness.NewAndOld))
	for range 2 {
		_, err := db.UpdateItem(t.Context(), &dynamodb.UpdateItemInput{
			TableName: tb.Name, Key: Item{"pk": S("a")}, UpdateExpression: new("SET v = :v"), ExpressionAttributeValues: Item{":v": N(1)},
		})
		require.NoError(t, err)
	}
	tb.Put(Item{"pk": S("a"), "v": N("1.0")})
	tb.Delete(Item{"pk": S("absent")})
	_, err := db.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: tb.Name, Item: Item{"pk": S("b")}, ConditionExpression: new("attribute_exists(pk)")})
	harness.RequireError(t, err, "ConditionalCheckFailedException", "")

	// With several partitions, the others prepare their puts before the check fails.
	transact := func(name, condition string) (puts []string, err error) {
		in := &dynamodb.TransactWriteItemsInput{TransactItems: []types.TransactWriteItem{
			{ConditionCheck: &types.ConditionCheck{TableName: tb.Name, Key: Item{"pk": S("a")}, ConditionExpression: &condition}},
		}}
		for i := range 16 {
			key := fmt.Sprintf("%s%02d", name, i)
			in.TransactItems = append(in.TransactItems, types.TransactWriteItem{Put: &types.Put{TableName: tb.Name, Item: Item{"pk": S(key)}}})
			puts = append(puts, key+" INSERT")
		}
		_, err = db.TransactWriteItems(t.Context(), in)
		return puts, err
	}
	_, err = transact("aborted", "attribute_not_exists(pk)")
	harness.RequireError(t, err, "TransactionCanceledException", "")
	committed, err := transact("committed", "attribute_exists(pk)")
	require.NoError(t, err)

	follower := tb.Follow()
	follower.RequireRebuilds()
	require.Equal(t, append([]string{"a INSERT"}, committed...), events(follower.Records))
}

func TestStreamsOutliveTheirSettingAndTheirTable(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S")
	var followers []*harness.Follower
	for _, name := range []string{"first", "second"} {
		tb.Put(Item{"pk": S("before the " + name)})
		tb.SetStream(harness.NewAndOld)
		followers = append(followers, tb.Follow())
		if tb.Put(Item{"pk": S(name)}); name == "first" {
			tb.SetStream("")
		}
	}
	_, err := db.DeleteTable(t.Context(), &dynamodb.DeleteTableInput{TableName: tb.Name})
	require.NoError(t, err)
	require.Equal(t, []string{"first INSERT"}, events(followers[0].AwaitEnd()))
	require.Equal(t, []string{"second INSERT"}, events(followers[1].AwaitEnd()))

	list := &dynamodbstreams.ListStreamsInput{TableName: tb.Name, Limit: new(int32(1))}
	for _, follower := range followers {
		page, err := db.Streams.ListStreams(t.Context(), list)
		require.NoError(t, err)
		require.Len(t, page.Streams, 1)
		require.Equal(t, *follower.ARN, *page.Streams[0].StreamArn)
		list.ExclusiveStartStreamArn = page.LastEvaluatedStreamArn

		describe := &dynamodbstreams.DescribeStreamInput{StreamArn: follower.ARN, Limit: new(int32(1))}
		for _, shard := range follower.Shards {
			page, err := db.Streams.DescribeStream(t.Context(), describe)
			require.NoError(t, err)
			require.Equal(t, []streamtypes.Shard{shard}, page.StreamDescription.Shards)
			require.Greater(t, *shard.SequenceNumberRange.EndingSequenceNumber, *shard.SequenceNumberRange.StartingSequenceNumber)
			describe.ExclusiveStartShardId = page.StreamDescription.LastEvaluatedShardId
		}
		require.Nil(t, describe.ExclusiveStartShardId)
	}
	require.Nil(t, list.ExclusiveStartStreamArn)
}

func TestShardIterators(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S sk:N", harness.Stream(types.StreamViewTypeKeysOnly))
	follower, written := tb.Follow(), 0
	// One partition key keeps the records in one shard, and a batch puts several in one message.
	write := func() {
		batch := make([]types.WriteRequest, 5)
		for i := range batch {
			batch[i].PutRequest = &types.PutRequest{Item: Item{"pk": S("a"), "sk": N(written)}}
			written++
		}
		_, err := db.BatchWriteItem(t.Context(), &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{*tb.Name: batch}})
		require.NoError(t, err)
	}
	iterate := func(in dynamodbstreams.GetShardIteratorInput) (iterators []*string) {
		require.NoError(t, follower.Poll())
		for _, shard := range follower.Shards {
			in.StreamArn, in.ShardId = follower.ARN, shard.ShardId
			out, err := db.Streams.GetShardIterator(t.Context(), &in)
			require.NoError(t, err)
			iterators = append(iterators, out.ShardIterator)
		}
		return iterators
	}
	read := func(iterators []*string) []streamtypes.Record {
		records := []streamtypes.Record{}
		for _, iterator := range iterators {
			for iterator != nil {
				page, err := db.Streams.GetRecords(t.Context(), &dynamodbstreams.GetRecordsInput{ShardIterator: iterator, Limit: new(int32(3))})
				require.NoError(t, err)
				require.LessOrEqual(t, len(page.Records), 3)
				records, iterator = append(records, page.Records...), page.NextShardIterator
			}
		}
		return records
	}
	write()
	write()
	latest := iterate(dynamodbstreams.GetShardIteratorInput{ShardIteratorType: "LATEST"})
	between := time.Now().Truncate(time.Millisecond).Add(time.Millisecond)
	time.Sleep(time.Until(between))
	write()
	write()
	tb.SetStream("")
	all := follower.AwaitEnd()
	require.Len(t, all, written)

	require.Equal(t, all[10:], read(latest))
	require.Empty(t, read(iterate(dynamodbstreams.GetShardIteratorInput{ShardIteratorType: "LATEST"})))
	require.Equal(t, all[10:], read(iterate(dynamodbstreams.GetShardIteratorInput{ShardIteratorType: "AT_TIMESTAMP", Timestamp: &between})))
	require.Equal(t, all, read(iterate(dynamodbstreams.GetShardIteratorInput{ShardIteratorType: "AT_TIMESTAMP", Timestamp: new(time.Unix(1, 0))})))
	require.Equal(t, all, read(iterate(dynamodbstreams.GetShardIteratorInput{
		ShardIteratorType: "AT_SEQUENCE_NUMBER", SequenceNumber: follower.Shards[0].SequenceNumberRange.StartingSequenceNumber,
	})))
	for _, i := range []int{0, 3, 4, 5, 12, 19} {
		in := dynamodbstreams.GetShardIteratorInput{ShardIteratorType: "AT_SEQUENCE_NUMBER", SequenceNumber: all[i].Dynamodb.SequenceNumber}
		require.Equal(t, all[i:], read(iterate(in)))
		in.ShardIteratorType = "AFTER_SEQUENCE_NUMBER"
		require.Equal(t, all[i+1:], read(iterate(in)))
	}
}

func TestRecordsLargerThanAMessage(t *testing.T) {
	t.Parallel()
	tb := connect(t).NewTable("pk:S", harness.Stream(harness.NewAndOld))
	for _, control := range []string{"\x01", "\x02"} { // each takes six bytes of JSON
		tb.Put(Item{"pk": S("a"), "text": S(strings.Repeat(control, 400_000))})
	}
	tb.Put(Item{"pk": S("a")})
	follower := tb.Follow()
	follower.RequireRebuilds()
	require.Len(t, follower.Records, 3)
}

func TestStreamRefusals(t *testing.T) {
	t.Parallel()
	db := connect(t)
	follower := db.NewTable("pk:S", harness.Stream(harness.NewAndOld)).Follow()
	require.NoError(t, follower.Poll())
	stream := fmt.Sprintf(`{"StreamArn":%q,`, *follower.ARN)
	shard := fmt.Sprintf(`%s"ShardId":%q,"ShardIteratorType":`, stream, *follower.Shards[0].ShardId)
	const invalid, missing = "ValidationException", "ResourceNotFoundException"
	for _, refusal := range []struct{ operation, body, want string }{
		{"ListStreams", `{"TableName":"no-such-table"}`, missing},
		{"ListStreams", `{"Limit":0}`, invalid},
		{"DescribeStream", `{}`, invalid},
		{"DescribeStream", `{"StreamArn":"` + strings.Repeat("x", 40) + `"}`, invalid},
		{"DescribeStream", `{"StreamArn":"` + *follower.ARN + `0"}`, missing},
		{"DescribeStream", stream + `"ShardFilter":{"Type":"CHILD_SHARDS"}}`, invalid},
		{"GetShardIterator", stream + `"ShardId":"shardId-00000000000000000001-ffffffff","ShardIteratorType":"LATEST"}`, missing},
		{"GetShardIterator", shard + `"EARLIEST"}`, invalid},
		{"GetShardIterator", shard + `"AT_SEQUENCE_NUMBER"}`, invalid},
		{"GetShardIterator", shard + `"AT_SEQUENCE_NUMBER","SequenceNumber":"` + strings.Repeat("9", 26) + `"}`, invalid},
		{"GetShardIterator", shard + `"AT_TIMESTAMP","Timestamp":1e300}`, invalid},
		{"GetRecords", `{"ShardIterator":"` + strings.Repeat("A", 76) + `"}`, invalid},
		{"GetRecords", `{"ShardIterator":"A","Limit":1001}`, "less than or equal to 1000"},
		{"GetRecords", `{"ShardIterator":7}`, "SerializationException"},
		{"GetRecords", `null`, invalid},
	} {
		reply := db.Send(http.MethodPost, "/", refusal.body, http.Header{
			"Content-Type": {"application/x-amz-json-1.0"}, "X-Amz-Target": {"DynamoDBStreams_20120810." + refusal.operation},
		})
		require.Equal(t, http.StatusBadRequest, reply.Status, refusal)
		require.Contains(t, reply.Body, refusal.want, refusal)
	}
}
