package power_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	smithy "github.com/aws/smithy-go/middleware"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/it/harness"
)

func TestNoReplyPrecedesItsSync(t *testing.T) {
	if _, err := exec.LookPath("strace"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs strace")
	}
	t.Run("serve", func(t *testing.T) {
		t.Parallel()
		server := harness.NewProcess(t, "serve", "millrace", "serve", "--partitions", "2")
		requireSyncs(t, server, []*harness.Process{server})
	})
	t.Run("quorum of three", func(t *testing.T) {
		t.Parallel()
		c := harness.NewCluster(t, harness.Shape{Logs: 3, Writers: 1, Partitions: 2})
		requireSyncs(t, c.Writers[0], c.Logs)
	})
}

// requireSyncs sends writes to front. Before each reply leaves it, most of the logs must have written the
// request's key to a file and then synced that file.
func requireSyncs(t *testing.T, front *harness.Process, logs []*harness.Process) {
	processes := slices.Compact(append(slices.Clone(logs), front))
	traces := map[*harness.Process]string{}
	for _, p := range processes {
		traces[p] = t.TempDir()
		// Syncs are slowed, so that a reply which does not wait for one cannot follow it by luck.
		p.Wrapper = []string{
			"strace", "-D", "-ff", "--seccomp-bpf", "-ttt", "-T", "-y", "-s", "65536", "-o", filepath.Join(traces[p], "thread"),
			"-e", "trace=write,pwrite64,fsync,fdatasync", "-e", "inject=fsync,fdatasync:delay_enter=10000",
		}
		p.Start()
	}
	front.WaitReady()
	db := harness.Connect(t, front.URL(), harness.WithRetries())
	table := db.NewTable("pk:S")

	const clients, rounds = 4, 3
	receipts := make([]receipt, clients*rounds*len(writes))
	var group errgroup.Group
	group.SetLimit(clients)
	for i := range receipts {
		group.Go(func() error {
			key := fmt.Sprintf("key-%04d", i)
			metadata, err := writes[i%len(writes)](t.Context(), db, table.Name, harness.Item{"pk": harness.S(key)})
			id, _ := middleware.GetRequestIDMetadata(metadata)
			receipts[i] = receipt{key, id}
			return err
		})
	}
	require.NoError(t, group.Wait())

	calls := map[*harness.Process][]call{}
	for _, p := range slices.Backward(processes) {
		p.Stop() // strace holds the server's output open, so this waits for it too
		calls[p] = readTrace(t, traces[p])
	}
	for _, r := range receipts {
		require.NotEmpty(t, r.requestID)
		reply := slices.IndexFunc(calls[front], func(c call) bool { return strings.Contains(c.data, r.requestID) })
		require.NotEqual(t, -1, reply, "the reply for %s is not in the trace", r.key)
		copies := 0
		for _, p := range logs {
			if syncedBy(calls[p], r.key, calls[front][reply].began) {
				copies++
			}
		}
		require.Greater(t, copies, len(logs)/2, "%s was acknowledged with too few synced copies", r.key)
	}
	t.Logf("%d replies followed their syncs", len(receipts))
}

type receipt struct{ key, requestID string }

var writes = []func(ctx context.Context, db *harness.Client, table *string, key harness.Item) (smithy.Metadata, error){
	func(ctx context.Context, db *harness.Client, table *string, key harness.Item) (smithy.Metadata, error) {
		out, err := db.PutItem(ctx, &dynamodb.PutItemInput{TableName: table, Item: key})
		return orZero(out).ResultMetadata, err
	},
	func(ctx context.Context, db *harness.Client, table *string, key harness.Item) (smithy.Metadata, error) {
		out, err := db.UpdateItem(ctx, &dynamodb.UpdateItemInput{TableName: table, Key: key, UpdateExpression: new("SET twin = if_not_exists(twin, :k)"),
			ExpressionAttributeValues: harness.Item{":k": key["pk"]}})
		return orZero(out).ResultMetadata, err
	},
	func(ctx context.Context, db *harness.Client, table *string, key harness.Item) (smithy.Metadata, error) {
		out, err := db.BatchWriteItem(ctx, &dynamodb.BatchWriteItemInput{
			RequestItems: map[string][]types.WriteRequest{*table: {{PutRequest: &types.PutRequest{Item: key}}}},
		})
		return orZero(out).ResultMetadata, err
	},
	func(ctx context.Context, db *harness.Client, table *string, key harness.Item) (smithy.Metadata, error) {
		out, err := db.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{
			TransactItems: []types.TransactWriteItem{{Put: &types.Put{TableName: table, Item: key}}},
		})
		return orZero(out).ResultMetadata, err
	},
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// call is a system call that succeeded.
type call struct {
	name, file, data string
	began, ended     time.Duration // since 1970
}

// syncedBy reports whether a write of some text to a file was followed by a whole sync of that file before a deadline.
func syncedBy(calls []call, text string, deadline time.Duration) bool {
	return slices.ContainsFunc(calls, func(write call) bool {
		return filepath.Ext(write.file) == ".blk" && strings.Contains(write.data, text) && slices.ContainsFunc(calls, func(sync call) bool {
			return strings.HasSuffix(sync.name, "sync") && sync.file == write.file && write.ended <= sync.began && sync.ended <= deadline
		})
	})
}

var traceLine = regexp.MustCompile(`(?m)^([\d.]+) (\w+)\(\d+<([^>]*)>(.*) = \d+ (?:\(DELAYED\) )?<([\d.]+)>$`)

func readTrace(t *testing.T, dir string) (calls []call) {
	seconds := func(text string) time.Duration {
		d, err := time.ParseDuration(text + "s")
		require.NoError(t, err)
		return d
	}
	threads, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	for _, thread := range threads {
		text, err := os.ReadFile(thread)
		require.NoError(t, err)
		for _, m := range traceLine.FindAllStringSubmatch(string(text), -1) {
			calls = append(calls, call{name: m[2], file: m[3], data: m[4], began: seconds(m[1]), ended: seconds(m[1]) + seconds(m[5])})
		}
	}
	return calls
}
