// Package security_test checks who can reach what: passwords, TLS, subscribers' permissions, and
// the refusal of a NATS that could lose writes.
package security_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

const (
	natsPassword       = "s3rvice:p@ss/word%" // with what a URL must escape
	subscriberPassword = "subscr1ber-password"
	accessKey          = "KEY"
	secretKey          = "s3cret-access-key"
)

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func credentials(t *testing.T) string {
	return file(t, "[default]\naws_access_key_id = "+accessKey+"\naws_secret_access_key = "+secretKey+"\n")
}

func passwordFlags(t *testing.T) []string {
	return []string{"--nats-password-file", file(t, natsPassword+"\n"), "--subscriber-password-file", file(t, subscriberPassword)}
}

func startLog(t *testing.T, flags ...string) *harness.Process {
	p := harness.NewProcess(t, "log", "millrace", append([]string{"log"}, flags...)...)
	p.Start()
	return p
}

func startWriter(t *testing.T, flags ...string) *harness.Process {
	p := harness.NewProcess(t, "writer", "millrace", append([]string{"writer"}, flags...)...)
	p.Start()
	return p
}

// requireRefusal runs a server that must stop at once and say why.
func requireRefusal(t *testing.T, reason, command string, flags ...string) {
	t.Helper()
	result := harness.Run(t, append([]string{command, "--data", t.TempDir(), "--listen", "127.0.0.1:0"}, flags...)...)
	require.NotZero(t, result.ExitCode)
	require.Contains(t, result.Stderr, reason)
	requireNoSecrets(t, result.Stderr)
}

func requireNoSecrets(t *testing.T, log string) {
	t.Helper()
	for _, secret := range []string{"s3rvice", subscriberPassword, secretKey} {
		require.NotContains(t, log, secret)
	}
}

// logged waits for a process to log a pattern, and returns its last submatch.
func logged(t *testing.T, p *harness.Process, pattern string) string {
	t.Helper()
	var match []string
	harness.Eventually(t, func() error {
		if match = regexp.MustCompile(pattern).FindStringSubmatch(p.Log()); match == nil {
			return errors.New("no record matches " + pattern)
		}
		return nil
	})
	return match[len(match)-1]
}

func requireWrites(t *testing.T, db *harness.Client) {
	t.Helper()
	table, item := db.NewTable("pk:S", harness.GSI("by_g", "g:S")), harness.Item{"pk": harness.S("a"), "g": harness.S("b")}
	table.Put(item)
	harness.RequireItem(t, item, table.Get(harness.Item{"pk": item["pk"]}))
	table.RequireIndexesMatch()
}
