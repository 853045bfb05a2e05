// Package cluster_test checks Millrace as separate services. Failover times are logged (go test -v), never asserted.
package cluster_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Overlap(m, 6)) }

var standard = harness.Shape{Logs: 1, Writers: 2, Indexers: 1, Readers: 1, Partitions: 4}

// start returns a cluster in which every writer owns its share of the partitions.
func start(t *testing.T, shape harness.Shape) *harness.Cluster {
	c := harness.StartCluster(t, shape)
	c.WaitSpread()
	return c
}

// strong returns a client of one service that reads indexes strongly.
func strong(t *testing.T, service *harness.Process, options ...harness.ClientOption) *harness.Client {
	return harness.Connect(t, service.URL(), append(options, harness.WithIndexReads("strong"))...)
}

func queryTeam(table *harness.Table, team harness.Value) []harness.Item {
	return table.Query(dynamodb.QueryInput{
		IndexName: new("by_team"), KeyConditionExpression: new("team = :t"), ExpressionAttributeValues: harness.Item{":t": team},
	})
}

func TestServicesStartInAnyOrder(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"RIWL", "LRIW", "WLIR"} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			c := harness.NewCluster(t, harness.Shape{Logs: 1, Writers: 1, Indexers: 1, Readers: 1, Partitions: 2})
			byInitial := map[rune]*harness.Process{'L': c.Logs[0], 'W': c.Writers[0], 'I': c.Indexers[0], 'R': c.Readers[0]}
			for _, initial := range order {
				p := byInitial[initial]
				p.Start()
				if !c.Logs[0].Running() {
					require.Error(t, p.Ready(), "%s is ready without a log", p.Name)
				}
			}
			c.Start()
			db := strong(t, c.Readers[0])
			load := db.NewLoadTable().StartLoad()
			load.Advance(5)
			require.Empty(t, load.Failures())
			load.Verify(db)
		})
	}
}

func TestHealthyCluster(t *testing.T) {
	t.Parallel()
	c := start(t, harness.Shape{Logs: 1, Writers: 2, Indexers: 2, Readers: 2, Routers: 1, Partitions: 4})
	services := c.Services()

	t.Run("any service takes any request", func(t *testing.T) {
		for _, service := range services {
			db := strong(t, service)
			load := db.NewLoadTable().StartLoad()
			load.Advance(5)
			require.Empty(t, load.Failures(), service.Name)
			load.Verify(db)
		}
	})

	t.Run("a new table is known everywhere at once", func(t *testing.T) {
		for _, service := range services {
			table := strong(t, services[0]).NewTable("pk:S")
			table.Via(strong(t, service)).Put(versioned(1)[0])
			harness.RequireItems(t, versioned(1)[:1], table.Items(), service.Name)
		}
	})

	t.Run("eventual reads reflect the writes of the same service", func(t *testing.T) {
		for _, service := range services {
			db := harness.Connect(t, service.URL())
			table := db.NewTable("pk:S")
			for _, item := range slices.Concat(versioned(1), versioned(2)) {
				table.Put(item)
				out, err := db.GetItem(t.Context(), &dynamodb.GetItemInput{TableName: table.Name, Key: harness.Item{"pk": item["pk"]}})
				require.NoError(t, err)
				harness.RequireItem(t, item, out.Item, service.Name)
			}
			harness.RequireItemsInAnyOrder(t, versioned(2), table.Scan(dynamodb.ScanInput{}), service.Name)
		}
	})

	t.Run("strong reads reflect the writes of other services", func(t *testing.T) {
		table := strong(t, services[0]).NewTable("pk:S", harness.GSI("by_team", "team:S"))
		for _, writeTo := range services {
			for i, readFrom := range services {
				key := harness.Item{"pk": harness.S(fmt.Sprint("key-", i))}
				item := harness.Item{"pk": key["pk"], "team": harness.S(writeTo.Name + " to " + readFrom.Name)}
				read := table.Via(strong(t, readFrom))
				table.Via(strong(t, writeTo)).Put(item)
				harness.RequireItems(t, []harness.Item{item}, queryTeam(read, item["team"]))
				harness.RequireItem(t, item, read.Get(key))
			}
		}
	})

	t.Run("an index added under load matches its table", func(t *testing.T) {
		db := strong(t, c.Routers[0])
		table := db.NewTable(harness.LoadKey)
		load := table.StartLoad()
		load.Advance(30)
		table.AddGSI("by_team", "team:S version:N")
		table.WaitActive()
		load.Advance(5)
		require.Empty(t, load.Failures())
		for _, indexer := range c.Indexers {
			load.Verify(strong(t, indexer))
		}
	})
}
