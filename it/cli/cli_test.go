// Package cli_test checks what the binaries show a person or a script.
package cli_test

import (
	"bufio"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func output(t *testing.T, env []string, binary string, args ...string) string {
	cmd := harness.Command(t, binary, args...)
	cmd.Env = append(cmd.Env, env...)
	text, err := cmd.CombinedOutput()
	require.NoError(t, err, string(text))
	return string(text)
}

func TestEveryBinaryExplainsItself(t *testing.T) {
	t.Parallel()
	for _, binary := range []string{"millrace", "writer", "indexer", "reader"} {
		require.Regexp(t, `^`+binary+` \S+ go1\.\S+ \w+/\w+\n$`, output(t, nil, binary, "--version"))
		require.Contains(t, output(t, []string{"MILLRACE_VERSION=v1"}, binary, "--help"), "Examples:")
	}
	require.Contains(t, output(t, nil, "millrace"), "Commands:")
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	require.Regexp(t, `^complete -C /\S+ millrace\n$`, output(t, []string{"SHELL=/bin/bash"}, "millrace", "completion"))
	require.Equal(t, "serve\n", output(t, []string{"COMP_LINE=millrace ser"}, "millrace"))
	require.Equal(t, "eventual\n", output(t, []string{"COMP_LINE=millrace serve --index-reads ev"}, "millrace"))
}

func TestFailuresHaveACodeAndAdvice(t *testing.T) {
	t.Parallel()
	secrets := t.TempDir()
	output(t, nil, "millrace", "secrets", "init", secrets)
	open, guarded := harness.Serve(t), harness.Serve(t, "--credentials", secrets+"/credentials")
	const anyPort = "--listen=127.0.0.1:0"
	for _, c := range []struct {
		code   int
		advice string
		args   []string
	}{
		{1, "missing", []string{"export", "--endpoint", open.URL(), "--table", "missing"}},
		{2, `"millrace serve --help"`, []string{"serve", "--lisen", "x"}},
		{2, `did you mean "serve"`, []string{"serv"}},
		{2, "at least 256MiB", []string{"serve", anyPort, "--temp", "--memory", "1MB"}},
		{2, "cannot go with --data", []string{"serve", anyPort, "--temp", "--data", open.Dir}},
		{2, "must name a directory", []string{"serve", anyPort, "--data", ""}},
		{2, "must name a directory", []string{"log", anyPort, "--data", ""}},
		{2, "must be a URL", []string{"probe", "localhost/readyz"}},
		{3, "millrace serve", []string{"status", "--endpoint", "http://" + harness.FreeAddress(t)}},
		{4, "AWS_ACCESS_KEY_ID", []string{"status", "--endpoint", guarded.URL()}},
		{4, "AWS_ACCESS_KEY_ID", []string{"demo", "--endpoint", guarded.URL()}},
		{5, "another --listen", []string{"serve", "--temp", "--listen", open.Address}},
		{5, "another --nats-listen", []string{"serve", anyPort, "--temp", "--nats-listen", open.Address}},
		{5, "another --listen", []string{"log", "--data", t.TempDir(), "--listen", open.Address}},
		{5, "another --data", []string{"serve", anyPort, "--data", open.Dir}},
	} {
		t.Run(c.args[0], func(t *testing.T) {
			result := harness.Run(t, c.args...)
			require.Contains(t, result.Stderr, c.advice)
			require.Equal(t, c.code, result.ExitCode, result.Stderr)
			require.Empty(t, result.Stdout)
		})
	}
}

func TestServiceWithoutALogSaysWhatToCheck(t *testing.T) {
	t.Parallel()
	writer := harness.NewProcess(t, "writer", "writer", "--nats", "nats://"+harness.FreeAddress(t))
	writer.Start()
	harness.Eventually(t, func() error {
		if !strings.Contains(writer.Log(), "check --nats") {
			return errors.New("no advice yet")
		}
		return nil
	})
	writer.Stop()
}

func TestTemporaryServerPrintsItsURLAndLeavesNothing(t *testing.T) {
	t.Parallel()
	temp := t.TempDir()
	cmd := harness.Command(t, "millrace", "serve")
	cmd.Env = append(cmd.Env, "TMPDIR="+temp, "MILLRACE_TEMP=true", "MILLRACE_LISTEN=127.0.0.1:0")
	cmd.Dir = temp
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	url, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)

	harness.Connect(t, strings.TrimSpace(url)).NewTable("pk:S").Put(harness.Item{"pk": harness.S("at once")})

	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, cmd.Wait())
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestDemoTouchesOnlyItsOwnTables(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	db := harness.Connect(t, server.URL())
	demo := func(args ...string) harness.Result {
		return harness.Run(t, append([]string{"demo", "--endpoint", server.URL()}, args...)...)
	}
	tables := func() []string {
		list, err := db.ListTables(t.Context(), &dynamodb.ListTablesInput{})
		require.NoError(t, err)
		return list.TableNames
	}

	require.Contains(t, demo().Stdout, "Loaded 167 items")
	openings, err := db.Scan(t.Context(), &dynamodb.ScanInput{TableName: new("demo-forum"), IndexName: new("by_board")})
	require.NoError(t, err)
	require.EqualValues(t, 9, openings.Count)
	require.Contains(t, demo().Stderr, "millrace demo --remove")
	require.Zero(t, demo("--remove").ExitCode)
	require.Empty(t, tables())

	db.Call("CreateTable", `{"TableName": "demo-scores", "BillingMode": "PAY_PER_REQUEST",
		"KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}], "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}]}`)
	require.Contains(t, demo("--remove").Stderr, "not made by the demo")
	require.Equal(t, []string{"demo-scores"}, tables())
}
