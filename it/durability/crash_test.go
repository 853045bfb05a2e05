// Package durability_test checks what millrace serve promises across crashes, restarts and lost files.
package durability_test

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// eachPartitioning runs a test against a server of its own with one partition, and another with several.
func eachPartitioning(t *testing.T, test func(*testing.T, *harness.Process, *harness.Client), flags ...string) {
	for _, partitions := range []string{"1", "4"} {
		t.Run("partitions="+partitions, func(t *testing.T) {
			t.Parallel()
			server := harness.Serve(t, append([]string{"--partitions", partitions}, flags...)...)
			test(t, server, harness.Connect(t, server.URL()))
		})
	}
}

// wipeAllButLog deletes everything of a stopped server that it promises to rebuild.
func wipeAllButLog(t *testing.T, server *harness.Process) {
	entries, err := os.ReadDir(server.Dir)
	require.NoError(t, err)
	require.Greater(t, len(entries), 1, "nothing to delete")
	for _, entry := range entries {
		if entry.Name() != "log" {
			require.NoError(t, os.RemoveAll(filepath.Join(server.Dir, entry.Name())))
		}
	}
}

func TestKillUnderLoadLosesNothing(t *testing.T) {
	eachPartitioning(t, func(t *testing.T, server *harness.Process, db *harness.Client) {
		load := db.NewLoadTable().StartLoad()
		for range 4 {
			load.Advance(40)
			server.Kill()
			server.Restart()
		}
		load.Advance(40)
		load.Verify(db)
	})
}

// A clean stop leaves data on disk, so that the recovery from the kill starts in the middle of the log.
func TestKillAfterCleanRestartLosesNothing(t *testing.T) {
	eachPartitioning(t, func(t *testing.T, server *harness.Process, db *harness.Client) {
		load := db.NewLoadTable().StartLoad()
		load.Advance(50)
		server.Restart()
		load.Advance(50)
		server.Kill()
		load.Stop()
		server.Restart()
		load.Verify(db)
	})
}

func TestEverythingIsRebuiltFromTheLog(t *testing.T) {
	eachPartitioning(t, func(t *testing.T, server *harness.Process, db *harness.Client) {
		table := db.NewLoadTable()
		load := table.StartLoad()
		load.Advance(50)
		table.AddGSI("late", "team:S", "payload")
		table.WaitActive()
		load.Advance(50)
		require.Empty(t, load.Failures())

		// The items of a deleted table are still in the log, and must not come back under its name.
		reused := db.NewTable("pk:S")
		reused.Put(harness.Item{"pk": harness.S("old")})
		_, err := db.DeleteTable(t.Context(), &dynamodb.DeleteTableInput{TableName: reused.Name})
		require.NoError(t, err)
		definition := harness.Definition("pk:S")
		definition.TableName = reused.Name
		harness.Eventually(t, func() error {
			_, err := db.CreateTable(t.Context(), definition)
			return err
		})
		reused.WaitActive()
		survivor := harness.Item{"pk": harness.S("new")}
		reused.Put(survivor)

		items, indexes, before := table.Items(), table.Indexes(), table.Describe()
		server.Stop()
		wipeAllButLog(t, server)
		server.Restart()

		harness.RequireItems(t, items, table.Items())
		harness.RequireItems(t, []harness.Item{survivor}, reused.Items())
		require.Equal(t, indexes, table.Indexes())
		require.Equal(t, before.TableId, table.Describe().TableId)
		require.Equal(t, before.CreationDateTime, table.Describe().CreationDateTime)
		load.Verify(db)
	})
}

func TestPartitionCountIsFixedAtFirstStart(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t, "--partitions", "4")
	db := harness.Connect(t, server.URL())
	load := db.NewLoadTable().StartLoad()
	load.Advance(20)
	server.Args = []string{"serve"}
	server.Restart()
	load.Advance(20)
	load.Verify(db)
}

func TestSIGTERMFinishesRequestsInFlight(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	table := harness.Connect(t, server.URL()).NewTable("pk:S")
	body := fmt.Sprintf(`{"TableName":%q,"Item":{"pk":{"S":"in flight"}}}`, *table.Name)

	conn, err := net.Dial("tcp", server.Address)
	require.NoError(t, err)
	defer conn.Close()
	replies := bufio.NewReader(conn)
	send := func(text string) (status int) {
		_, err := conn.Write([]byte(text))
		require.NoError(t, err)
		response, err := http.ReadResponse(replies, nil)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}
	// The interim reply proves that the server has begun the request before the signal.
	require.Equal(t, http.StatusContinue, send("POST / HTTP/1.1\r\n"+
		"Host: "+server.Address+"\r\n"+
		"Authorization: AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/dynamodb/aws4_request, SignedHeaders=host, Signature=0\r\n"+
		"X-Amz-Date: 20260101T000000Z\r\n"+
		"X-Amz-Target: DynamoDB_20120810.PutItem\r\n"+
		"Content-Type: application/x-amz-json-1.0\r\n"+
		"Expect: 100-continue\r\n"+
		fmt.Sprintf("Content-Length: %d\r\n\r\n", len(body))))

	server.Signal(syscall.SIGTERM)
	harness.Eventually(t, func() error {
		if server.Ready() == nil {
			return errors.New("still ready after SIGTERM")
		}
		return nil
	})
	require.Equal(t, http.StatusOK, send(body))
	require.Zero(t, server.Wait())

	server.Restart()
	harness.RequireItems(t, []harness.Item{{"pk": harness.S("in flight")}}, table.Items())
}
