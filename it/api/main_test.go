// Package api_test checks DynamoDB's API through the AWS SDK. Every test runs once against each deployment.
// All tests share its servers, so each makes its own tables and assumes nothing about the others.
//
//	MILLRACE_TEST_DEPLOYMENT=serve go test ./it/api                 one deployment
//	MILLRACE_TEST_ENDPOINT=http://127.0.0.1:8000 go test ./it/api   a running server; sign requests with
//	                                                                MILLRACE_TEST_ACCESS_KEY_ID and MILLRACE_TEST_SECRET_ACCESS_KEY
package api_test

import (
	"os"
	"testing"

	"github.com/millrace-db/millrace/it/harness"
)

var deployment harness.Shared

func TestMain(m *testing.M) {
	os.Exit(deployment.Run(m,
		harness.ServeWith("serve"),
		harness.ServeWith("partitioned", "--partitions", "4"),
		harness.ClusterWith("cluster",
			harness.Shape{Logs: 1, Writers: 2, Indexers: 2, Readers: 1, Routers: 1, Partitions: 4}, "--index-reads", "strong"),
	))
}

// connect returns a client whose index reads are strong in every deployment.
func connect(t testing.TB, options ...harness.ClientOption) *harness.Client {
	t.Helper()
	return deployment.Connect(t, options...)
}

// Item and the constructors of values are used on nearly every line, so they go by short names.
type Item = harness.Item

var (
	S    = harness.S
	B    = harness.B
	Bool = harness.Bool
	Null = harness.Null
	L    = harness.L
	M    = harness.M
	SS   = harness.SS
	NS   = harness.NS
	BS   = harness.BS
)

func N[Number int | int64 | string](n Number) harness.Value { return harness.N(n) }
