package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestHTTPUnknownOperation(t *testing.T) {
	t.Parallel()
	_, err := connect(t).ListGlobalTables(t.Context(), &dynamodb.ListGlobalTablesInput{})
	harness.RequireError(t, err, "UnknownOperationException", `Millrace does not support the operation "DynamoDB_20120810.ListGlobalTables"`)
}

func TestHTTPOversizedRequest(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S")
	_, err := db.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: tb.Name, Item: Item{"pk": S("a"), "v": S(strings.Repeat("x", 17<<20))}})
	harness.RequireError(t, err, "RequestEntityTooLargeException", "16777216 bytes")
	require.Empty(t, tb.Items())
}

// The SDK checks X-Amz-Crc32 itself.
func TestHTTPCompressedReply(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb, want := db.NewTable("pk:S"), Item{"pk": S("a"), "v": S(strings.Repeat("text ", 10_000))}
	tb.Put(want)
	got, err := db.GetItem(t.Context(), &dynamodb.GetItemInput{TableName: tb.Name, Key: Item{"pk": S("a")}, ConsistentRead: new(true)},
		func(o *dynamodb.Options) { o.EnableAcceptEncodingGzip = true })
	require.NoError(t, err)
	harness.RequireItem(t, want, got.Item)
}

func TestHTTPHealthAndMetrics(t *testing.T) {
	t.Parallel()
	db := connect(t)
	db.Call("ListTables", "{}")
	for path, want := range map[string]string{
		"/":        "healthy: ",
		"/healthz": "ok",
		"/readyz":  "ok",
		"/metrics": `millrace_requests_total{operation="ListTables",result="ok"}`,
	} {
		reply := db.Send(http.MethodGet, path, "", nil)
		require.Equal(t, http.StatusOK, reply.Status, path)
		require.Contains(t, reply.Body, want)
	}
}
