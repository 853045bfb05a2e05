// Package examples_test runs the samples in examples/ with their real tools. One whose tool is missing is skipped.
package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
	"github.com/millrace-db/millrace/millracetest"
)

// sample is one directory of examples/, with a server that is the only endpoint its tools know.
type sample struct {
	*millracetest.Server
	t   *testing.T
	dir string
	env []string
}

// open skips the test unless the command probe succeeds in the sample's directory.
func open(t *testing.T, name string, probe ...string) *sample {
	t.Parallel()
	s := &sample{t: t, dir: filepath.Join(harness.Root(t), "examples", name), Server: millracetest.New(t)}
	s.env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "AWS_") }),
		"MILLRACE_ENDPOINT="+s.URL, "AWS_ENDPOINT_URL="+s.URL, "TF_VAR_endpoint="+s.URL, "CHECKPOINT_DISABLE=1",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull)
	if err := s.command(probe).Run(); err != nil {
		t.Skipf("%s: %v; see examples/README.md", strings.Join(probe, " "), err)
	}
	_, err := os.ReadDir(s.dir) // so that a change to the sample reruns a cached test
	require.NoError(t, err)
	return s
}

func (s *sample) command(args []string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// run requires success, and returns the standard output.
func (s *sample) run(args ...string) string {
	s.t.Helper()
	cmd := s.command(args)
	cmd.Stderr = s.t.Output()
	text, err := cmd.Output()
	require.NoError(s.t, err, "%s\n%s", args, text)
	return string(text)
}

func (s *sample) requireNoTables() {
	list, err := s.ListTables(s.t.Context(), &dynamodb.ListTablesInput{})
	require.NoError(s.t, err)
	require.Empty(s.t, list.TableNames)
}

func TestAWSCLI(t *testing.T) {
	s := open(t, "aws-cli", "aws", "--version")
	require.Equal(t, "Folk songs, fetched one to a page:\nGreensleeves\nShenandoah\nPlayed:\nShenandoah\n"+
		"Changes:\nINSERT\tGreensleeves\nINSERT\tShenandoah\nMODIFY\tShenandoah\n", s.run("./tour.sh"))
	s.requireNoTables()
}

func TestModellingPageShowsWhatItsCommandsPrint(t *testing.T) {
	s := open(t, "aws-cli", "aws", "--version")
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "modelling.md"))
	require.NoError(t, err)
	blocks := map[string]string{}
	for _, block := range regexp.MustCompile("(?s)```(sh|text)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		blocks[block[1]] += block[2]
	}
	s.env = append(s.env, "PATH="+filepath.Dir(harness.Binary(t, "millrace"))+":"+os.Getenv("PATH"))
	require.Equal(t, blocks["text"], s.run("bash", "-ec", blocks["sh"]))
	s.requireNoTables()
}

func TestBoto3(t *testing.T) {
	s := open(t, "boto3", "python3", "-c", "import boto3.session")
	require.Equal(t, "Order 7: shipped then refused\n99 open orders, worth 1979.01\n", s.run("python3", "orders.py"))
	s.requireNoTables()
}

func TestJavaScript(t *testing.T) {
	s := open(t, "javascript", "node", "-e", `require.resolve("electrodb")`)
	require.Equal(t, "Finish dig: done then ConditionalCheckFailed\nOpen: flood, line\nFinished 1 of 3\n", s.run("node", "tasks.js"))
	s.requireNoTables()
}

func TestOpenTofu(t *testing.T) {
	if os.Getenv("TF_CLI_CONFIG_FILE") == "" {
		t.Skip("TF_CLI_CONFIG_FILE must name a mirror of the AWS provider; see examples/README.md")
	}
	s := open(t, "opentofu", "tofu", "version")
	definition, err := os.ReadFile(filepath.Join(s.dir, "main.tf"))
	require.NoError(t, err)
	s.dir = t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "main.tf"), definition, 0o600))

	// converge applies the definition, and requires that a second plan is empty.
	converge := func(summary string, indexes []string, view types.StreamViewType) {
		require.Contains(t, s.run("tofu", "apply", "-auto-approve", "-no-color"), summary)
		s.run("tofu", "plan", "-detailed-exitcode", "-no-color")
		described, err := s.DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: new("tofu-orders")})
		require.NoError(t, err)
		var names []string
		for _, index := range described.Table.GlobalSecondaryIndexes {
			names = append(names, *index.IndexName)
		}
		require.ElementsMatch(t, indexes, names)
		require.Equal(t, view, described.Table.StreamSpecification.StreamViewType)
	}
	s.run("tofu", "init")
	converge("1 added, 0 changed, 0 destroyed", []string{"by_customer", "by_stage"}, types.StreamViewTypeNewAndOldImages)
	s.env = append(s.env, `TF_VAR_indexes=["customer", "courier"]`, "TF_VAR_stream_view=KEYS_ONLY", "TF_VAR_recovery_days=14")
	converge("0 added, 1 changed, 0 destroyed", []string{"by_customer", "by_courier"}, types.StreamViewTypeKeysOnly)
	s.run("tofu", "destroy", "-auto-approve")
	s.requireNoTables()
}
