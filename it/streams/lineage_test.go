package streams_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	streamtypes "github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestShardsFollowSplitsAndMerges(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	db := harness.Connect(t, server.URL())
	tb := db.NewTable(harness.LoadKey, streaming)
	load := tb.StartLoad()
	for _, step := range [][]string{{"split", "1"}, {"split", "2"}, {"merge", "5", "3"}} {
		load.Advance(20)
		result := harness.Run(t, append([]string{"partition", step[0], "--endpoint", server.URL()}, step[1:]...)...)
		require.Zero(t, result.ExitCode, result.Stderr)
	}
	server.Kill()
	server.Restart()
	load.Advance(20)
	load.Verify(db)
	follower := tb.Follow()
	follower.RequireRebuilds()

	// The merged partition has a shard for each parent.
	var parents []string
	ids, ends := []string{""}, map[string]string{}
	for _, shard := range follower.Shards {
		ids, parents = append(ids, *shard.ShardId), append(parents, aws.ToString(shard.ParentShardId))
		ends[*shard.ShardId] = *shard.SequenceNumberRange.EndingSequenceNumber
		require.Greater(t, *shard.SequenceNumberRange.StartingSequenceNumber, ends[aws.ToString(shard.ParentShardId)])
	}
	require.Equal(t, []string{"", ids[1], ids[1], ids[2], ids[2], ids[5], ids[3]}, parents)

	children, err := db.Streams.DescribeStream(t.Context(), &dynamodbstreams.DescribeStreamInput{
		StreamArn: follower.ARN, ShardFilter: &streamtypes.ShardFilter{Type: "CHILD_SHARDS", ShardId: &ids[2]},
	})
	require.NoError(t, err)
	require.Equal(t, follower.Shards[3:5], children.StreamDescription.Shards)
}
