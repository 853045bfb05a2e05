// Package transfer_test runs millrace import, export and copy against real servers.
package transfer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	h "github.com/millrace-db/millrace/it/harness"
)

var shared h.Shared

func TestMain(m *testing.M) { os.Exit(shared.Run(m, h.ServeWith("serve"))) }

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "rows")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func run(t *testing.T, db *h.Client, command string, table *h.Table, args ...string) h.Result {
	return h.Run(t, append([]string{command, "--endpoint", db.Endpoint, "--table", *table.Name}, args...)...)
}

func succeed(t *testing.T, db *h.Client, command string, table *h.Table, args ...string) h.Result {
	t.Helper()
	result := run(t, db, command, table, args...)
	require.Zero(t, result.ExitCode, result.Stderr)
	return result
}

// fill puts every type of value in a table keyed "pk:S sk:N", and more than a page of items.
func fill(table *h.Table) {
	table.Put(h.Item{
		"pk": h.S("é \"\n"), "sk": h.N("-12345678901234567890.123456789012345678"), "g": h.S("x"), "b": h.B("\x00\xff"), "e": h.S(""),
		"l":  h.L(h.Null(), h.Bool(true), h.M(h.Item{"S": h.S("x")})),
		"ss": h.SS("a", "b"), "ns": h.NS("1", "1e-130"), "bs": h.BS("\x01"),
	})
	for i := range 8 {
		table.Put(h.Item{"pk": h.S(fmt.Sprint(i)), "sk": h.N(i), "big": h.S(strings.Repeat("x", 300_000))})
	}
}

func TestExportThenImportLosesNothing(t *testing.T) {
	db := shared.Connect(t)
	source := db.NewTable("pk:S sk:N")
	fill(source)
	plainTypes := strings.Fields("--type b=B --type ss=SS --type ns=NS --type bs=BS")
	for format, importFlags := range map[string][]string{"dynamodb": nil, "scan": nil, "json": plainTypes, "jsonl": plainTypes} {
		path, restored := filepath.Join(t.TempDir(), "out.gz"), db.NewTable("pk:S sk:N")
		require.Contains(t, succeed(t, db, "export", source, "--format", format, "-o", path, "--parallel", "3").Stderr, "Exported 9 items")
		require.Contains(t, succeed(t, db, "import", restored, append(importFlags, path)...).Stderr, "Imported 9 items")
		h.RequireItemsInAnyOrder(t, source.Items(), restored.Items(), format)
	}
}

func TestImportFromAPipeAndExportToOne(t *testing.T) {
	db := shared.Connect(t)
	table := db.NewTable("id:N")
	command := h.Command(t, "millrace", "import", "--endpoint", db.Endpoint, "--table", *table.Name, "--type", "age=N", "-")
	command.Stdin = strings.NewReader("\ufeffid;zip;age\r\n7;old;1\r\n\r\n7.0;02139;41\r\n")
	output, err := command.CombinedOutput()
	require.NoError(t, err, string(output))
	require.Equal(t, `{"Item":{"age":{"N":"41"},"id":{"N":"7"},"zip":{"S":"02139"}}}`+"\n", succeed(t, db, "export", table).Stdout)
}

func TestABadRowInAnyFileStopsAllWrites(t *testing.T) {
	db := shared.Connect(t)
	table := db.NewTable("id:S", h.GSI("by_rank", "rank:N"))
	good, bad := file(t, "id,rank\na,1\n"), file(t, "id,rank\nb,2\nc,high\n,4\n")
	result := run(t, db, "import", table, good, bad)
	require.NotZero(t, result.ExitCode)
	require.Contains(t, result.Stderr, bad+`: line 3: "rank": "high" is not a number`)
	require.Contains(t, result.Stderr, bad+`: line 4: the key "id" is missing`)
	require.Empty(t, table.Items())

	result = h.Run(t, "import", "--endpoint", db.Endpoint, "--table", "absent", good)
	require.Contains(t, result.Stderr, `has no table named "absent"; create it first`)
}

func TestCopyBringsSchemaAndItemsAndCanBeRunAgain(t *testing.T) {
	from, to := shared.Connect(t), h.Connect(t, h.Serve(t).URL())
	source := from.NewTable("pk:S sk:N", h.GSI("by_g", "g:S", "b"), h.LSI("by_l", "pk:S l2:N", "KEYS_ONLY"), h.Tag("team", "shop"))
	fill(source)
	_, err := from.UpdateTimeToLive(t.Context(), &dynamodb.UpdateTimeToLiveInput{
		TableName: source.Name, TimeToLiveSpecification: &types.TimeToLiveSpecification{AttributeName: new("expires"), Enabled: new(true)},
	})
	require.NoError(t, err)

	copied := to.Table(*source.Name)
	for range 2 {
		require.Regexp(t, `^Copied 9 items`, succeed(t, to, "copy", source, "--from", from.Endpoint).Stderr)
		h.RequireItemsInAnyOrder(t, source.Items(), copied.Items())
		copied.Delete(h.Item{"pk": h.S("1"), "sk": h.N(1)})
	}
	h.RequireItems(t, source.IndexItems("by_g"), copied.IndexItems("by_g"))
	description := copied.Describe()
	require.Equal(t, source.Describe().LocalSecondaryIndexes[0].KeySchema, description.LocalSecondaryIndexes[0].KeySchema)
	tags, err := to.ListTagsOfResource(t.Context(), &dynamodb.ListTagsOfResourceInput{ResourceArn: description.TableArn})
	require.NoError(t, err)
	require.Equal(t, []types.Tag{{Key: new("team"), Value: new("shop")}}, tags.Tags)
	ttl, err := to.DescribeTimeToLive(t.Context(), &dynamodb.DescribeTimeToLiveInput{TableName: copied.Name})
	require.NoError(t, err)
	require.Equal(t, new("expires"), ttl.TimeToLiveDescription.AttributeName)

	other := to.NewTable("pk:S")
	require.Contains(t, run(t, to, "copy", source, "--from", from.Endpoint, "--as", *other.Name).Stderr, "choose another name with --as")
	require.Empty(t, other.Items())
}
