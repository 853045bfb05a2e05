package damage_test

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
)

func TestDamagedStoreIsRebuilt(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(*site){
		"flipped rows":       func(s *site) { s.flip("tables/*.sst", "<item") },
		"flipped entries":    func(s *site) { s.flip("indexes/*.sst", "<item") },
		"truncated file":     func(s *site) { s.truncate("tables/*.sst", "") },
		"missing file":       func(s *site) { s.remove("indexes/*.sst") },
		"flipped manifest":   func(s *site) { s.flip("tables/MANIFEST-*", "leveldb") },
		"missing manifest":   func(s *site) { s.remove("tables/MANIFEST-*") },
		"truncated manifest": func(s *site) { s.truncate("tables/MANIFEST-*", "") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.Stop()
			harm(s)
			refusal, verdict := s.probe()
			if refusal != "" {
				require.Contains(t, refusal, "millrace repair")
			}
			if printed := s.repair(""); verdict.ExitCode != 0 { // Pebble may fall back on an earlier state, which is sound
				require.Contains(t, printed, "REPAIRED")
				require.DirExists(t, s.path("*.aside-*"))
			}
			s.requireWhole()
		})
	}
}

// Checksums cannot see this: the store is sound, and wrong.
func TestDivergedStoreIsNamedAndRebuilt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		dir     string
		space   int // among those of users
		corrupt func(row []byte) []byte
		finding string
	}{
		{"tables", 0, func([]byte) []byte { return nil }, `Table \S+ in partition 1 on \S+ at position \d+ has 19 rows, where the log implies 20`},
		{"tables", 1, func(row []byte) []byte { return append(row[:len(row)-1], row[len(row)-1]^1) }, `Index local of table \S+ in partition 1 .* not all are those`},
		{"indexes", 0, func([]byte) []byte { return nil }, `index by_team of table \S+ \(range \d+\) on \S+ has 19 rows`},
	} {
		t.Run(c.dir, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.table.RequireIndexesMatch()
			s.Stop()
			db, err := store.Open(store.Config{Dir: s.path(c.dir), MemTable: 1 << 20, Logger: slog.New(slog.DiscardHandler)})
			require.NoError(t, err)
			spaces, err := db.Spaces()
			require.NoError(t, err)
			batch := db.NewBatch()
			require.NoError(t, db.Rows(spaces[c.space], schema.Everything(), func(key schema.Key, row []byte) error {
				batch.Set(spaces[c.space], key, c.corrupt(append([]byte(nil), row...)))
				return store.Stop
			}))
			require.NoError(t, batch.Commit())
			require.NoError(t, db.Close())

			s.Restart()
			verdict := s.verify()
			require.Equal(t, damaged, verdict.ExitCode, verdict)
			require.Regexp(t, c.finding, verdict.Stdout)
			s.Stop()
			require.Regexp(t, c.finding, s.repair(""))
			s.requireWhole()
		})
	}
}
