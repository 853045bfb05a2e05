//go:build compose

// Package compose_test brings up compose.yaml, under a project name, an image and a port of its own.
// It needs `docker compose`. Set MILLRACE_GO_IMAGE to build on that image, and not on a stand-in.
package compose_test

import (
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func command(t *testing.T, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = harness.Root(t), os.Environ()
	return cmd
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, stdout, &stderr)
	return strings.TrimSpace(string(stdout))
}

func compose(t *testing.T, args ...string) string {
	t.Helper()
	return output(t, command(t, "docker", append([]string{"compose"}, args...)...))
}

// up returns once every container is healthy.
func up(t *testing.T) {
	t.Helper()
	compose(t, "up", "--detach", "--wait", "--wait-timeout", "180")
}

// start brings up a new stack and returns its endpoint.
func start(t *testing.T) string {
	project := "millrace-test-" + strings.ToLower(rand.Text()[:8])
	_, port, _ := strings.Cut(harness.FreeAddress(t), ":")
	t.Setenv("COMPOSE_PROJECT_NAME", project)
	t.Setenv("MILLRACE_IMAGE", project)
	t.Setenv("MILLRACE_INDEX_READS", "strong") // which the API tests assume
	t.Setenv("MILLRACE_PORT", port)
	if os.Getenv("MILLRACE_GO_IMAGE") == "" {
		importStandIn(t, project+"-go")
		t.Setenv("MILLRACE_GO_IMAGE", project+"-go")
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(compose(t, "logs", "--tail", "100"))
		}
		compose(t, "down", "--volumes", "--rmi", "all", "--timeout", "0")
	})
	up(t)
	return "http://127.0.0.1:" + port
}

// awsKey reads the output of the documented command.
func awsKey(t *testing.T) (id, secret string) {
	script := `eval "$(docker compose exec -T router millrace secrets env)" && echo $AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY`
	id, secret, _ = strings.Cut(output(t, command(t, "sh", "-c", script)), " ")
	require.NotEmpty(t, secret)
	return id, secret
}

func TestStack(t *testing.T) {
	endpoint := start(t)
	id, secret := awsKey(t)
	connect := func(t *testing.T) *harness.Client {
		return harness.Connect(t, endpoint, harness.WithCredentials(id, secret))
	}

	t.Run("is closed to others", func(t *testing.T) {
		_, err := harness.Connect(t, endpoint).ListTables(t.Context(), nil)
		harness.RequireError(t, err, "UnrecognizedClientException", "")
		require.NotContains(t, compose(t, "logs"), secret)
		inspect := func(format string) []string {
			args := append([]string{"inspect", "--format", format}, strings.Fields(compose(t, "ps", "--all", "--quiet"))...)
			return strings.Fields(output(t, command(t, "docker", args...)))
		}
		require.Equal(t, []string{"[127.0.0.1]"}, inspect("{{range .HostConfig.PortBindings}}{{range .}}[{{.HostIp}}]{{end}}{{end}}"))
		require.Subset(t, []string{"65532:65532"}, inspect("{{.Config.User}}"))
		t.Log("image bytes:", output(t, command(t, "docker", "inspect", "--format", "{{.Size}}", os.Getenv("MILLRACE_IMAGE"))))
	})

	t.Run("passes the API tests", func(t *testing.T) {
		tests := command(t, "go", "test", "-count=1", "-timeout", "5m", "./it/api")
		tests.Env = append(tests.Env,
			"MILLRACE_TEST_ENDPOINT="+endpoint, "MILLRACE_TEST_ACCESS_KEY_ID="+id, "MILLRACE_TEST_SECRET_ACCESS_KEY="+secret)
		output(t, tests)
	})

	t.Run("loses nothing", func(t *testing.T) {
		load := connect(t).NewLoadTable().StartLoad()
		load.Advance(20)
		for _, victim := range []string{"writer-1", "writer-2", "indexer-1", "reader-1", "log-1", "log-2", "log-3", "router"} {
			load.LongestStall()
			compose(t, "kill", victim)
			if victim != "router" {
				load.Advance(20)
			}
			up(t)
			load.Advance(20)
			t.Logf("%s killed: writes stalled for at most %v", victim, load.LongestStall())
		}

		// A log node that has lost its disk copies from the others, and then helps to carry the loss of one.
		compose(t, "kill", "log-1")
		compose(t, "rm", "--force", "log-1")
		output(t, command(t, "docker", "volume", "rm", os.Getenv("COMPOSE_PROJECT_NAME")+"_log-1"))
		up(t)
		compose(t, "kill", "log-2")
		load.Advance(20)

		compose(t, "kill")
		load.Stop()
		compose(t, "down") // keeps the volumes
		up(t)
		load.Verify(connect(t))
	})
}
