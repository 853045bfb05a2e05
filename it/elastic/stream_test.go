package elastic_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	streamtypes "github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestAStreamKeepsEachItemsOrderAcrossShards(t *testing.T) {
	server := harness.Serve(t)
	o := operate(t, server)
	tb := o.NewTable("pk:N", func(in *dynamodb.CreateTableInput) {
		in.StreamSpecification = &types.StreamSpecification{StreamEnabled: new(true), StreamViewType: types.StreamViewTypeNewImage}
	})
	const keys = 8
	steps := []func(){
		func() { o.split(0) },
		func() {
			wait := o.begin(`{"Action":"split","Unit":"%d"}`, o.partition(1).ID)
			server.Kill()
			server.Restart()
			o = operate(t, server)
			wait()
		},
		func() { o.merge(0) },
		func() {},
	}
	for version, step := range steps {
		for key := range keys {
			tb.Via(o.Client).Put(Item{"pk": N(key), "version": N(version)})
		}
		step()
	}

	arn := tb.Via(o.Client).Describe().LatestStreamArn
	var shards []streamtypes.Shard
	var versions map[int][]int
	harness.Eventually(t, func() error {
		out, err := o.Streams.DescribeStream(t.Context(), &dynamodbstreams.DescribeStreamInput{StreamArn: arn})
		require.NoError(t, err)
		shards, versions = out.StreamDescription.Shards, map[int][]int{}
		total := 0
		for _, shard := range shards {
			for _, record := range o.records(arn, shard.ShardId) {
				image := record.Dynamodb.NewImage
				versions[streamNumber(image["pk"])] = append(versions[streamNumber(image["pk"])], streamNumber(image["version"]))
				total++
			}
		}
		if total < keys*len(steps) {
			return fmt.Errorf("the stream has %v", versions)
		}
		return nil
	})
	for key := range keys {
		require.Equal(t, upTo(0, len(steps)), versions[key])
	}
	var parents []int
	var open []bool
	for _, shard := range shards {
		parents = append(parents, slices.IndexFunc(shards, func(s streamtypes.Shard) bool { return *s.ShardId == aws.ToString(shard.ParentShardId) }))
		open = append(open, shard.SequenceNumberRange.EndingSequenceNumber == nil)
	}
	require.Equal(t, []bool{false, false, false, false, true, true, true}, open)
	require.Equal(t, []int{-1, 0, 0, 2, 2, 1, 3}, parents, "a shard has one parent, so a merge continues each side in a shard of its own")
}

// records reads what a shard holds now.
func (o operator) records(stream, shard *string) (all []streamtypes.Record) {
	start, err := o.Streams.GetShardIterator(o.t.Context(), &dynamodbstreams.GetShardIteratorInput{
		StreamArn: stream, ShardId: shard, ShardIteratorType: streamtypes.ShardIteratorTypeTrimHorizon,
	})
	require.NoError(o.t, err)
	for next := start.ShardIterator; next != nil; {
		page, err := o.Streams.GetRecords(o.t.Context(), &dynamodbstreams.GetRecordsInput{ShardIterator: next})
		require.NoError(o.t, err)
		if all, next = append(all, page.Records...), page.NextShardIterator; len(page.Records) == 0 {
			break
		}
	}
	return all
}

func streamNumber(v streamtypes.AttributeValue) int {
	n, _ := strconv.Atoi(v.(*streamtypes.AttributeValueMemberN).Value) // the test writes only integers
	return n
}
