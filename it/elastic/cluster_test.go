package elastic_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/it/harness"
	"github.com/millrace-db/millrace/route"
)

func TestAClusterGrowsAndShrinksUnderLoad(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Logs: 1, Writers: 3, Indexers: 3, Readers: 1, Partitions: 6})
	writers, indexers := c.Writers, c.Indexers
	c.Writers, c.Indexers = writers[:2], indexers[:2]
	c.Start()
	c.WaitSpread()
	o := operate(t, c.Readers[0])
	tr := startTraffic(t, o.Client)
	step := func(name string, do func()) {
		tr.LongestStall()
		do()
		tr.Advance(5)
		t.Logf("%s: longest wait for a write: %v", name, tr.LongestStall())
	}

	c.Writers, c.Indexers = writers, indexers
	step("join", func() {
		c.Start()
		c.WaitSpread()
		o.run("rebalance")
	})
	newcomer := o.serviceOf(indexers[2]).ID
	require.True(t, slices.ContainsFunc(o.status().IndexRanges, func(r cluster.RangeStatus) bool { return holds(r, newcomer) }))

	step("split", func() { o.split(0) })
	p := o.partition(1)
	stranger := o.another(writers, p.Owner, p.Standbys[0])
	step("move", func() { o.run("partition", "move", p.ID, stranger) })
	require.Equal(t, stranger, o.partition(1).Owner)
	step("merge across writers", func() { o.merge(0) })

	r := o.ranges(tr.loaded, "by_team")[0]
	stranger = o.another(indexers, r.Holders[0].Service, r.Holders[1].Service)
	step("move an index", func() { o.run("partition", "move", r.ID, stranger, "--from", r.Holders[0].Service) })
	require.True(t, holds(o.ranges(tr.loaded, "by_team")[0], stranger))

	for _, service := range []*harness.Process{writers[0], indexers[0]} {
		step("drain "+service.Name, func() {
			o.run("drain", o.serviceOf(service).ID)
			require.Equal(t, "drained", o.serviceOf(service).State)
			service.Stop()
		})
	}
	tr.requireNoFailure(t)
	tr.verify(t, o.Client)
}

func holds(r cluster.RangeStatus, id catalog.ServiceID) bool {
	return slices.ContainsFunc(r.Holders, func(h cluster.HolderStatus) bool { return h.Service == id })
}

// another returns one of the services that is none of the given ones.
func (o operator) another(services []*harness.Process, not ...catalog.ServiceID) catalog.ServiceID {
	return o.serviceOf(services[slices.IndexFunc(services, func(p *harness.Process) bool { return !slices.Contains(not, o.serviceOf(p).ID) })]).ID
}

func (o operator) process(services []*harness.Process, id catalog.ServiceID) *harness.Process {
	return services[slices.IndexFunc(services, func(p *harness.Process) bool { return p.Running() && o.serviceOf(p).ID == id })]
}

func TestStepsSurviveTheLossOfAWriter(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, harness.Shape{Logs: 1, Writers: 2, Indexers: 1, Readers: 1, Partitions: 2})
	c.WaitSpread()
	o := operate(t, c.Readers[0])
	o.run("rebalance", "--policy", "fixed")
	tr := startTraffic(t, o.Client)
	for round, delay := range []time.Duration{5 * time.Millisecond, 50 * time.Millisecond, 0} {
		tr.Advance(5)
		p := o.partition(1)
		owner := o.process(c.Writers, p.Owner)
		var wait func()
		switch round {
		case 0:
			wait = o.begin(`{"Action":"split","Unit":"%d"}`, p.ID)
		case 1:
			wait = o.begin(`{"Action":"merge","Unit":"%d","With":"%d"}`, o.partition(0).ID, p.ID)
		case 2:
			wait = o.begin(`{"Action":"move","Unit":"%d","To":%q}`, p.ID, p.Standbys[0])
		}
		time.Sleep(delay) // varies the moment
		owner.Kill()
		wait()
		if round == 0 {
			require.Regexp(t, `millrace_takeovers_total\{kind="failover"\} [1-9]`,
				harness.Connect(t, o.process(c.Writers, p.Standbys[0]).URL()).Send(http.MethodGet, "/metrics", "", nil).Body)
		}
		owner.Restart()
		o.run("rebalance")
	}
	tr.Advance(5)
	tr.verify(t, o.Client)

	for _, service := range c.Services() {
		wipe(t, service)
	}
	c.Start()
	tr.verify(t, operate(t, c.Readers[0]).Client)
}

// spy notes where a client's last operation went.
type spy struct {
	aws.HTTPClient
	last *atomic.Value
}

func (s spy) Do(request *http.Request) (*http.Response, error) {
	if !strings.HasPrefix(request.URL.Path, "/millrace/") {
		s.last.Store("http://" + request.URL.Host)
	}
	return s.HTTPClient.Do(request)
}

func TestDirectRouting(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, harness.Shape{Logs: 1, Writers: 2, Routers: 1, Partitions: 2})
	c.WaitSpread()
	o := operate(t, c.Routers[0])
	hashed, ranged := o.NewTable("pk:N"), o.NewTable("pk:N", harness.Tag("millrace:partitioning", "range"))
	var last atomic.Value
	db := dynamodb.New(o.Options(), func(options *dynamodb.Options) {
		options.HTTPClient = spy{options.HTTPClient, &last}
	}, route.Direct)

	// visit adds to an item and queries it, and returns where that went.
	counts := map[string]int{}
	visit := func(tb *harness.Table, key int) string {
		_, err := db.UpdateItem(t.Context(), &dynamodb.UpdateItemInput{
			TableName: tb.Name, Key: Item{"pk": N(key)}, UpdateExpression: new("ADD n :n"), ExpressionAttributeValues: Item{":n": N(1)},
		})
		require.NoError(t, err)
		out, err := db.Query(t.Context(), &dynamodb.QueryInput{
			TableName: tb.Name, KeyConditionExpression: new("#k = :k"), ConsistentRead: new(true),
			ExpressionAttributeNames: map[string]string{"#k": "pk"}, ExpressionAttributeValues: Item{":k": N(key)},
		})
		require.NoError(t, err)
		counts[fmt.Sprint(*tb.Name, key)]++
		require.Equal(t, []int{counts[fmt.Sprint(*tb.Name, key)]}, numbers(out.Items, "n"))
		return last.Load().(string)
	}
	reaches := func(tb *harness.Table, key int, p cluster.PartitionStatus) {
		want := o.process(c.Writers, p.Owner).URL()
		harness.Eventually(t, func() error {
			if got := visit(tb, key); got != want {
				return fmt.Errorf("the request went to %s, not %s", got, want)
			}
			return nil
		})
	}
	// A Scan's two segments are the two partitions.
	for key := range 8 {
		hashed.Put(Item{"pk": N(key)})
	}
	for i := range 2 {
		for _, key := range numbers(hashed.Scan(dynamodb.ScanInput{Segment: new(int32(i)), TotalSegments: new(int32(2)), ConsistentRead: new(true)}), "pk") {
			reaches(hashed, key, o.partition(i))
		}
	}
	p := o.partition(1)
	reaches(ranged, 1, p)

	o.run("partition", "move", p.ID, p.Standbys[0])
	reaches(ranged, 1, o.partition(1))
	o.process(c.Writers, o.partition(1).Owner).Stop()
	visit(ranged, 1)
	reaches(ranged, 1, o.partition(1))
}
