package client

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	_ = os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	m.Run()
}

var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, r.URL.RequestURI()+" "+r.Header.Get("Authorization"))
})

func status(t *testing.T, endpoint string) (string, error) {
	c, err := New(t.Context(), endpoint)
	require.NoError(t, err)
	reply, err := c.Admin(t.Context(), http.MethodGet, "status", url.Values{"table": {"a b"}}, nil)
	if err != nil {
		return "", err
	}
	defer reply.Close()
	text, err := io.ReadAll(reply)
	return string(text), err
}

func TestRequestsAreSignedWithOrWithoutCredentials(t *testing.T) {
	server := httptest.NewServer(echo)
	defer server.Close()
	text, err := status(t, server.URL+"/")
	require.NoError(t, err)
	require.Contains(t, text, "/millrace/status?table=a%20b AWS4-HMAC-SHA256 Credential=millrace/")

	t.Setenv("AWS_ACCESS_KEY_ID", "mine")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	text, err = status(t, server.URL)
	require.NoError(t, err)
	require.Contains(t, text, "Credential=mine/")
}

func TestTheCABundleIsTrusted(t *testing.T) {
	server := httptest.NewTLSServer(echo)
	defer server.Close()
	_, err := status(t, server.URL)
	require.ErrorContains(t, err, "set AWS_CA_BUNDLE")

	bundle := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	t.Setenv("AWS_CA_BUNDLE", bundle)
	_, err = status(t, server.URL)
	require.NoError(t, err)
}

func TestFailuresSayWhatToDo(t *testing.T) {
	_, err := New(t.Context(), "localhost:8000")
	require.ErrorContains(t, err, "not a URL such as http://")

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			http.NotFound(w, r)
			return
		}
		http.Error(w, `{"__type":"x#UnrecognizedClientException","message":"Unknown key"}`, http.StatusBadRequest)
	}))
	_, err = status(t, server.URL)
	require.ErrorContains(t, err, "is a Millrace server")

	c, err := New(t.Context(), server.URL)
	require.NoError(t, err)
	_, err = c.DynamoDB.ListTables(t.Context(), &dynamodb.ListTablesInput{})
	require.ErrorContains(t, c.Explain(err), "refused the credentials (Unknown key); set AWS_ACCESS_KEY_ID")

	server.Close()
	_, err = status(t, server.URL)
	require.ErrorContains(t, err, "start a server there with `millrace serve`")
}
