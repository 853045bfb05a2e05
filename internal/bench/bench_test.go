package bench

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/client"
	"github.com/millrace-db/millrace/it/harness"
)

var shared harness.Shared

func TestMain(m *testing.M) { os.Exit(shared.Run(m, harness.ServeWith("serve"))) }

func endpoint(t *testing.T, name, url string) Endpoint {
	server, err := client.New(t.Context(), url, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider("a", "b", "")))
	require.NoError(t, err)
	return Endpoint{name, server}
}

func brief(endpoints ...Endpoint) Config {
	return Config{Endpoints: endpoints, Duration: 30 * time.Millisecond, Clients: 3, Items: 100, ItemSize: 450, Keys: Uniform, Interface: RawHTTP}
}

func TestItemsHaveTheSizeAskedFor(t *testing.T) {
	for _, size := range []int{200, 450, 4096, maxItemSize} {
		data := newDataset(size)
		text := data.appendItem(nil, maxItems-1, firstVersion+7)
		require.Len(t, text, size)
		version, err := data.readOnly([]byte(`{"Item":`+string(text)+`}`), maxItems-1)
		require.NoError(t, err)
		require.EqualValues(t, firstVersion+7, version)
	}
}

func TestConnectionsSpeakTLSAndSurviveAClose(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		_, _ = io.Copy(w, r.Body)
	}))
	defer server.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	trusting, err := client.New(t.Context(), server.URL, config.WithCustomCABundle(bytes.NewReader(authority)))
	require.NoError(t, err)
	conn, err := dial(t.Context(), trusting, false)
	require.NoError(t, err)
	for _, body := range []string{"{}", `{"a":1}`} {
		reply, err := conn.call("GetItem", []byte(body))
		require.NoError(t, err)
		require.Equal(t, body, string(reply))
	}
}

func TestEveryWorkloadPassesItsChecksAndLeavesNoTable(t *testing.T) {
	db := shared.Connect(t)
	for _, through := range []Interface{Signed, SDK} {
		config := brief(endpoint(t, "millrace", db.Endpoint))
		config.Interface, config.Keys = through, Skewed
		report, err := Run(t.Context(), config)
		require.NotEmpty(t, report.Results)
		for _, result := range report.Results {
			require.Empty(t, result.Failure, result.Workload)
		}
		require.NoError(t, err)
	}
	tables, err := db.ListTables(t.Context(), &dynamodb.ListTablesInput{})
	require.NoError(t, err)
	require.Empty(t, tables.TableNames)
}

// faulty stands before a real server and gives its own answer to one operation.
func faulty(t *testing.T, actual Endpoint, operation string, answer func(ask func() []byte) (int, []byte)) Endpoint {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, asked, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		body, _ := io.ReadAll(r.Body)
		ask := func() []byte {
			reply, _ := actual.Server.Call(r.Context(), asked, body)
			return reply
		}
		if asked != operation {
			_, _ = w.Write(ask())
			return
		}
		status, reply := answer(ask)
		w.WriteHeader(status)
		_, _ = w.Write(reply)
	}))
	t.Cleanup(server.Close)
	return endpoint(t, "faulty", server.URL)
}

func TestWrongAnswersFailTheirWorkload(t *testing.T) {
	actual := endpoint(t, "real", shared.Connect(t).Endpoint)
	ignore := func(func() []byte) (int, []byte) { return http.StatusOK, []byte("{}") }
	damage := func(ask func() []byte) (int, []byte) {
		return http.StatusOK, bytes.Replace(ask(), []byte("19.99"), []byte("19.98"), 1)
	}
	for _, test := range []struct {
		workload, operation string
		answer              func(func() []byte) (int, []byte)
		want                string
	}{
		{"get", "GetItem", ignore, "wanted the partition key"},
		{"get", "GetItem", damage, "never written"},
		{"query", "Query", ignore, "wanted 20 items"},
		{"scan", "Scan", damage, "never written"},
		{"batch-get", "BatchGetItem", ignore, "wanted 50 items"},
		{"put", "PutItem", ignore, "was lost"},
		{"update-hot", "UpdateItem", ignore, "but 0 took effect"},
	} {
		config := brief(faulty(t, actual, test.operation, test.answer))
		config.Workloads = []string{test.workload}
		report, err := Run(t.Context(), config)
		require.Error(t, err, test.workload)
		require.Contains(t, report.Results[0].Failure, test.want)
	}
}

func TestTransactionsAreComparedWithTheBaselinesPuts(t *testing.T) {
	actual := endpoint(t, "real", shared.Connect(t).Endpoint)
	config := brief(actual, faulty(t, actual, "TransactWriteItems", func(func() []byte) (int, []byte) {
		return http.StatusBadRequest, []byte(`{"__type":"x#UnknownOperationException"}`)
	}))
	config.Workloads = []string{"transact"}
	report, err := Run(t.Context(), config)
	require.NoError(t, err)
	require.Len(t, report.Results, 4)
	baselinePut, transact := report.Results[1], report.Results[2]
	require.Equal(t, "faulty put", transact.Against)
	require.InEpsilon(t, transact.Rate/baselinePut.Rate, transact.Ratio, 1e-9)

	var table strings.Builder
	require.NoError(t, report.WriteTable(&table))
	require.Regexp(t, `transact +3 +faulty .* not run: does not have the operation`, table.String())
	_, err = json.Marshal(report)
	require.NoError(t, err)
}
