// Package history_test tests reads of the past, backups and point-in-time recovery from outside.
package history_test

import (
	"os"
	"testing"
	"time"

	"github.com/millrace-db/millrace/it/harness"
)

type Item = harness.Item

var (
	S, M = harness.S, harness.M
	N    = harness.N[int]
)

var shared harness.Shared

func TestMain(m *testing.M) {
	os.Exit(shared.Run(m,
		harness.ServeWith("serve", "--partitions", "3"),
		harness.ClusterWith("cluster", harness.Shape{Logs: 1, Writers: 2, Indexers: 1, Routers: 1, Partitions: 3}),
	))
}

func connect(t *testing.T, options ...harness.ClientOption) *harness.Client {
	return shared.Connect(t, append(options, harness.WithIndexReads("strong"))...)
}

func asOf(at time.Time) harness.ClientOption {
	return harness.WithHeader("X-Millrace-As-Of", at.Format(time.RFC3339Nano))
}
