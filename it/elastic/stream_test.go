package elastic_test

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	streamtypes "github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestAStreamKeepsEachItemsOrderAcrossShards(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	o := operate(t, server)
	tb := o.NewTable("pk:N", harness.Stream(harness.NewAndOld))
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

	follower := tb.Via(o.Client).Follow()
	follower.Await(keys * len(steps))
	shards := follower.Shards
	follower.RequireRebuilds()
	require.Len(t, follower.Records, keys*len(steps))
	var parents []int
	var open []bool
	for _, shard := range shards {
		parents = append(parents, slices.IndexFunc(shards, func(s streamtypes.Shard) bool { return *s.ShardId == aws.ToString(shard.ParentShardId) }))
		open = append(open, shard.SequenceNumberRange.EndingSequenceNumber == nil)
	}
	require.Equal(t, []bool{false, false, false, false, true, true, true}, open)
	require.Equal(t, []int{-1, 0, 0, 2, 2, 1, 3}, parents, "a shard has one parent, so a merge continues each side in a shard of its own")
}
