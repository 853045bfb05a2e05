package api_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestAuthWithCredentials(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "credentials")
	require.NoError(t, os.WriteFile(file, []byte(`
[app]
aws_access_key_id = APP
aws_secret_access_key = app-secret

[dashboard]
aws_access_key_id = DASHBOARD
aws_secret_access_key = dashboard-secret
millrace_read_only = true
`), 0o600))
	server, ctx := harness.Serve(t, "--credentials", file), t.Context()
	as := func(id, secret string) *harness.Client {
		return harness.Connect(t, server.URL(), harness.WithCredentials(id, secret))
	}
	tb, want := as("APP", "app-secret").NewTable("pk:S"), Item{"pk": S("a")}
	tb.Put(want)

	dashboard := as("DASHBOARD", "dashboard-secret")
	_, err := dashboard.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: tb.Name, Key: want})
	harness.RequireError(t, err, "AccessDeniedException", "read-only")
	_, err = dashboard.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: tb.Name})
	harness.RequireError(t, err, "AccessDeniedException", "read-only")
	harness.RequireItem(t, want, tb.Via(dashboard).Get(want))

	_, err = as("APP", "dashboard-secret").ListTables(ctx, &dynamodb.ListTablesInput{})
	harness.RequireError(t, err, "InvalidSignatureException", "does not match")
	_, err = as("NOBODY", "app-secret").ListTables(ctx, &dynamodb.ListTablesInput{})
	harness.RequireError(t, err, "UnrecognizedClientException", "security token")
	require.Equal(t, http.StatusOK, dashboard.Send(http.MethodGet, "/metrics", "", nil).Status)
}

func TestAuthRefusesForeignPages(t *testing.T) {
	t.Parallel()
	keyless := harness.Serve(t).URL()
	_, err := harness.Connect(t, keyless, harness.WithHeader("Origin", "https://pages.example")).ListTables(t.Context(), &dynamodb.ListTablesInput{})
	harness.RequireError(t, err, "AccessDeniedException", "Origin")
	_, err = harness.Connect(t, keyless, harness.WithHeader("Origin", keyless)).ListTables(t.Context(), &dynamodb.ListTablesInput{})
	require.NoError(t, err)
}
