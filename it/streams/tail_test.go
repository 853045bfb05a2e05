package streams_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// record is what these tests read of Lambda's form of one.
type record struct {
	DynamoDB struct {
		Keys           struct{ SK struct{ N string } }
		SequenceNumber string
	}
}

func TestTailResumesAfterACrashOfTheServer(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	tb := harness.Connect(t, server.URL()).NewTable("pk:S sk:N", streaming)
	tb.Put(numbered(0))
	tb.Follow().Await(1)
	command := harness.Command(t, "millrace", "tail", *tb.Name, "--endpoint", server.URL())
	stdout, err := command.StdoutPipe()
	require.NoError(t, err)
	stderr, err := command.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	notice, err := bufio.NewReader(stderr).ReadString('\n')
	require.NoError(t, err)
	require.Contains(t, notice, "following")

	lines := bufio.NewScanner(stdout)
	for n := 1; n <= 3; n++ {
		tb.Put(numbered(n))
		require.True(t, lines.Scan())
		var got record
		require.NoError(t, json.Unmarshal(lines.Bytes(), &got))
		require.Equal(t, fmt.Sprint(n), got.DynamoDB.Keys.SK.N)
		if n == 1 {
			server.Kill()
		}
		server.Restart() // the other times it stops cleanly, with the tail connected
	}
	tb.SetStream("")
	require.False(t, lines.Scan())
	require.NoError(t, command.Wait())
}

func TestTailPostsUntilTheHandlerTakesEachRecord(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	tb := harness.Connect(t, server.URL()).NewTable("pk:S sk:N", streaming)
	var want []string
	for n := range 20 {
		tb.Put(numbered(n))
		want = append(want, fmt.Sprint(n))
	}
	tb.Follow().Await(len(want))

	var mu sync.Mutex
	var taken []string
	calls, stuck := 0, make(chan struct{})
	handler := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event struct{ Records []record }
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, errors.Join(err, json.Unmarshal(body, &event)))
		assert.LessOrEqual(t, len(event.Records), 4)
		mu.Lock()
		defer mu.Unlock()
		switch calls++; calls {
		case 1:
			w.WriteHeader(http.StatusInternalServerError)
			return
		case 2:
			fmt.Fprint(w, `{"errorMessage":"it threw"}`)
			return
		case 3:
			failed := len(event.Records) / 2
			fmt.Fprintf(w, `{"batchItemFailures":[{"itemIdentifier":%q}]}`, event.Records[failed].DynamoDB.SequenceNumber)
			event.Records = event.Records[:failed]
		case 6:
			close(stuck)
			<-r.Context().Done()
			return
		}
		for _, got := range event.Records {
			taken = append(taken, got.DynamoDB.Keys.SK.N)
		}
	}))
	t.Cleanup(handler.Close)

	args := []string{
		"tail", *tb.Name, "--endpoint", server.URL(), "--from", "start", "--post", handler.URL, "--batch-size", "4",
		"--position", filepath.Join(t.TempDir(), "position"),
	}
	first := harness.Command(t, "millrace", args...)
	require.NoError(t, first.Start())
	<-stuck
	require.Contains(t, harness.Run(t, args...).Stderr, "another tail is using")
	require.NoError(t, first.Process.Kill())
	require.Error(t, first.Wait())
	tb.SetStream("")
	require.Zero(t, harness.Run(t, args...).ExitCode)
	mu.Lock()
	defer mu.Unlock()
	require.Equal(t, want, taken)
}

func TestTailSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	db := harness.Connect(t, server.URL())
	plain, followed := db.NewTable("pk:S"), db.NewTable("pk:S", streaming)
	notes, stale := filepath.Join(t.TempDir(), "notes"), filepath.Join(t.TempDir(), "stale")
	require.NoError(t, os.WriteFile(notes, []byte("not a position"), 0o600))
	require.NoError(t, os.WriteFile(stale, fmt.Appendf(nil, "%-127s\n", "2020-01-01T00:00:00.000/1-0"), 0o600))
	for want, args := range map[string][]string{
		"There is no table":        {"missing"},
		"has no stream: enable":    {*plain.Name},
		"--post must be a URL":     {*followed.Name, "--post", "handler"},
		"does not hold a position": {*followed.Name, "--position", notes},
		"to start afresh":          {*followed.Name, "--position", stale},
	} {
		result := harness.Run(t, append([]string{"tail", "--endpoint", server.URL()}, args...)...)
		require.NotZero(t, result.ExitCode)
		require.Contains(t, result.Stderr, want)
	}
}
