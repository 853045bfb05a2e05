package elastic_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/it/harness"
)

// ranges returns the ranges of one of a table's indexes, in key order.
func (o operator) ranges(table *harness.Table, index string) []cluster.RangeStatus {
	return slices.DeleteFunc(o.status().IndexRanges, func(r cluster.RangeStatus) bool { return r.Table != *table.Name || r.Index != index })
}

func TestSplitsAndMergesUnderLoad(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	o := operate(t, server)
	tr := startTraffic(t, o.Client)
	for _, step := range []func(){
		func() { o.split(0) },
		func() { o.split(1, "--hash", "a") },
		func() { o.run("partition", "split", o.ranges(tr.loaded, "by_team")[0].ID) },
		func() { o.run("partition", "split", o.ranges(tr.shelf, "global")[0].ID, "--key", 3) },
		func() { o.merge(0) },
		func() {
			o.run("partition", "merge", o.ranges(tr.shelf, "global")[1].ID, o.ranges(tr.shelf, "global")[0].ID)
		},
		func() { o.split(0, "--hash", "3") },
	} {
		tr.Advance(5)
		tr.LongestStall()
		step()
		tr.Advance(5)
		t.Logf("longest wait for a write: %v", tr.LongestStall())
	}
	tr.requireNoFailure(t)
	tr.verify(t, o.Client)
	require.Len(t, o.ranges(tr.loaded, "by_team"), 2)
	require.Len(t, o.ranges(tr.shelf, "global"), 1)
	require.Regexp(t, `(?s)start +serving.*3000000000000000 +serving.*a000000000000000 +serving`, o.run("status"))

	wipe(t, server)
	server.Restart()
	tr.verify(t, operate(t, server).Client)
}

func TestStepsSurviveAKill(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t, "--partitions", "2", "--history", "0")
	tr := startTraffic(t, operate(t, server).Client)
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 6 {
		o := operate(t, server)
		tr.Advance(5)
		var wait func()
		switch team := o.ranges(tr.loaded, "by_team"); round % 4 {
		case 0:
			wait = o.begin(`{"Action":"split","Unit":"%d"}`, o.partition(1).ID)
		case 1:
			wait = o.begin(`{"Action":"merge","Unit":"%d","With":"%d"}`, o.partition(0).ID, o.partition(1).ID)
		case 2:
			wait = o.begin(`{"Action":"split","Unit":%q}`, team[0].ID)
		case 3:
			wait = o.begin(`{"Action":"merge","Unit":%q,"With":%q}`, team[0].ID, team[1].ID)
		}
		time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond) // varies the moment
		server.Kill()
		server.Restart()
		wait()
	}
	tr.Advance(5)
	o := operate(t, server)
	tr.verify(t, o.Client)
	require.Len(t, o.status().Partitions, 2)

	wipe(t, server)
	server.Restart()
	tr.verify(t, operate(t, server).Client)
}

func TestTokensAndExpiryFollowTheirItems(t *testing.T) {
	t.Parallel()
	o := operate(t, harness.Serve(t))
	tb := o.NewTable("pk:N")
	tb.SetTTL("until", true)
	const n = 12
	addOnce := func() {
		for i := range n {
			_, err := o.TransactWriteItems(t.Context(), &dynamodb.TransactWriteItemsInput{
				ClientRequestToken: new(fmt.Sprint("token-", i)),
				TransactItems: []types.TransactWriteItem{{Update: &types.Update{
					TableName: tb.Name, Key: Item{"pk": N(i)}, UpdateExpression: new("ADD n :n"), ExpressionAttributeValues: Item{":n": N(1)},
				}}},
			})
			require.NoError(t, err)
		}
	}
	addOnce()
	for i := range n {
		tb.Put(Item{"pk": N(n + i), "until": N(int(time.Now().Unix()) + 2)})
	}
	o.split(0)
	o.split(0)
	addOnce()
	o.merge(1)
	addOnce()
	harness.Eventually(t, func() error {
		if left := tb.Items(); len(left) > n {
			return fmt.Errorf("%d items have yet to expire", len(left)-n)
		}
		return nil
	})
	require.Equal(t, slices.Repeat([]int{1}, n), numbers(tb.Items(), "n"))
}

func TestPoliciesAreChosenAndKept(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t, "--partitions", "2", "--policy", "fixed")
	o := operate(t, server)
	require.Equal(t, "nothing to do\n", o.run("rebalance", "--dry-run"))
	plan := o.run("rebalance", "--dry-run", "--policy", "proportional")
	require.Equal(t, "split 1 at 4000000000000000\nsplit 2 at c000000000000000\n", plan)
	require.Equal(t, "fixed", o.status().Policy)
	require.Len(t, o.status().Partitions, 2)

	require.Equal(t, plan+"done\n", o.run("rebalance", "--policy", "proportional"))
	require.Len(t, o.status().Partitions, 4)
	server.Restart()
	o = operate(t, server)
	require.Contains(t, o.run("status", "--json"), `"Policy": "proportional"`)
	o.run("rebalance", "--policy", "dynamic", "--count", 1)
	require.Less(t, len(o.status().Partitions), 3)
}

func TestBadOrdersAreRefused(t *testing.T) {
	t.Parallel()
	o := operate(t, harness.Serve(t, "--partitions", "4"))
	tb := o.NewTable("pk:N")
	for want, args := range map[string][]any{
		"There is no partition":   {"partition", "split", 99},
		"names neither":           {"partition", "split", "x"},
		"does not lie inside 1":   {"partition", "split", 1, "--hash", "4"},
		"0000 does not lie":       {"partition", "split", 1, "--hash", "0"},
		"is not a hash":           {"partition", "split", 1, "--hash", "xyz"},
		"needs its table":         {"partition", "split", 1, "--key", "5"},
		"has type N":              {"partition", "split", 1, "--table", *tb.Name, "--key", "five"},
		"1 and 3 are not":         {"partition", "merge", 1, 3},
		"1 and 1 are not":         {"partition", "merge", 1, 1},
		"is not a running writer": {"partition", "move", 1, "nobody"},
		"No other writer":         {"drain", "serve"},
		"must be fixed":           {"rebalance", "--policy", "best"},
		"from 1 to 1024":          {"rebalance", "--count", 5000},
	} {
		result := o.try(args...)
		require.NotZero(t, result.ExitCode, args)
		require.Contains(t, result.Stderr, want)
	}
	require.Equal(t, http.StatusMethodNotAllowed, o.Send(http.MethodGet, "/millrace/partition", "", nil).Status)
	require.Equal(t, http.StatusBadRequest, o.Send(http.MethodPost, "/millrace/partition", "[", nil).Status)
	require.Len(t, o.status().Partitions, 4)
}

func TestStatusShowsSizeLoadAndHotKeys(t *testing.T) {
	t.Parallel()
	o := operate(t, harness.Serve(t))
	tb := o.NewTable("pk:S sk:N")
	harness.Eventually(t, func() error {
		for i := range 50 {
			tb.Put(Item{"pk": S("star\x1b"), "sk": N(i)})
		}
		if status := o.status(); len(status.HotKeys) == 0 || status.Partitions[0].Bytes == 0 || status.Partitions[0].Rate == 0 {
			return fmt.Errorf("no size or load in %+v", status)
		}
		return nil
	})
	require.Contains(t, o.run("status"), `"star\x1b"`)
	metrics := o.Send(http.MethodGet, "/metrics", "", nil).Body
	require.Contains(t, metrics, fmt.Sprintf("millrace_hot_key_requests_per_second{key=\"star\x1b\",table=%q}", *tb.Name))
	require.Regexp(t, `millrace_partition_bytes\{partition="1"\} [1-9]`, metrics)
}

func TestStatusShowsIndexLag(t *testing.T) {
	t.Parallel()
	o := operate(t, harness.Serve(t, "--index-lag", "1h"))
	tb := o.NewTable("pk:S", harness.GSI("global", "g:S"))
	tb.Put(Item{"pk": S("a"), "g": S("b")})
	lag := o.ranges(tb, "global")[0].Holders[0].Lag
	require.Positive(t, lag.LagBytes)
	require.Positive(t, lag.LagSeconds)
	require.Regexp(t, `millrace_index_lag_seconds [\d.]*[1-9]`, o.Send(http.MethodGet, "/metrics", "", nil).Body)
}
