package cluster_test

import (
	"os"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestReadsGoOnWithEveryWriterDown(t *testing.T) {
	t.Parallel()
	c := start(t, harness.Shape{Logs: 1, Writers: 2, Indexers: 1, Readers: 1, Routers: 1, Partitions: 4})
	table := harness.Connect(t, c.Readers[0].URL()).NewTable("pk:S", harness.GSI("by_team", "team:S"))
	items := versioned(1)
	table.Put(items...)
	table.Via(strong(t, c.Readers[0])).RequireIndexesMatch()
	harness.RequireItemsInAnyOrder(t, items, table.Scan(dynamodb.ScanInput{}))

	for _, writer := range c.Writers {
		writer.Kill()
	}
	readEverywhere := func() {
		for _, service := range slices.Concat(c.Readers, c.Routers) {
			db := harness.Connect(t, service.URL())
			out, err := db.GetItem(t.Context(), &dynamodb.GetItemInput{TableName: table.Name, Key: harness.Item{"pk": items[0]["pk"]}})
			require.NoError(t, err, service.Name)
			harness.RequireItem(t, items[0], out.Item, service.Name)
			harness.RequireItemsInAnyOrder(t, items, table.Via(db).Scan(dynamodb.ScanInput{}), service.Name)
			harness.RequireItemsInAnyOrder(t, items, queryTeam(table.Via(db), harness.S("all")), service.Name)
		}
	}
	readEverywhere()

	// No one can vouch for a consistent read. By the time it gives up, the writers are known to be gone.
	_, err := strong(t, c.Readers[0]).Scan(t.Context(), &dynamodb.ScanInput{TableName: table.Name, ConsistentRead: new(true)})
	require.Error(t, err)
	readEverywhere()

	c.Start()
	c.WaitSpread()
	table.Put(versioned(2)...)
	harness.RequireItemsInAnyOrder(t, versioned(2), table.Items())
}

func TestServicesCatchUpBeforeTheyAreReady(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Logs: 1, Writers: 2, Indexers: 1, Readers: 1, Partitions: 1})
	for _, writer := range c.Writers {
		writer.Args = append(writer.Args, "--history", "0s")
	}
	c.Start()
	owner, standby, indexer, reader := c.Writers[0], c.Writers[1], c.Indexers[0], c.Readers[0]
	db := strong(t, owner, harness.WithRetries())
	table := db.NewTable("pk:S", harness.GSI("by_team", "team:S"))
	churned := db.NewTable("pk:S")
	table.Put(versioned(1)...)
	table.RequireIndexesMatch()

	// The absent services hold items that are deleted meanwhile, by changes which they will never see.
	absent := []*harness.Process{standby, indexer, reader}
	for _, service := range absent {
		service.Stop()
	}
	want := versioned(2)[10:]
	table.Put(want...)
	for _, item := range versioned(1)[:10] {
		table.Delete(harness.Item{"pk": item["pk"]})
	}
	churned.ForceTrim(c.Logs[0].Dir)

	// Each eventual read is the service's first request after it is ready.
	restartAndRead := func(when string) {
		for _, service := range absent {
			service.Restart()
			eventual := table.Via(harness.Connect(t, service.URL(), harness.WithIndexReads("eventual")))
			if service == indexer {
				harness.RequireItemsInAnyOrder(t, want, eventual.IndexItems("by_team"), "%s %s", service.Name, when)
			} else {
				harness.RequireItemsInAnyOrder(t, want, eventual.Scan(dynamodb.ScanInput{}), "%s %s", service.Name, when)
			}
		}
	}
	restartAndRead("after a trim")
	for _, service := range absent {
		service.Stop()
		require.NoError(t, os.RemoveAll(service.Dir))
	}
	restartAndRead("with an empty directory")
	for _, service := range absent {
		service.Stop()
	}
	want = versioned(3)
	table.Put(want...)
	restartAndRead("after missing some writes")

	owner.Stop()
	harness.RequireItemsInAnyOrder(t, want, table.Via(strong(t, standby, harness.WithRetries())).Items())
}
