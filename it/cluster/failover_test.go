package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http/httptrace"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestWriterFailover(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct{ cause, heal func(*harness.Process) }{
		"SIGKILL": {(*harness.Process).Kill, (*harness.Process).Restart},
		"SIGSTOP": {(*harness.Process).Pause, (*harness.Process).Resume},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t, standard)
			db := strong(t, c.Readers[0])
			load := db.NewLoadTable().StartBurstyLoad()
			for _, writer := range c.Writers {
				c.WaitSpread()
				load.Advance(20)
				load.LongestStall()
				fault.cause(writer)
				load.Advance(30)
				t.Logf("%s of %s stalled writes for %v", name, writer.Name, load.LongestStall())
				fault.heal(writer)
			}
			load.Advance(20)
			load.Verify(db)
		})
	}
}

// The requests wait in the frozen writer's sockets, so that it meets them before it can learn of its successor.
func TestDeposedWriterNeitherCommitsNorAnswersStale(t *testing.T) {
	t.Parallel()
	c := start(t, standard)
	deposed, successor := c.Writers[0], c.Writers[1]
	db := strong(t, deposed)
	table := db.NewTable("pk:S")
	table.Put(versioned(1)...)
	table.Items() // Leaves the writer with fresh leases.

	deposed.Pause()
	elsewhere := strong(t, successor)
	for _, item := range versioned(2) {
		harness.Eventually(t, func() error {
			_, err := elsewhere.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: table.Name, Item: item})
			return err
		})
	}

	// The writer may fail any of these requests. It may not answer them from what it knew.
	var sent, answered sync.WaitGroup
	send := func(request func(*httptrace.ClientTrace)) {
		sent.Add(1)
		done := sync.OnceFunc(sent.Done)
		answered.Go(func() {
			defer done()
			request(&httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { done() }})
		})
	}
	putIfVersion := func(trace *httptrace.ClientTrace, item harness.Item, version int) error {
		_, err := db.PutItem(httptrace.WithClientTrace(t.Context(), trace), &dynamodb.PutItemInput{
			TableName: table.Name, Item: item,
			ConditionExpression: new("version = :v"), ExpressionAttributeValues: harness.Item{":v": harness.N(version)},
		})
		return err
	}
	for i, current := range versioned(2) {
		send(func(trace *httptrace.ClientTrace) {
			out, err := db.GetItem(httptrace.WithClientTrace(t.Context(), trace), &dynamodb.GetItemInput{
				TableName: table.Name, Key: harness.Item{"pk": current["pk"]}, ConsistentRead: new(true),
			})
			if err == nil {
				assert.Equal(t, harness.Format(current), harness.Format(out.Item), "stale read")
			}
		})
		send(func(trace *httptrace.ClientTrace) {
			switch i % 3 {
			case 0:
				assert.Error(t, putIfVersion(trace, versioned(3)[i], 1), "a write passed a stale condition")
			case 1:
				assert.Error(t, putIfVersion(trace, versioned(1)[i], 1), "a write that changes nothing passed a stale condition")
			case 2:
				_, refused := errors.AsType[*types.ConditionalCheckFailedException](putIfVersion(trace, current, 2))
				assert.False(t, refused, "a true condition failed")
			}
		})
	}
	sent.Wait()
	deposed.Resume()
	answered.Wait()

	c.WaitSpread()
	harness.RequireItemsInAnyOrder(t, versioned(2), table.Via(elsewhere).Items())
	harness.RequireItemsInAnyOrder(t, versioned(2), table.Items())
}

// versioned returns enough items for every partition to have some.
func versioned(version int) []harness.Item {
	items := make([]harness.Item, 30)
	for i := range items {
		items[i] = harness.Item{"pk": harness.S(fmt.Sprint("key-", i)), "team": harness.S("all"), "version": harness.N(version)}
	}
	return items
}

func TestRollingRestartCausesNoError(t *testing.T) {
	t.Parallel()
	c := start(t, harness.Shape{Logs: 1, Writers: 2, Indexers: 2, Readers: 2, Routers: 1, Partitions: 4})
	db := strong(t, c.Routers[0], harness.WithRetries())
	table := db.NewLoadTable()
	load := table.StartBurstyLoad()
	crew := harness.NewCrew(t, 1)
	crew.Go("index scan", 5*time.Millisecond, func(context.Context, *rand.Rand) error {
		if _, err := db.Scan(t.Context(), &dynamodb.ScanInput{TableName: table.Name, IndexName: new("by_team"), Limit: new(int32(5))}); err != nil {
			return harness.Wrongf("%w", err)
		}
		return nil
	})
	for _, service := range slices.Concat(c.Writers, c.Indexers, c.Readers) {
		load.Advance(10)
		load.LongestStall()
		service.Stop()
		load.Advance(10)
		t.Logf("SIGTERM of %s stalled writes for %v", service.Name, load.LongestStall())
		service.Restart()
	}
	c.WaitSpread()
	load.Advance(10)
	crew.Stop()
	require.Empty(t, load.Failures())
	load.Verify(db)
}

func TestLossOfAnyOneLogNode(t *testing.T) {
	t.Parallel()
	c := start(t, harness.Shape{Logs: 3, Writers: 2, Indexers: 1, Readers: 1, Partitions: 2})
	db := strong(t, c.Readers[0])
	load := db.NewLoadTable().StartBurstyLoad()
	for _, node := range c.Logs {
		load.Advance(10)
		load.LongestStall()
		node.Kill()
		load.Advance(20)
		t.Logf("SIGKILL of %s stalled writes for %v", node.Name, load.LongestStall())
		node.Start()
	}
	load.Advance(10)
	load.Stop()
	c.WaitSpread()
	load.Verify(db)
}
