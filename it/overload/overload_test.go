//go:build soak && linux

// Package overload_test pushes a real server past what it can serve, and holds it to its memory.
//
//	go test -tags soak ./it/overload -v -timeout 0 -soak.length 1h
package overload_test

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

const (
	memoryMiB = 512
	burst     = 15 * time.Second
)

// target is a server with one indexed table.
type target struct {
	*harness.Process
	t     *testing.T
	db    *harness.Client
	table string
}

func newTarget(t *testing.T, flags ...string) *target {
	server := harness.Serve(t, append(flags, "--memory", fmt.Sprint(memoryMiB, "MiB"))...)
	db := harness.Connect(t, server.URL())
	return &target{server, t, db, *db.NewTable("pk:S", harness.GSI("by_group", "g:S")).Name}
}

// item is JSON with so many bytes that no compression shrinks.
func item(key, size int) string {
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(key), byte(key >> 8)}).Read(noise) // it never fails
	return fmt.Sprintf(`{"pk":{"S":"k%d"},"g":{"S":"g%d"},"n":{"N":"%d"},"noise":{"B":"%s"}}`,
		key, key%100, rand.Int64(), base64.StdEncoding.EncodeToString(noise))
}

func request(operation, body string) string {
	return fmt.Sprintf("POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nX-Amz-Target: DynamoDB_20120810.%s\r\n"+
		"Content-Type: application/x-amz-json-1.0\r\nContent-Length: %d\r\n\r\n%s", operation, len(body), body)
}

func (s *target) put(key, size int) string {
	return request("PutItem", fmt.Sprintf(`{"TableName":%q,"Item":%s}`, s.table, item(key, size)))
}

var exception = regexp.MustCompile(`#(\w+)"`)

// exchange returns "ok", the name of an exception, or the connection's error.
func exchange(conn net.Conn, replies *bufio.Reader, request string) (string, error) {
	if err := conn.SetDeadline(time.Now().Add(2 * harness.Patience)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, request); err != nil {
		return "", err
	}
	response, err := http.ReadResponse(replies, nil)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		_, err := io.Copy(io.Discard, response.Body)
		return "ok", err
	}
	body, err := io.ReadAll(response.Body)
	if name := exception.FindSubmatch(body); name != nil {
		return string(name[1]), err
	}
	return response.Status, err
}

// hammer keeps one request in flight on each of so many connections, and counts the outcomes.
func (s *target) hammer(connections int, length time.Duration, next func() string) map[string]int {
	conns := make([]net.Conn, connections)
	for i := range conns {
		var err error
		conns[i], err = net.Dial("tcp", s.Address)
		require.NoError(s.t, err)
	}
	var mu sync.Mutex
	var clients sync.WaitGroup
	outcomes, end := map[string]int{}, time.Now().Add(length)
	for _, conn := range conns {
		clients.Go(func() {
			defer conn.Close()
			for replies := bufio.NewReader(conn); time.Now().Before(end); {
				outcome, err := exchange(conn, replies, next())
				if err != nil {
					outcome = "a broken connection"
					s.t.Log(err)
				}
				mu.Lock()
				outcomes[outcome]++
				mu.Unlock()
				if err != nil {
					return
				}
			}
		})
	}
	clients.Wait()
	return outcomes
}

// statusMiB reads a size from the kernel's account of the server.
func (s *target) statusMiB(field string) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID()))
	require.NoError(s.t, err)
	_, rest, _ := strings.Cut(string(status), field+":")
	kib, err := strconv.Atoi(strings.Fields(rest)[0])
	require.NoError(s.t, err)
	return kib >> 10
}

// judge requires that some requests got through, that SDKs would retry the others, that memory held, and that all is whole.
func (s *target) judge(outcomes map[string]int) {
	peak := s.statusMiB("VmHWM")
	s.t.Logf("outcomes %v; peak RSS %d MiB of --memory %d MiB", outcomes, peak, memoryMiB)
	require.Positive(s.t, outcomes["ok"])
	require.Subset(s.t, []string{"ok", "ThrottlingException", "ServiceUnavailableException"}, slices.Collect(maps.Keys(outcomes)))
	require.LessOrEqual(s.t, peak, memoryMiB)
	verdict := harness.Run(s.t, "verify", "--endpoint", s.URL())
	require.Zero(s.t, verdict.ExitCode, verdict)
}

// Clients on the server's own machine cannot send ten times faster than it answers, so this has ten
// times as many requests in flight as saturate it.
func TestTenTimesPeakLoad(t *testing.T) {
	const saturating = 64
	s := newTarget(t)
	next := func() string { return s.put(rand.IntN(10_000), 16<<10) }
	s.t.Logf("at peak: %v", s.hammer(saturating, burst, next))
	s.judge(s.hammer(10*saturating, burst, next))
}

func TestFiveThousandConnections(t *testing.T) {
	s := newTarget(t)
	s.judge(s.hammer(5000, burst, func() string {
		key := rand.IntN(10_000)
		if key%2 == 0 {
			return request("GetItem", fmt.Sprintf(`{"TableName":%q,"Key":{"pk":{"S":"k%d"}}}`, s.table, key+1))
		}
		return s.put(key, 500)
	}))
}

// largestBatch is nearly 16 MB: the most items of the largest size, and white space.
func (s *target) largestBatch(first int) string {
	puts := make([]string, 25)
	for i := range puts {
		puts[i] = fmt.Sprintf(`{"PutRequest":{"Item":%s}}`, item(first+i, 399<<10))
	}
	body := fmt.Sprintf(`{"RequestItems":{%q:[%s]}}`, s.table, strings.Join(puts, ","))
	return request("BatchWriteItem", body+strings.Repeat(" ", 16_000_000-len(body)))
}

func TestManyLargestRequests(t *testing.T) {
	s := newTarget(t)
	var batches [8]string
	for i := range batches {
		batches[i] = s.largestBatch(25 * (i / 2)) // two versions of each, so that they are no repeats
	}
	s.judge(s.hammer(100, burst, func() string { return batches[rand.IntN(len(batches))] }))
}

func TestManyLargestReplies(t *testing.T) {
	s := newTarget(t)
	keys := make([]string, 50)
	for i := range keys {
		keys[i] = fmt.Sprintf(`{"pk":{"S":"k%d"}}`, i)
		require.Equal(t, http.StatusOK, s.db.Call("PutItem", fmt.Sprintf(`{"TableName":%q,"Item":%s}`, s.table, item(i, 399<<10))).Status)
	}
	get := request("BatchGetItem", fmt.Sprintf(`{"RequestItems":{%q:{"Keys":[%s]}}}`, s.table, strings.Join(keys, ",")))
	s.judge(s.hammer(100, burst, func() string { return get }))
}

func TestManyFullPages(t *testing.T) {
	s := newTarget(t)
	for i := range 20 {
		require.Equal(t, http.StatusOK, s.db.Call("PutItem", fmt.Sprintf(`{"TableName":%q,"Item":%s}`, s.table, item(i, 100<<10))).Status)
	}
	scan := request("Scan", fmt.Sprintf(`{"TableName":%q}`, s.table))
	s.judge(s.hammer(2000, burst, func() string { return scan }))
}
