package transfer

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/client"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/itemfile"
)

var job = Job{Parallel: 8, Notes: io.Discard}

// unreliable serves a table "t" keyed on id, for failures that a real server does not give on demand.
func unreliable(t testing.TB, answer func(body []byte) (status int, reply string)) Table {
	var turn sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, reply := http.StatusOK, `{"Table":{"KeySchema":[{"AttributeName":"id","KeyType":"HASH"}],"AttributeDefinitions":[{"AttributeName":"id","AttributeType":"S"}]}}`
		if r.URL.Path != "/" {
			status, reply = http.StatusNotFound, "<UnknownOperationException/>"
		} else if r.Header.Get("X-Amz-Target") != client.Target("DescribeTable") {
			body, _ := io.ReadAll(r.Body)
			turn.Lock()
			defer turn.Unlock()
			status, reply = answer(body)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	c, err := client.New(t.Context(), server.URL, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider("a", "b", "")))
	require.NoError(t, err)
	return Table{c, "t"}
}

func TestTheLastRowOfAKeyWinsThroughThrottlingAndFailures(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	want, got := map[string]string{}, map[string]string{}
	file := []byte("id,v\n")
	for v := range 900 {
		id := fmt.Sprint(random.IntN(500))
		want[id], file = fmt.Sprint(v), fmt.Appendf(file, "%s,%d\n", id, v)
	}
	path := filepath.Join(t.TempDir(), "rows.csv")
	require.NoError(t, os.WriteFile(path, file, 0o600))

	table := unreliable(t, func(body []byte) (int, string) {
		switch random.IntN(10) {
		case 0:
			return http.StatusBadRequest, `{"__type":"x#ThrottlingException"}`
		case 1:
			return http.StatusServiceUnavailable, ""
		}
		var request struct {
			RequestItems map[string][]struct{ PutRequest struct{ Item item.Item } }
		}
		assert.NoError(t, json.Unmarshal(body, &request))
		puts, seen := request.RequestItems["t"], map[string]bool{}
		assert.LessOrEqual(t, len(puts), 25)
		done := max(1, len(puts)-random.IntN(2)*5)
		for _, put := range puts[:done] {
			id := string(put.PutRequest.Item.Get("id").Bytes())
			assert.False(t, seen[id], "a batch holds a key twice")
			seen[id], got[id] = true, string(put.PutRequest.Item.Get("v").Bytes())
		}
		rest, _ := json.Marshal(puts[done:])
		return http.StatusOK, fmt.Sprintf(`{"UnprocessedItems":{"t":%s}}`, rest)
	})
	count, err := job.Import(t.Context(), table, []string{path}, itemfile.Options{})
	require.NoError(t, err)
	require.EqualValues(t, 900, count)
	require.Equal(t, want, got)
}

func TestAFailedExportLeavesTheOldFile(t *testing.T) {
	table := unreliable(t, func(body []byte) (int, string) {
		if strings.Contains(string(body), "ExclusiveStartKey") {
			return http.StatusBadRequest, `{"__type":"x#ResourceNotFoundException","message":"gone"}`
		}
		return http.StatusOK, `{"Items":[{"id":{"S":"a"}}],"LastEvaluatedKey":{"id":{"S":"a"}}}`
	})
	dir := t.TempDir()
	path := filepath.Join(dir, "out.json")
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
	_, err := job.Export(t.Context(), table, path, itemfile.DynamoDB, false)
	require.EqualError(t, err, "gone")

	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "old", string(text))
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 1)
}

func TestOnlyTheReplysOwnLastKeyCounts(t *testing.T) {
	const key, impostor = `{"id":{"S":"a"}}`, `{"id":{"S":"b"},"LastEvaluatedKey":{"S":"x"}}`
	for reply, want := range map[string]string{
		`{"Items":[` + impostor + `],"LastEvaluatedKey":` + key + `,"Count":1}`: key,
		`{"Count":1,"LastEvaluatedKey":` + key + `,"Items":[` + impostor + `]}`: key,
		`{"Items": [], "LastEvaluatedKey": ` + key + `}`:                        key,
		`{"Items":[` + impostor + `]}`:                                          "null",
		`{"Items":[],"LastEvaluatedKey":null}`:                                  "null",
	} {
		got, err := lastKey([]byte(reply))
		require.NoError(t, err)
		require.Equal(t, want, got.String(), reply)
	}
}
