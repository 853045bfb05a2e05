package damage_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// smallDisk gives a process that has not started a disk of its own, most of it taken by a file whose path it returns.
func smallDisk(t *testing.T, p *harness.Process) (ballast string) {
	t.Helper()
	if err := syscall.Mount("tmpfs", p.Dir, "tmpfs", 0, "size=32m"); err != nil {
		t.Skipf("cannot mount a small disk: %v", err)
	}
	t.Cleanup(func() {
		p.Kill()
		require.NoError(t, syscall.Unmount(p.Dir, syscall.MNT_DETACH))
	})
	ballast = filepath.Join(p.Dir, "ballast")
	require.NoError(t, os.WriteFile(ballast, make([]byte, 24<<20), 0o600))
	return ballast
}

// fill writes until a write is refused, and returns the refusal.
func (s *site) fill(db *harness.Client) error {
	for {
		next := numbered(len(s.items))
		next["filling"] = harness.S(strings.Repeat("x", 4<<10))
		if _, err := db.PutItem(s.t.Context(), &dynamodb.PutItemInput{TableName: s.table.Name, Item: next}); err != nil {
			return err
		}
		s.items = append(s.items, next)
	}
}

func (s *site) requireReads(db *harness.Client) {
	s.t.Helper()
	harness.RequireItemsInAnyOrder(s.t, s.items, s.table.Items())
	var gets []types.TransactGetItem
	for _, item := range s.items[:8] {
		gets = append(gets, types.TransactGetItem{Get: &types.Get{TableName: s.table.Name, Key: harness.Pick(item, []string{"pk", "sk"})}})
	}
	_, err := db.TransactGetItems(s.t.Context(), &dynamodb.TransactGetItemsInput{TransactItems: gets})
	require.NoError(s.t, err)
}

func (s *site) awaitWrites(db *harness.Client) {
	s.t.Helper()
	s.items = append(s.items, numbered(len(s.items)))
	harness.Eventually(s.t, func() error {
		_, err := db.PutItem(s.t.Context(), &dynamodb.PutItemInput{TableName: s.table.Name, Item: s.items[len(s.items)-1]})
		return err
	})
}

func TestFullDiskRefusesWritesAndServesReads(t *testing.T) {
	t.Parallel()
	server := harness.NewProcess(t, "serve", "millrace", "serve", "--partitions", "2")
	ballast := smallDisk(t, server)
	server.Restart()
	db := harness.Connect(t, server.URL())
	s := &site{Process: server, t: t, table: db.NewLoadTable()}

	harness.RequireError(t, s.fill(db), "ServiceUnavailableException", "Nothing was written, because the disk of serve is nearly full")
	require.Contains(t, db.Send("GET", "/metrics", "", nil).Body, "\nmillrace_disk_full 1")
	s.requireReads(db)
	server.Restart()
	db = harness.Connect(t, server.URL())
	s.table = s.table.Via(db)
	s.requireReads(db)

	require.NoError(t, os.Remove(ballast))
	s.awaitWrites(db)
	s.requireWhole()
}

func TestDiskFilledByAnotherProgram(t *testing.T) {
	t.Parallel()
	server := harness.NewProcess(t, "serve", "millrace", "serve")
	ballast := smallDisk(t, server)
	server.Restart()
	db := harness.Connect(t, server.URL())
	s := &site{Process: server, t: t, table: db.NewLoadTable()}
	s.write(itemCount)

	file, err := os.OpenFile(ballast, os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = io.Copy(file, strings.NewReader(strings.Repeat("x", 16<<20)))
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.NoError(t, file.Close())
	harness.Eventually(t, func() error {
		if metrics := db.Send("GET", "/metrics", "", nil).Body; !strings.Contains(metrics, "\nmillrace_disk_full 1") {
			return fmt.Errorf("not noticed: %s", metrics)
		}
		return nil
	})
	harness.RequireError(t, s.fill(db), "ServiceUnavailableException", "0 B is free")
	s.requireReads(db)

	require.NoError(t, os.Remove(ballast))
	s.awaitWrites(db)
	s.requireWhole()
}

func TestFullDiskOfALogNode(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Logs: 1, Writers: 1, Partitions: 1})
	ballast := smallDisk(t, c.Logs[0])
	c.Start()
	db := harness.Connect(t, c.Writers[0].URL())
	s := &site{Process: c.Writers[0], t: t, table: db.NewTable(harness.LoadKey)}

	harness.RequireError(t, s.fill(db), "ServiceUnavailableException", "the disk of a log node is nearly full")
	s.requireReads(db)
	require.NoError(t, os.Remove(ballast))
	s.awaitWrites(db)
	s.requireReads(db)
	s.command("verify")
}
