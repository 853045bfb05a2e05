//go:build soak

// Package survey_test times requests to a real server at two sizes of whatever might slow them, to
// show that their cost does not grow with it.
//
//	go test -tags soak ./it/survey -run '^$' -bench . -benchtime 300x
package survey_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/it/harness"
)

// site is a server with one table, keyed on "pk" and "sk".
type site struct {
	*harness.Client
	b     *testing.B
	table string
}

func newSite(b *testing.B, options ...harness.TableOption) *site {
	db := harness.Connect(b, harness.Serve(b).URL())
	return &site{db, b, *db.NewTable("pk:S sk:N", options...).Name}
}

// call sends members to the site's table.
func (s *site) call(operation, members string) {
	reply := s.Call(operation, fmt.Sprintf(`{"TableName":%q,%s}`, s.table, members))
	require.Equal(s.b, http.StatusOK, reply.Status, reply.Body)
}

// time reports a request's latency, for one client.
func (s *site) time(name string, request func(n int)) {
	s.b.Run(name, func(b *testing.B) {
		for n := 0; b.Loop(); n++ {
			request(n)
		}
	})
}

// writeAll sends n write requests in batches.
func (s *site) writeAll(n int, request func(n int) string) {
	const batchSize = 25
	var clients errgroup.Group
	clients.SetLimit(16)
	for first := 0; first < n; first += batchSize {
		clients.Go(func() error {
			var batch []string
			for i := first; i < min(n, first+batchSize); i++ {
				batch = append(batch, request(i))
			}
			reply := s.Call("BatchWriteItem", fmt.Sprintf(`{"RequestItems":{%q:[%s]}}`, s.table, strings.Join(batch, ",")))
			if reply.Body != `{"UnprocessedItems":{}}` {
				return fmt.Errorf("a batch got %.200s", reply.Body)
			}
			return nil
		})
	}
	require.NoError(s.b, clients.Wait())
}

func key(sk int) string { return fmt.Sprintf(`{"pk":{"S":"one"},"sk":{"N":"%d"}}`, sk) }

func item(sk, version int) string {
	return fmt.Sprintf(`{"pk":{"S":"one"},"sk":{"N":"%d"},"g":{"S":"one"},"v":{"N":"%d"},"text":{"S":"%0200d"}}`, sk, version, sk)
}

func putRequest(sk, version int) string { return `{"PutRequest":{"Item":` + item(sk, version) + `}}` }

func query(attribute string, limit int, forward bool) string {
	return fmt.Sprintf(`"KeyConditionExpression":"%s = :one","ExpressionAttributeValues":{":one":{"S":"one"}},"Limit":%d,"ScanIndexForward":%t`,
		attribute, limit, forward)
}

func indexQuery(limit int, forward bool) string {
	return `"IndexName":"index0",` + query("g", limit, forward)
}

func indexes(n int) (options []harness.TableOption) {
	for i := range n {
		options = append(options, harness.GSI(fmt.Sprint("index", i), "g:S v:N"))
	}
	return options
}

func atSizes(b *testing.B, sizes []int, run func(b *testing.B, size int)) {
	for _, size := range sizes {
		b.Run(fmt.Sprint(size), func(b *testing.B) { run(b, size) })
	}
}

func BenchmarkTables(b *testing.B) {
	atSizes(b, []int{10, 1000}, func(b *testing.B, tables int) {
		s := newSite(b, indexes(1)...)
		for range tables - 1 {
			s.table = *s.NewTable("pk:S sk:N", indexes(1)...).Name
			s.call("PutItem", `"Item":`+item(0, 0))
		}
		s.time("PutItem", func(n int) { s.call("PutItem", `"Item":`+item(n, n)) })
		s.time("QueryIndex", func(int) { s.call("Query", indexQuery(20, true)) })
		s.time("DescribeTable", func(int) { s.call("DescribeTable", `"":0`) })
		s.time("ListTables", func(int) { s.call("ListTables", `"Limit":10`) })
		s.time("Status", func(int) { require.Equal(b, http.StatusOK, s.Send(http.MethodGet, "/millrace/status", "", nil).Status) })
		s.time("CreateAndDeleteTable", func(int) {
			s.table = *s.NewTable("pk:S sk:N", indexes(1)...).Name
			s.call("DeleteTable", `"":0`)
		})
	})
}

func BenchmarkIndexes(b *testing.B) {
	atSizes(b, []int{2, 20}, func(b *testing.B, count int) {
		s := newSite(b, indexes(count)...)
		s.time("100PutsThenStrongQuery", func(n int) {
			s.writeAll(100, func(i int) string { return putRequest((100*n+i)%10_000, n) })
			s.call("Query", indexQuery(1, false))
		})
	})
}

func BenchmarkOnePartitionKey(b *testing.B) {
	atSizes(b, []int{1000, 1_000_000}, func(b *testing.B, items int) {
		s := newSite(b)
		s.writeAll(items, func(n int) string { return putRequest(n, 0) })
		anywhere := func(n int) int { return n * 7919 % items }
		s.time("GetItem", func(n int) { s.call("GetItem", `"Key":`+key(anywhere(n))) })
		s.time("PutItem", func(n int) { s.call("PutItem", `"Item":`+item(anywhere(n), 1)) })
		s.time("Query", func(n int) { s.call("Query", query("pk", 20, n%2 == 0)+`,"ExclusiveStartKey":`+key(anywhere(n))) })
	})
}

// A queue that is consumed from the front leaves tombstones before its first item.
func BenchmarkDeletedItems(b *testing.B) {
	atSizes(b, []int{1000, 200_000}, func(b *testing.B, deleted int) {
		s := newSite(b, indexes(1)...)
		s.writeAll(deleted+20, func(n int) string { return putRequest(n, n) })
		s.writeAll(deleted, func(n int) string { return `{"DeleteRequest":{"Key":` + key(n) + `}}` })
		s.time("Query", func(int) { s.call("Query", query("pk", 20, true)) })
		s.time("QueryIndex", func(int) { s.call("Query", indexQuery(20, true)) })
	})
}

// A counter leaves old versions of itself, and tombstones in an index on it.
func BenchmarkOverwrittenItems(b *testing.B) {
	atSizes(b, []int{1000, 50_000}, func(b *testing.B, writes int) {
		s := newSite(b, indexes(1)...)
		s.writeAll(writes, func(n int) string { return putRequest(n%25, n) })
		s.time("Query", func(int) { s.call("Query", query("pk", 20, true)) })
		s.time("QueryBackwards", func(int) { s.call("Query", query("pk", 20, false)) })
		s.time("QueryIndex", func(int) { s.call("Query", indexQuery(20, true)) })
	})
}
