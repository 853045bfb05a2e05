package damage_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

const (
	block     = "/msgs/1.blk"
	indexFile = "/msgs/index.db" // without it JetStream forgets how long a stream was
)

func TestDamagedLogIsReplacedFromTheRows(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		harm func(*site)
		flag string
	}{
		"flipped frame":       {func(s *site) { s.flip(partitionLog+block, mark(7)) }, "--discard-history"},
		"truncated":           {func(s *site) { s.truncate(partitionLog+block, mark(15)) }, "--discard-history"},
		"flipped description": {func(s *site) { s.flip(partitionLog+"/meta.inf", "") }, ""},
		// In these nothing proves that the rows are the latest, though they are.
		"truncated without a trace": {func(s *site) { s.truncate(partitionLog+block, mark(15)); s.remove(partitionLog + indexFile) }, "--accept-loss"},
		"missing":                   {func(s *site) { s.remove(partitionLog) }, "--accept-loss"},
		"all logs missing":          {func(s *site) { s.remove("log") }, "--accept-loss"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.Stop()
			c.harm(s)
			if refusal, verdict := s.probe(); verdict.ExitCode != damaged {
				require.Contains(t, refusal, "millrace repair", verdict)
			} else {
				require.Contains(t, verdict.Stdout, "The log of partition 1 has lost")
			}
			s.repair(c.flag)
			s.requireWhole()
		})
	}
}

func TestTableWithAHoleIsNotServed(t *testing.T) {
	t.Parallel()
	cutShort := func(s *site) {
		s.truncate(partitionLog+block, mark(15))
		s.remove(partitionLog + indexFile)
	}
	for name, c := range map[string]struct {
		harm     func(*site)
		from, to int // the items that are lost
		loss     string
	}{
		"flipped frame": {func(s *site) { s.flip(partitionLog+block, mark(7)) }, 7, 8, `partition 1 in message \d+, written after \S+, written before`},
		"truncated":     {cutShort, 15, itemCount, `partition 1 in messages \d+ to \d+, written after`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.Stop()
			c.harm(s)
			s.remove("tables", "indexes", "catalog.json.gz")
			refusal, verdict := s.probe()
			require.Contains(t, refusal, "Partition 1 has stopped: damaged log")
			require.Equal(t, damaged, verdict.ExitCode, verdict)

			require.Regexp(t, c.loss, s.repair("--accept-loss"))
			s.Restart()
			harness.RequireItemsInAnyOrder(t, slices.Delete(slices.Clone(s.items), c.from, c.to), s.table.Items())
			s.table.Put(s.items[c.from:c.to]...)
			s.requireWhole()
		})
	}
}

func TestChangeStreamGoesOnAfterARepair(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	db := harness.Connect(t, s.URL(), harness.WithRetries())
	reply := db.Call("UpdateTable", `{"TableName":"`+*s.table.Name+`","StreamSpecification":{"StreamEnabled":true,"StreamViewType":"KEYS_ONLY"}}`)
	require.Equal(t, 200, reply.Status, reply.Body)
	s.write(3)
	s.Stop()
	s.flip(partitionLog+block, mark(itemCount+1))
	require.Contains(t, s.repair("--discard-history"), "The change records of partition 1")

	s.Restart()
	s.write(2)
	harness.Eventually(t, func() error {
		if metrics := db.Send("GET", "/metrics", "", nil).Body; !strings.Contains(metrics, "millrace_stream_records_total 2\n") {
			return errors.New("the two new changes have not been relayed")
		}
		return nil
	})
}

// withSnapshots splits the partition of a server that keeps no history, which makes the halves take snapshots.
func withSnapshots(t *testing.T) *site {
	s := newSite(t, "--history", "0s")
	s.command("partition", "split", "1")
	harness.Eventually(t, func() error {
		if _, err := os.Stat(filepath.Join(s.Dir, partitionLog)); err == nil {
			return errors.New("the parent is still there")
		}
		return nil
	})
	s.Stop()
	return s
}

func TestDamagedSnapshotIsReplaced(t *testing.T) {
	t.Parallel()
	const snapshot = streams + "MILLRACE_SNAPSHOT_2_*"
	for name, harm := range map[string]func(*site){
		"flipped":   func(s *site) { s.flip(snapshot+block, "") },
		"truncated": func(s *site) { s.truncate(snapshot+block, ""); s.remove(snapshot + indexFile) },
		"missing":   func(s *site) { s.remove(snapshot) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := withSnapshots(t)
			harm(s)
			rows := filepath.Join(t.TempDir(), "tables")
			require.NoError(t, os.Rename(s.path("tables"), rows))
			refusal, verdict := s.probe()
			require.Contains(t, refusal, "Partition 2 has stopped: damaged log")
			require.Contains(t, verdict.Stdout, "The snapshot of partition 2 is not whole")
			require.Contains(t, harness.Run(t, "repair", "--data", s.Dir).Stderr, "--accept-loss")

			s.remove("tables")
			require.NoError(t, os.Rename(rows, filepath.Join(s.Dir, "tables")))
			s.repair("")
			s.requireWhole()
		})
	}
}

func TestDamagedParentIsGivenUp(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.command("partition", "split", "1")
	s.write(5)
	s.Stop()
	s.flip(partitionLog+block, mark(7))
	require.Contains(t, s.repair("--discard-history"), "Partition 1, which had been split or merged, is deleted")
	s.requireWhole()
}

func TestDamagedCatalogIsWrittenAnew(t *testing.T) {
	t.Parallel()
	const definition = "by_version"
	for name, c := range map[string]struct {
		harm func(*site)
		flag string
	}{
		"flipped":   {func(s *site) { s.flip(catalogLog+block, definition) }, ""},
		"truncated": {func(s *site) { s.truncate(catalogLog+block, ""); s.remove(catalogLog + indexFile) }, "--accept-loss"},
		"missing":   {func(s *site) { s.remove(catalogLog) }, "--accept-loss"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.Stop()
			c.harm(s)
			refusal, _ := s.probe()
			require.Contains(t, refusal, "damaged log")
			require.Contains(t, s.repair(c.flag), "The catalog is written anew")
			s.requireWhole()
		})
	}
}

func TestCatalogThatLostATableIsRefusedWithoutACopy(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	late := harness.Connect(t, s.URL()).NewTable("late_key:S")
	late.Put(Item{"late_key": harness.S("a")})
	s.Stop()
	s.truncate(catalogLog+block, "late_key")
	s.remove(catalogLog+indexFile, "catalog.json.gz")
	refusal, _ := s.probe()
	require.Contains(t, refusal, "the catalog ends at version")
	result := harness.Run(t, "repair", "--data", s.Dir, "--accept-loss")
	require.Equal(t, 1, result.ExitCode)
	require.Contains(t, result.Stderr, "restore a backup")
}
