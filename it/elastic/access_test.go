package elastic_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
	"github.com/millrace-db/millrace/route"
)

func TestAReadOnlyKeyMayLookAndRouteButNotOrder(t *testing.T) {
	t.Parallel()
	keys := filepath.Join(t.TempDir(), "credentials")
	require.NoError(t, os.WriteFile(keys, []byte(`
[operator]
aws_access_key_id = operator
aws_secret_access_key = the-operators-secret
[viewer]
aws_access_key_id = viewer
aws_secret_access_key = the-viewers-own-secret
millrace_read_only = true
`), 0o600))
	server := harness.Serve(t, "--credentials", keys)
	tb := harness.Connect(t, server.URL(), harness.WithCredentials("operator", "the-operators-secret")).NewTable("pk:N")
	// Under another name, the endpoint can be told from the owner that the map gives.
	viewer := harness.Connect(t, strings.Replace(server.URL(), "127.0.0.1", "localhost", 1), harness.WithCredentials("viewer", "the-viewers-own-secret"))
	for _, path := range []string{"status", "map"} {
		require.Equal(t, http.StatusOK, viewer.Send(http.MethodGet, "/millrace/"+path, "", nil).Status)
		require.Contains(t, harness.Connect(t, server.URL()).Send(http.MethodGet, "/millrace/"+path, "", nil).Body, "UnrecognizedClient")
	}
	for _, path := range []string{"partition", "drain", "rebalance"} {
		require.Contains(t, viewer.Send(http.MethodPost, "/millrace/"+path, "{}", nil).Body, "read-only")
	}

	var last atomic.Value
	db := dynamodb.New(viewer.Options(), func(o *dynamodb.Options) { o.HTTPClient = spy{o.HTTPClient, &last} }, route.Direct)
	harness.Eventually(t, func() error {
		_, err := db.GetItem(t.Context(), &dynamodb.GetItemInput{TableName: tb.Name, Key: Item{"pk": N(1)}})
		if require.NoError(t, err); last.Load() != server.URL() {
			return fmt.Errorf("the request went to %s", last.Load())
		}
		return nil
	})
}
