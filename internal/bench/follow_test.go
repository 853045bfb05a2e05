package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/it/harness"
)

// streaming is the least server that has a stream: one shard, and a subject for each table.
func streaming(t *testing.T, js jetstream.JetStream) Endpoint {
	var turn sync.Mutex
	var records []string
	items := map[string]item.Item{}
	key := func(it item.Item) string { return it.Pick([]string{"pk", "sk"}).String() }
	put := func(table string, it item.Item) {
		record := fmt.Sprintf(`{"dynamodb":{"NewImage":%s}}`, it)
		items[key(it)], records = it, append(records, record)
		assert.NoError(t, js.Conn().Publish("changes."+table, []byte(`{"Records":[`+record+`]}`)))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			TableName     string
			Item, Key     item.Item
			RequestItems  map[string][]struct{ PutRequest struct{ Item item.Item } }
			ShardIterator json.Number
		}
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		turn.Lock()
		defer turn.Unlock()
		reply := `{"Table":{"TableStatus":"ACTIVE","LatestStreamArn":"arn"},"StreamDescription":{"Shards":[{"ShardId":"one"}]},"ShardIterator":"0"}`
		switch _, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), "."); operation {
		case "PutItem":
			put(request.TableName, request.Item)
		case "BatchWriteItem":
			for table, puts := range request.RequestItems {
				for _, p := range puts {
					put(table, p.PutRequest.Item)
				}
			}
		case "GetItem":
			reply = fmt.Sprintf(`{"Item":%s}`, items[key(request.Key)])
		case "GetRecords":
			from, _ := request.ShardIterator.Int64()
			to := min(int(from)+40, len(records))
			reply = fmt.Sprintf(`{"Records":[%s],"NextShardIterator":"%d"}`, strings.Join(records[from:to], ","), to)
		}
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	return endpoint(t, "streaming", server.URL)
}

func TestStreamWorkloadsFollowChanges(t *testing.T) {
	broker, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	require.NoError(t, err)
	broker.Start()
	defer broker.Shutdown()
	require.True(t, broker.ReadyForConnections(harness.Patience))
	connection, err := nats.Connect(broker.ClientURL())
	require.NoError(t, err)
	defer connection.Close()
	js, err := jetstream.New(connection)
	require.NoError(t, err)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "changes", Subjects: []string{"changes.>"}, Storage: jetstream.MemoryStorage})
	require.NoError(t, err)

	config := brief(streaming(t, js))
	config.Workloads, config.NATS, config.Subject = []string{"stream-read", "subscriber-lag"}, broker.ClientURL(), "changes.{table}"
	report, err := Run(t.Context(), config)
	require.NoError(t, err, report)
	require.Len(t, report.Results, 4)
	for _, result := range report.Results {
		require.Positive(t, result.Rate, result.Workload)
		require.Positive(t, result.P99, result.Workload)
	}
}
