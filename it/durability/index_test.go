package durability_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestIndexAddedUnderLoadMatchesItsTable(t *testing.T) {
	eachPartitioning(t, func(t *testing.T, _ *harness.Process, db *harness.Client) {
		table := db.NewTable(harness.LoadKey)
		load := table.StartLoad()
		for _, index := range []struct{ name, key string }{
			{"by_team", "team:S version:N"}, {"by_version", "version:N"}, {"inverted", "sk:N pk:S"},
		} {
			load.Advance(40)
			table.AddGSI(index.name, index.key)
			table.WaitActive()
		}
		load.Advance(5)
		require.Empty(t, load.Failures())
		load.Verify(db)
	})
}

func TestBackfillSurvivesKill(t *testing.T) {
	eachPartitioning(t, func(t *testing.T, server *harness.Process, db *harness.Client) {
		table := db.NewTable(harness.LoadKey)
		load := table.StartLoad()
		load.Advance(60)
		table.AddGSI("by_team", "team:S version:N")
		server.Kill()
		server.Restart()
		table.WaitActive()
		load.Advance(5)
		load.Verify(db)
	})
}

// Only lower bounds on time are asserted, so a slow machine cannot fail this test.
func TestIndexLag(t *testing.T) {
	t.Parallel()
	const lag = time.Second
	server := harness.Serve(t, "--index-reads", "eventual", "--index-lag", lag.String())
	db := harness.Connect(t, server.URL())
	strong := harness.Connect(t, server.URL(), harness.WithIndexReads("strong"))
	eventual := harness.Connect(t, server.URL(), harness.WithIndexReads("eventual"))
	index := harness.GSI("by_team", "team:S")
	plain := db.NewTable("pk:S", index)
	tagged := db.NewTable("pk:S", index, harness.Tag("millrace:index-reads", "strong"))

	for name, c := range map[string]struct {
		table *harness.Table
		waits bool
	}{
		"flag":             {plain, false},
		"header over flag": {plain.Via(strong), true},
		"tag over flag":    {tagged, true},
		"header over tag":  {tagged.Via(eventual), false},
	} {
		item := harness.Item{"pk": harness.S(name), "team": harness.S(name)}
		query := func() []harness.Item {
			return c.table.Query(dynamodb.QueryInput{
				IndexName: new("by_team"), KeyConditionExpression: new("team = :t"),
				ExpressionAttributeValues: harness.Item{":t": item["team"]},
			})
		}
		start := time.Now()
		c.table.Put(item)
		harness.RequireItem(t, item, c.table.Get(harness.Item{"pk": item["pk"]}), name)

		if c.waits {
			harness.RequireItems(t, []harness.Item{item}, query(), name)
		} else {
			if found := query(); time.Since(start) < lag { // a slow machine may get here too late to see it
				require.Empty(t, found, name)
			}
			harness.Eventually(t, func() error {
				if len(query()) == 0 {
					return fmt.Errorf("%s: the index has not caught up", name)
				}
				return nil
			})
		}
		require.GreaterOrEqual(t, time.Since(start), lag, name)
	}
}
