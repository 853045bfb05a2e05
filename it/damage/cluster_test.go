package damage_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestVerifyRaisesNoAlarmUnderWritesAndReshaping(t *testing.T) {
	t.Parallel()
	for _, history := range []string{"24h", "0s"} {
		t.Run(history, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, "--history", history)
			load := harness.Connect(t, s.URL()).NewLoadTable().StartLoad()
			for _, step := range [][]string{{"split", "1"}, {"split", "2"}, {"merge", "5", "3"}} {
				load.Advance(5)
				s.command("verify")
				s.command(append([]string{"partition"}, step...)...)
			}
			s.command("verify")
			require.Empty(t, load.Failures())
		})
	}
}

func TestRepairLeavesARunningOrWholeServerAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	require.Contains(t, harness.Run(t, "repair", "--data", s.Dir, "--accept-loss").Stderr, "locked by another process")
	s.Stop()
	require.Equal(t, "Nothing needs repair.\n", s.repair(""))
}

func TestClusterIsVerifiedAndRepaired(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, harness.Shape{Logs: 3, Writers: 2, Indexers: 1, Readers: 1, Partitions: 1})
	reader := c.Readers[0]
	c.WaitSpread()
	db := harness.Connect(t, reader.URL(), harness.WithIndexReads("strong"))
	s := &site{Process: reader, t: t, table: db.NewLoadTable()}
	s.write(itemCount)
	load := db.NewLoadTable().StartLoad()
	load.Advance(5)
	verdict := s.verify()
	require.Zero(t, verdict.ExitCode, verdict)
	require.Contains(t, verdict.Stdout, "replicas: 3, index ranges: 4")
	load.Stop()

	c.Indexers[0].Stop()
	verdict = s.verify()
	require.Equal(t, 7, verdict.ExitCode, verdict)
	require.Regexp(t, `indexer-\w+ could not be asked`, verdict.Stdout)

	repair := func(p *harness.Process) harness.Result {
		return harness.Run(t, "repair", "--data", p.Dir, "--nats", "nats://"+c.Logs[0].Address, "--discard-history")
	}
	require.Contains(t, repair(reader).Stderr, "is its service still running?")
	c.Writers[0].Stop()
	for _, node := range c.Logs {
		node.Stop()
		(&site{Process: node, t: t}).flip("jetstream/LOG/streams/MILLRACE_PARTITION_1"+block, mark(7))
	}
	for _, node := range c.Logs {
		node.Start()
	}
	harness.Eventually(t, func() error {
		if verdict = s.verify(); verdict.ExitCode != damaged {
			return fmt.Errorf("verify said %+v", verdict)
		}
		return nil
	})
	require.Contains(t, repair(c.Writers[0]).Stderr, "every writer must be stopped")
	c.Writers[1].Stop()
	result := repair(c.Writers[1])
	require.Zero(t, result.ExitCode, result)

	(&site{Process: c.Writers[0], t: t}).remove("tables")
	c.Start()
	c.WaitSpread()
	s.write(1)
	s.command("verify")
	load.Verify(db)
}
