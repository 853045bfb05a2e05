package history_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

type timeline struct {
	KeptSince time.Time
	Trimmed   bool
	Next      string
	Versions  []struct {
		Time   time.Time
		Action string
		New    struct{ Count struct{ N string } }
	}
}

func versions(t *testing.T, db *harness.Client, query url.Values) (found timeline) {
	reply := db.Send(http.MethodGet, "/millrace/history?"+query.Encode(), "", nil)
	require.Equal(t, http.StatusOK, reply.Status, reply.Body)
	require.NoError(t, json.Unmarshal([]byte(reply.Body), &found))
	return found
}

func TestHistoryCommandShowsWhatChanged(t *testing.T) {
	db := connect(t)
	tb := db.NewTable("pk:S sk:N")
	tb.Put(
		Item{"pk": S("a, b"), "sk": N(1), "note": S("\x1b[2J"), "to": M(Item{"city": S("Oslo"), "zip": S("0150")})},
		Item{"pk": S("a, b"), "sk": N(2)},
		Item{"pk": S("a, b"), "sk": N(1), "total": N(7), "to": M(Item{"city": S("Bergen"), "zip": S("0150")})},
	)
	tb.Delete(Item{"pk": S("a, b"), "sk": N(1)})

	for _, key := range [][]string{{"a, b", "1.0"}, {`{"pk":{"S":"a, b"},"sk":{"N":"1"}}`}} {
		result := harness.Run(t, append([]string{"history", "--endpoint", db.Endpoint, *tb.Name}, key...)...)
		require.Zero(t, result.ExitCode, result.Stderr)
		require.Equal(t, `TIME  REMOVE
  - pk: "a, b"
  - sk: 1
  - to: {"M":{"city":{"S":"Bergen"},"zip":{"S":"0150"}}}
  - total: 7
TIME  MODIFY
  - note: "\x1b[2J"
  ~ to.city: "Oslo" -> "Bergen"
  + total: 7
TIME  INSERT
  + note: "\x1b[2J"
  + pk: "a, b"
  + sk: 1
  + to: {"M":{"city":{"S":"Oslo"},"zip":{"S":"0150"}}}
History begins at TIME, when the table was made.
`, regexp.MustCompile(`\d{4}-\S+Z`).ReplaceAllString(result.Stdout, "TIME"))
	}

	for complaint, args := range map[string][]string{
		"one value for each key attribute": {*tb.Name, "a"},
		"sk has type N":                    {*tb.Name, "a", "one"},
		"Table: nowhere not found":         {"nowhere", "a"},
		"is not a time":                    {*tb.Name, "a", "1", "--since", "yesterday"},
	} {
		result := harness.Run(t, append([]string{"history", "--endpoint", db.Endpoint}, args...)...)
		require.NotZero(t, result.ExitCode)
		require.Contains(t, result.Stderr, complaint)
	}
}

func TestVersionsComeInPages(t *testing.T) {
	db := connect(t)
	tb := db.NewTable("pk:S")
	const count = 40
	for i := range count { // large, so that the search takes several steps
		tb.Put(Item{"pk": S("a"), "count": N(i), "padding": S(strings.Repeat("x", 20<<10))})
	}
	query := url.Values{"table": {*tb.Name}, "pk": {"a"}, "limit": {"15"}}
	var times []time.Time
	for more := true; more; {
		page := versions(t, db, query)
		require.LessOrEqual(t, len(page.Versions), 15)
		for _, version := range page.Versions {
			times = append(times, version.Time)
			require.Equal(t, fmt.Sprint(count-len(times)), version.New.Count.N)
		}
		more, query["cursor"] = page.Next != "", []string{page.Next}
	}
	require.Len(t, times, count)

	recent := versions(t, db, url.Values{"table": {*tb.Name}, "pk": {"a"}, "since": {times[3].Format(time.RFC3339Nano)}})
	require.Len(t, recent.Versions, 3)
	require.Equal(t, N(count-4), tb.Via(connect(t, asOf(times[3]))).Get(Item{"pk": S("a")})["count"], "a version's time reads that version")
}
