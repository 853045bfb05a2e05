package damage_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// requireRefusal reads a stream from its start, and requires an error before its end.
func requireRefusal(t *testing.T, table *harness.Table, cause string) {
	t.Helper()
	follower := table.Follow()
	var refusal error
	harness.Eventually(t, func() error {
		if refusal = follower.Poll(); refusal == nil {
			return fmt.Errorf("it gave %d records and no error", len(follower.Records))
		}
		return nil
	})
	require.Regexp(t, cause, refusal)
}

func TestDamagedChangeStreamIsNamedAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	const count = 5
	for name, c := range map[string]struct {
		harm  func(s *site, dir string)
		cause string
	}{
		"flipped first":  {func(s *site, dir string) { s.flip(dir+block, mark(0)) }, `message \d is missing`},
		"flipped middle": {func(s *site, dir string) { s.flip(dir+block, mark(2)) }, `message \d is missing`},
		"flipped last":   {func(s *site, dir string) { s.flip(dir+block, mark(count-1)) }, `message 5 is missing`},
		"truncated":      {func(s *site, dir string) { s.truncate(dir+block, mark(3)) }, `message [45] is missing`},
		"truncated without a trace": {
			func(s *site, dir string) { s.truncate(dir+block, mark(3)); s.remove(dir + indexFile) }, `ends at message 3, but had reached 5`,
		},
		"missing": {func(s *site, dir string) { s.remove(dir) }, "not in JetStream"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &site{Process: harness.Serve(t), t: t}
			db := harness.Connect(t, s.URL())
			s.table = db.NewTable("pk:S", harness.Stream(harness.NewAndOld))
			follower := s.table.Follow()
			for n := 1; n <= count; n++ { // a message each
				s.write(1)
				follower.Await(n)
			}
			dir := "log/jetstream/CHANGES/streams/" + filepath.Base(s.path("log/jetstream/CHANGES/streams/*"))
			// The end of another stream makes the relay take a checkpoint, so that it cannot replay what is lost.
			other := db.NewTable("pk:S", harness.Stream(harness.NewAndOld))
			other.Follow().RequireRebuilds()
			other.SetStream(harness.NewAndOld)
			s.Stop()
			c.harm(s, dir)
			s.Restart()

			s.write(1)
			other.Put(numbered(0))
			other.Follow().Await(1)
			requireRefusal(t, s.table, c.cause)
			verdict := s.verify()
			require.Equal(t, damaged, verdict.ExitCode, verdict)
			require.Regexp(t, "of table "+*s.table.Name+" is damaged: .*"+c.cause, verdict.Stdout)
			require.NotContains(t, verdict.Stdout, *other.Name)

			s.table.SetStream("")
			s.table.SetStream(harness.NewAndOld)
			s.write(1)
			require.Len(t, s.table.Follow().Await(1), 1)
		})
	}
}
