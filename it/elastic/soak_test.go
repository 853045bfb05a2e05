//go:build soak && linux

package elastic_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/it/harness"
)

// cpu returns the processor time that some processes have used.
func cpu(t *testing.T, processes []*harness.Process) (total time.Duration) {
	const tick, userField = 10 * time.Millisecond, 13
	for _, p := range processes {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))
		require.NoError(t, err)
		for _, field := range strings.Fields(string(stat))[userField : userField+2] {
			ticks, err := strconv.Atoi(field)
			require.NoError(t, err)
			total += time.Duration(ticks) * tick
		}
	}
	return total
}

// hammer repeats a request from 32 clients for a while, and returns how many were made.
func hammer(t *testing.T, request func() error) int64 {
	const clients, length = 32, 2 * time.Second
	var count atomic.Int64
	var group errgroup.Group
	end := time.Now().Add(length)
	for range clients {
		group.Go(func() (err error) {
			for ; err == nil && time.Now().Before(end); count.Add(1) {
				err = request()
			}
			return err
		})
	}
	require.NoError(t, group.Wait())
	return count.Load()
}

// TestCPUPerRequest prints a table for docs/partitioning.md. All requests enter at one reader.
func TestCPUPerRequest(t *testing.T) {
	rows := []string{"| Writers | Partitions | Put: log | writers | indexer | reader | Get: reader | Idle: all, % of a core |", "|---|---|---|---|---|---|---|---|"}
	for _, writers := range []int{1, 2, 4} {
		for _, partitions := range []int{4, 64, 256} {
			t.Run(fmt.Sprintf("%dx%d", writers, partitions), func(t *testing.T) {
				c := harness.StartCluster(t, harness.Shape{Logs: 1, Writers: writers, Indexers: 1, Readers: 1, Partitions: partitions})
				o := operate(t, c.Readers[0])
				o.run("rebalance", "--policy", "fixed")
				tb := o.NewTable("pk:N", harness.GSI("global", "g:N"))
				payload := S(strings.Repeat("x", 400))
				row := fmt.Sprintf("| %d | %d |", writers, partitions)
				measure := func(request func() error, roles ...[]*harness.Process) {
					var before []time.Duration
					for _, role := range roles {
						before = append(before, cpu(t, role))
					}
					requests := hammer(t, request)
					for i, role := range roles {
						row += fmt.Sprintf(" %d |", (cpu(t, role)-before[i]).Microseconds()/requests)
					}
				}
				measure(func() error {
					_, err := o.PutItem(t.Context(), &dynamodb.PutItemInput{
						TableName: tb.Name, Item: Item{"pk": N(rand.IntN(5000)), "g": N(rand.IntN(100)), "payload": payload},
					})
					return err
				}, c.Logs, c.Writers, c.Indexers, c.Readers)
				measure(func() error {
					_, err := o.GetItem(t.Context(), &dynamodb.GetItemInput{TableName: tb.Name, Key: Item{"pk": N(rand.IntN(5000))}})
					return err
				}, c.Readers)
				all := slices.Concat(c.Logs, c.Services())
				before := cpu(t, all)
				time.Sleep(time.Second)
				rows = append(rows, fmt.Sprintf("%s %.0f |", row, 100*(cpu(t, all)-before).Seconds()))
			})
		}
	}
	t.Log("microseconds of CPU per request\n" + strings.Join(rows, "\n"))
}

// TestWritePause prints the longest that any of eight clients waits for a write during each kind of step.
func TestWritePause(t *testing.T) {
	pauses := func(t *testing.T, o operator, moves bool) {
		load := o.NewLoadTable().StartLoad()
		waits := map[string][]time.Duration{}
		measure := func(name string, step func()) {
			load.Advance(20)
			load.LongestStall()
			step()
			load.Advance(20)
			waits[name] = append(waits[name], load.LongestStall())
		}
		for range 9 {
			measure("no step", func() { o.run("status") })
			measure("split", func() { o.split(0) })
			measure("merge", func() { o.merge(0) })
			if p := o.partition(0); moves {
				measure("move", func() { o.run("partition", "move", p.ID, p.Standbys[0]) })
			}
		}
		require.Empty(t, load.Failures())
		load.Verify(o.Client)
		for name, all := range waits {
			slices.Sort(all)
			t.Logf("%s: median %v, worst %v", name, all[len(all)/2], all[len(all)-1])
		}
	}
	t.Run("serve", func(t *testing.T) { pauses(t, operate(t, harness.Serve(t)), false) })
	for _, logs := range []int{1, 3} {
		t.Run(fmt.Sprint(logs, " log nodes"), func(t *testing.T) {
			c := harness.StartCluster(t, harness.Shape{Logs: logs, Writers: 2, Indexers: 1, Routers: 1, Partitions: 2})
			c.WaitSpread()
			pauses(t, operate(t, c.Routers[0]), true)
		})
	}
}
