package security_test

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestUnsafeSettingsAreRefused(t *testing.T) {
	t.Parallel()
	password := file(t, natsPassword)
	for name, c := range map[string]struct{ reason, args string }{
		"open log":           {"without credentials", "log --listen 0.0.0.0:0"},
		"open log, no host":  {"without credentials", "log --listen :0"},
		"open routes":        {"without credentials", "log --name a --cluster 0.0.0.0:0 --routes 127.0.0.1:1,127.0.0.1:2,127.0.0.1:3"},
		"cluster of two":     {"at least 3", "log --name a --cluster 127.0.0.1:0 --routes 127.0.0.1:1,127.0.0.1:2"},
		"empty password":     {"holds no password", "log --listen 0.0.0.0:0 --nats-password-file " + file(t, "\n")},
		"only subscribers'":  {"protects nothing", "log --subscriber-password-file " + password},
		"one password twice": {"must differ", "log --nats-password-file " + password + " --subscriber-password-file " + password},
		"open subscribers":   {"--subscriber-password-file", "serve --nats-listen 0.0.0.0:0 --credentials " + credentials(t)},
		"open API":           {"without --credentials", "serve --listen 0.0.0.0:0"},
		"key alone":          {"--tls-cert", "serve --tls-key " + password},
		"bad authority":      {"no PEM certificate", "serve --tls-ca " + password},
		"advertises nothing": {"--advertise", "writer --nats 127.0.0.1:1 --advertise 0.0.0.0"},
		"advertises a URL":   {"--advertise", "writer --nats 127.0.0.1:1 --advertise http://127.0.0.1:1"},
		"malformed URL":      {"malformed URL", "writer --nats nats://user:" + natsPassword + "@127.0.0.1:1"},
	} {
		t.Run(name, func(t *testing.T) {
			args := strings.Fields(c.args)
			requireRefusal(t, c.reason, args[0], args[1:]...)
		})
	}
}

func TestLogAdmitsOnlyItsPassword(t *testing.T) {
	t.Parallel()
	log := startLog(t, "--nats-password-file", file(t, natsPassword), "--log-level", "debug")
	for _, login := range [][2]string{{}, {"millrace"}, {"millrace-changes"}, {"millrace-system"}, {"subscriber"}, {"subscriber", natsPassword}} {
		_, err := nats.Connect(log.Address, nats.UserInfo(login[0], login[1]))
		require.ErrorIs(t, err, nats.ErrAuthorization, login)
	}
	requireRefusal(t, "--nats-password-file", "writer", "--nats", log.Address)
	requireRefusal(t, "--nats-password-file", "writer", "--nats", log.Address, "--nats-password-file", file(t, subscriberPassword))

	writer := harness.Command(t, "millrace", "writer", "--data", t.TempDir(), "--listen", "127.0.0.1:0", "--nats", log.Address)
	writer.Env = append(writer.Env, "MILLRACE_NATS_PASSWORD="+natsPassword)
	require.NoError(t, writer.Start())
	defer func() { _, _ = writer.Process.Kill(), writer.Wait() }()
	js := login(t, log.Address, "millrace", natsPassword)
	harness.Eventually(t, func() error {
		_, err := js.Stream(t.Context(), "MILLRACE_CATALOG")
		return err
	})
	requireNoSecrets(t, log.Log())
}

func TestLogNodeWithAnotherPasswordCannotJoin(t *testing.T) {
	t.Parallel()
	nodes := harness.NewCluster(t, harness.Shape{Logs: 3}).Logs
	for i, password := range []string{natsPassword, subscriberPassword} {
		nodes[i].Args = append(nodes[i].Args, "--nats-password-file", file(t, password), "--health", "127.0.0.1:0", "--log-level", "debug")
		nodes[i].Start()
	}
	logged(t, nodes[0], `(?i)authentication error|authorization violation`)
	health := "http://" + logged(t, nodes[0], `health=(\S+)`)
	require.Zero(t, harness.Run(t, "probe", health+"/healthz").ExitCode)
	require.Contains(t, harness.Run(t, "probe", health+"/readyz").Stderr, "503")
	requireNoSecrets(t, nodes[0].Log()+nodes[1].Log())
}

// Under another name JetStream would delete the streams that it finds, or serve them beside its old cluster.
func TestLogDirectoryKeepsToItsNode(t *testing.T) {
	t.Parallel()
	alone, clustered := startLog(t), harness.NewCluster(t, harness.Shape{Logs: 3}).Logs[0]
	clustered.Start()
	requireRefusal(t, "locked by another process", "log", "--data", alone.Dir)
	requireRefusal(t, "choose another --listen", "log", "--listen", alone.Address)
	alone.Stop()
	clustered.Stop()
	requireRefusal(t, "belongs to a node that runs alone", "log", append(clustered.Args[1:], "--data", alone.Dir)...)
	requireRefusal(t, "--name log-0", "log", "--data", clustered.Dir)
	requireRefusal(t, "--name log-0", "log", append(clustered.Args[1:], "--data", clustered.Dir, "--name", "other")...)
	alone.Start()
	clustered.Start()
}

func TestServiceOnEveryInterfaceAdvertisesOne(t *testing.T) {
	t.Parallel()
	log := startLog(t)
	writer := harness.NewProcess(t, "writer", "millrace", "writer", "--nats", log.Address, "--credentials", credentials(t))
	writer.Address = "0.0.0.0:0"
	writer.Start()
	_, port, err := net.SplitHostPort(writer.Address)
	require.NoError(t, err)
	require.Equal(t, "http://127.0.0.1:"+port, logged(t, writer, `advertising.* url=(\S+)`))
}

func TestSecretsAreGeneratedOnce(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "secrets")
	keys := filepath.Join(dir, "credentials")
	variables := func(profile string) map[string]string {
		require.Equal(t, harness.Result{}, harness.Run(t, "secrets", "init", dir))
		found := map[string]string{}
		for line := range strings.Lines(harness.Run(t, "secrets", "env", "--credentials", keys, "--profile", profile).Stdout) {
			name, value, _ := strings.Cut(strings.TrimPrefix(line, "export "), "=")
			found[name] = strings.Trim(value, "'\n")
		}
		return found
	}
	full, readOnly := variables("default"), variables("read-only")
	require.Equal(t, full, variables("default"))
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, files, 3)
	for _, entry := range files {
		info, err := entry.Info()
		require.NoError(t, err)
		require.Equal(t, os.FileMode(0o600), info.Mode())
	}

	server := harness.Serve(t, "--credentials", keys)
	connect := func(key map[string]string) *harness.Client {
		return harness.Connect(t, server.URL(), harness.WithCredentials(key["AWS_ACCESS_KEY_ID"], key["AWS_SECRET_ACCESS_KEY"]))
	}
	requireWrites(t, connect(full))
	_, err = connect(readOnly).CreateTable(t.Context(), harness.Definition("pk:S"))
	harness.RequireError(t, err, "AccessDeniedException", "")
}
