// Package damage_test harms the files of real servers. Whatever the harm, Millrace must answer rightly
// or refuse with the cause, and repair must mend it at no more than the cost that it names.
package damage_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

type Item = harness.Item

const (
	damaged   = 6 // the exit code
	itemCount = 20

	streams      = "log/jetstream/LOG/streams/"
	partitionLog = streams + "MILLRACE_PARTITION_1"
	catalogLog   = streams + "MILLRACE_CATALOG"
)

// site is a server with one indexed table, each of whose items was written in a frame of its own.
type site struct {
	*harness.Process
	t     *testing.T
	table *harness.Table
	items []Item
}

func newSite(t *testing.T, flags ...string) *site {
	t.Helper()
	server := harness.Serve(t, flags...)
	s := &site{Process: server, t: t, table: harness.Connect(t, server.URL()).NewLoadTable()}
	s.write(itemCount)
	return s
}

// mark is text that only the i'th item has.
func mark(i int) string { return fmt.Sprintf("<item %03d>", i) }

func numbered(i int) Item {
	return Item{
		"pk": harness.S(fmt.Sprint("key-", i)), "sk": harness.N(i), "version": harness.N(1),
		"team": harness.S(fmt.Sprint("team-", i%3)), "payload": harness.S(mark(i)),
	}
}

func (s *site) write(n int) {
	for range n {
		s.items = append(s.items, numbered(len(s.items)))
		s.table.Put(s.items[len(s.items)-1])
	}
}

// command runs an operator's command, which must succeed.
func (s *site) command(args ...string) {
	s.t.Helper()
	result := harness.Run(s.t, append(args, "--endpoint", s.URL())...)
	require.Zero(s.t, result.ExitCode, result)
}

// path returns the first file that matches a pattern under the data directory.
func (s *site) path(pattern string) string {
	s.t.Helper()
	matches, err := filepath.Glob(filepath.Join(s.Dir, pattern))
	require.NoError(s.t, err)
	require.NotEmpty(s.t, matches, pattern)
	return matches[0]
}

// edit finds text in the first matching file that has it, or if text is empty its middle, and lets change harm it there.
func (s *site) edit(pattern, text string, change func(data []byte, at int) []byte) {
	s.t.Helper()
	matches, err := filepath.Glob(filepath.Join(s.Dir, pattern))
	require.NoError(s.t, err)
	for _, path := range matches {
		data, err := os.ReadFile(path)
		require.NoError(s.t, err)
		at := len(data) / 2
		if text != "" {
			at = bytes.LastIndex(data, []byte(text))
		}
		if at >= 0 {
			require.NoError(s.t, os.WriteFile(path, change(data, at), 0o600))
			return
		}
	}
	s.t.Fatalf("no file %s has %q", pattern, text)
}

func (s *site) flip(pattern, text string) {
	s.t.Helper()
	s.edit(pattern, text, func(data []byte, at int) []byte {
		data[at] ^= 4
		return data
	})
}

func (s *site) truncate(pattern, text string) {
	s.t.Helper()
	s.edit(pattern, text, func(data []byte, at int) []byte { return data[:at] })
}

func (s *site) remove(patterns ...string) {
	s.t.Helper()
	for _, pattern := range patterns {
		require.NoError(s.t, os.RemoveAll(s.path(pattern)))
	}
}

var listening = regexp.MustCompile(`address=(\S+) `)

// probe starts a server that may well exit, and scans the table. A scan that succeeds must be right.
// It returns the refusal, if any, and what verify says.
func (s *site) probe() (refusal string, verdict harness.Result) {
	s.t.Helper()
	output, err := os.Create(filepath.Join(s.t.TempDir(), "output"))
	require.NoError(s.t, err)
	defer output.Close()
	printed := func() string {
		text, err := os.ReadFile(output.Name())
		require.NoError(s.t, err)
		return string(text)
	}
	server := harness.Command(s.t, "millrace", "serve", "--data", s.Dir, "--listen", "127.0.0.1:0")
	server.Stderr = output
	require.NoError(s.t, server.Start())
	var url string
	harness.Eventually(s.t, func() error {
		if match := listening.FindStringSubmatch(printed()); match != nil {
			url = "http://" + match[1]
			return nil
		}
		return fmt.Errorf("not listening: %s", printed())
	})

	page, scanErr := harness.Connect(s.t, url).Scan(s.t.Context(), &dynamodb.ScanInput{TableName: s.table.Name})
	if scanErr == nil {
		harness.RequireItemsInAnyOrder(s.t, s.items, page.Items)
	}
	verdict = harness.Run(s.t, "verify", "--endpoint", url)
	_ = server.Process.Signal(syscall.SIGTERM) // it may have exited
	exit := server.Wait()
	require.NotContains(s.t, printed(), "panic")
	switch {
	case exit != nil:
		lines := strings.Split(strings.TrimSpace(printed()), "\n")
		return lines[len(lines)-1], verdict
	case scanErr != nil:
		return scanErr.Error(), verdict
	}
	return "", verdict
}

// repair requires that the repair works with the flag, if any, and not with a lesser one. It returns what it printed.
func (s *site) repair(flag string) string {
	s.t.Helper()
	for _, consent := range []string{"", "--discard-history", "--accept-loss"} {
		result := harness.Run(s.t, append([]string{"repair", "--data", s.Dir}, strings.Fields(consent)...)...)
		if consent == flag {
			require.Zero(s.t, result.ExitCode, result)
			s.t.Log(result.Stdout)
			return result.Stdout
		}
		require.Equal(s.t, damaged, result.ExitCode, result)
	}
	panic("no such flag: " + flag)
}

// requireWhole starts the server, and requires its items and working writes, also after a rebuild from the log alone.
func (s *site) requireWhole() {
	s.t.Helper()
	for range 2 {
		s.Restart()
		s.write(1)
		harness.RequireItemsInAnyOrder(s.t, s.items, s.table.Items())
		s.table.RequireIndexesMatch()
		s.command("verify")
		s.Stop()
		s.remove("tables", "indexes")
	}
}

func (s *site) verify() harness.Result { return harness.Run(s.t, "verify", "--endpoint", s.URL()) }
