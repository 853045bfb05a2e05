// Package streams_test follows change streams and time to live through crashes, NATS and the command line.
package streams_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

type Item = harness.Item

var streaming = harness.Stream(harness.NewAndOld)

// The follower keeps its iterators throughout, so ARNs and positions must survive too.
func TestStreamRebuildsTheTableAcrossKillsOfServe(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t, "--partitions", "3")
	db := harness.Connect(t, server.URL())
	tb := db.NewTable(harness.LoadKey, streaming)
	follower, load := tb.Follow(), tb.StartLoad()
	for round := range 4 {
		load.Advance(30)
		require.NoError(t, follower.Poll())
		server.Kill()
		if round == 2 {
			require.NoError(t, os.RemoveAll(filepath.Join(server.Dir, "tables")))
			require.NoError(t, os.RemoveAll(filepath.Join(server.Dir, "indexes")))
		}
		server.Restart()
	}
	load.Advance(30)
	load.Verify(db)
	follower.RequireRebuilds()
}

func TestStreamRebuildsTheTableAcrossKillsInACluster(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, harness.Shape{Logs: 3, Writers: 2, Indexers: 2, Readers: 1, Partitions: 4})
	c.WaitSpread()
	db := harness.Connect(t, c.Readers[0].URL(), harness.WithIndexReads("strong"))
	tb := db.NewTable(harness.LoadKey, streaming)
	follower, load := tb.Follow(), tb.StartLoad()
	// carryOn requires that writes and the stream both move.
	carryOn := func() {
		load.Advance(10)
		follower.Await(len(follower.Records) + 1)
	}
	carryOn()
	for _, victim := range []*harness.Process{c.Indexers[0], c.Writers[0], c.Indexers[1]} {
		victim.Kill()
		carryOn()
		victim.Restart()
	}
	// The writer's failover gives the other indexer time to take over. Then the frozen one wakes with old changes in hand.
	c.Indexers[0].Pause()
	c.Writers[1].Kill()
	carryOn()
	c.Indexers[0].Resume()
	c.Logs[0].Kill()
	c.Logs[0].Start()
	c.Writers[1].Restart()
	carryOn()
	c.WaitSpread()
	load.Verify(db)
	follower.RequireRebuilds()
}

func TestTheLogIsKeptForTheRelayAndNoLonger(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Logs: 1, Writers: 1, Indexers: 1, Partitions: 1})
	c.Writers[0].Args = append(c.Writers[0].Args, "--history", "0s")
	c.Start()
	db := harness.Connect(t, c.Writers[0].URL())
	tb, noise := db.NewTable("pk:S", streaming), db.NewTable("pk:S")
	c.Indexers[0].Kill()
	tb.Put(Item{"pk": harness.S("written with no relay")})
	for i := range 100 { // enough to be trimmed, and to take the tidier a turn or two
		noise.Put(Item{"pk": harness.S("a"), "filler": harness.S(fmt.Sprintf("%300000d", i))})
	}
	c.Indexers[0].Restart()
	noise.ForceTrim(c.Logs[0].Dir)
	tb.Follow().RequireRebuilds()
}

func TestExpirySurvivesRestartsAndFailover(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, harness.Shape{Logs: 1, Writers: 2, Indexers: 1, Readers: 1, Partitions: 4})
	c.WaitSpread()
	tb := harness.Connect(t, c.Readers[0].URL()).NewTable("pk:S", streaming)
	const count = 40
	for i := range count {
		tb.Put(Item{"pk": harness.S(fmt.Sprint(i)), "expires": harness.N(time.Now().Unix() + 2)})
	}
	follower := tb.Follow()
	tb.SetTTL("expires", true)
	c.Writers[0].Kill()
	c.Writers[1].Kill()
	c.Writers[1].Restart()
	follower.Await(2 * count)
	follower.RequireRebuilds()
	require.Empty(t, tb.Items())
}
