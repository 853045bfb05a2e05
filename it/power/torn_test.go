// Package power_test checks what a power cut asks of Millrace: that replies wait for the disk, and that a log
// whose last record was being written can be opened.
package power_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// A record that is torn was never synced, so the test takes its write as unacknowledged.
func TestTornLastRecordIsDropped(t *testing.T) {
	t.Parallel()
	const sector = 512
	for name, tear := range map[string]func(record []byte) []byte{
		"within its header":  func(r []byte) []byte { return r[:7] },
		"in the middle":      func(r []byte) []byte { return r[:len(r)/2] },
		"one byte short":     func(r []byte) []byte { return r[:len(r)-1] },
		"all zeros":          func(r []byte) []byte { clear(r); return r },
		"ending in zeros":    func(r []byte) []byte { clear(r[len(r)/2:]); return r },
		"one sector missing": func(r []byte) []byte { clear(r[sector : 2*sector]); return r },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			item := func(key string) harness.Item {
				return harness.Item{"pk": harness.S(key), "g": harness.S(key), "text": harness.S(strings.Repeat("x", 4*sector))}
			}
			server := harness.Serve(t)
			table := harness.Connect(t, server.URL(), harness.WithRetries()).NewTable("pk:S", harness.GSI("by_g", "g:S"))
			table.Put(item("flushed"))
			server.Restart()
			table.Put(item("acknowledged"))
			path, whole := fileWith(t, filepath.Join(server.Dir, "log"), "acknowledged")
			table.Put(item("torn"))
			server.Kill()

			block, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Contains(t, string(block[len(whole):]), "torn")
			require.NoError(t, os.WriteFile(path, append(whole, tear(block[len(whole):])...), 0o600))

			want := []harness.Item{item("flushed"), item("acknowledged")}
			for _, next := range []string{"after", "later"} {
				server.Restart()
				want = append(want, item(next))
				table.Put(item(next))
				harness.RequireItemsInAnyOrder(t, want, table.Items())
				table.RequireIndexesMatch()
				server.Kill()
			}
		})
	}
}

// fileWith returns the block of messages under dir that holds some text.
func fileWith(t *testing.T, dir, text string) (path string, content []byte) {
	require.NoError(t, filepath.WalkDir(dir, func(file string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(file) != ".blk" {
			return err
		}
		data, err := os.ReadFile(file)
		if bytes.Contains(data, []byte(text)) {
			path, content = file, data
		}
		return err
	}))
	require.NotEmpty(t, path, "no block holds %q", text)
	return path, content
}
