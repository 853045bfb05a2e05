package api

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"
)

func chunked(body string, chunk int) string {
	var text strings.Builder
	text.WriteString(head("POST /", "X-Amz-Target: "+echo.Target, "Transfer-Encoding: chunked"))
	for ; body != ""; body = body[min(chunk, len(body)):] {
		fmt.Fprintf(&text, "%x\r\n%s\r\n", min(chunk, len(body)), body[:min(chunk, len(body))])
	}
	return text.String() + "0\r\n\r\n"
}

func gzipped(body string) string {
	return post("Echo", string(fasthttp.AppendGzipBytesLevel(nil, []byte(body), fasthttp.CompressBestSpeed)), "Content-Encoding: gzip")
}

func TestBodyLimitInEveryEncoding(t *testing.T) {
	c := start(t, Config{Memory: 1 << 20}).dial() // so each large request must run alone
	text := strings.Repeat("0123456789abcdef", MaxBodyBytes/16+1)
	for name, encode := range map[string]func(string) string{
		"plain":   func(body string) string { return post("Echo", body) },
		"chunked": func(body string) string { return chunked(body, 3000) },
		"gzip":    gzipped,
	} {
		c.send(encode(text[:MaxBodyBytes+1])).receive().requireError(t, 413, "RequestEntityTooLargeException")
		for _, size := range []int{0, 1, 4096, 8193, MaxBodyBytes} {
			require.Zero(t, strings.Compare(text[:size], c.send(encode(text[:size])).receive().body), "%d bytes, %s", size, name)
		}
	}
}

func TestBadEncodings(t *testing.T) {
	s := start(t, Config{})
	s.ask(post("Echo", "{}", "Content-Encoding: gzip")).requireError(t, 400, "SerializationException")
	s.ask(post("Echo", "{}", "Content-Encoding: br")).requireError(t, 400, "SerializationException")
	truncated := string(fasthttp.AppendGzipBytes(nil, []byte("{}")))
	s.ask(post("Echo", truncated[:len(truncated)-4], "Content-Encoding: gzip")).requireError(t, 400, "SerializationException")
	s.ask(strings.Replace(chunked("{}", 2), "\r\n2\r\n", "\r\nzz\r\n", 1)).requireError(t, 400, "MalformedHttpRequestException")
}

func TestExpectContinue(t *testing.T) {
	c := start(t, Config{}).dial().send(strings.TrimSuffix(post("Echo", "{}", "Expect: 100-continue"), "{}"))
	for _, want := range []string{"HTTP/1.1 100 Continue\r\n", "\r\n"} {
		line, err := c.reader.ReadString('\n')
		require.NoError(t, err)
		require.Equal(t, want, line)
	}
	require.Equal(t, "{}", c.send("{}").receive().body)
}

func TestGzipReplies(t *testing.T) {
	c, body := start(t, Config{}).dial(), strings.Repeat("x", 5000)
	got := c.send(post("Echo", body, "Accept-Encoding: gzip, deflate")).receive()
	require.Equal(t, "gzip", got.header.Get("Content-Encoding"))
	plain, err := fasthttp.AppendGunzipBytes(nil, []byte(got.body))
	require.NoError(t, err)
	require.Equal(t, body, string(plain))
	for _, accepted := range []string{"identity", "gzip;q=0"} {
		require.Equal(t, body, c.send(post("Echo", body, "Accept-Encoding: "+accepted)).receive().body)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	g, large := newGate(), strings.Repeat(" ", 400<<10)
	answer := func(_ context.Context, call *Call) error {
		call.Reply.RawStr(large)
		return nil
	}
	s := start(t, Config{Memory: 1 << 20, Operations: []Operation{
		g.operation(), operation("Read", answer), {Target: DynamoDB + "Write", Writes: true, Serve: answer},
	}})
	holder, c := s.dial().send(post("Wait", large)), s.dial()
	<-g.entered

	c.send(post("Echo", large)).receive().requireError(t, 400, "ThrottlingException")
	c.send(post("Read", "{}")).receive().requireError(t, 400, "ThrottlingException")
	require.Equal(t, 200, c.send(post("Write", "{}")).receive().status, "a write that happened must be reported")
	require.Equal(t, 200, c.send(post("Echo", "{}")).receive().status, "small requests must go on")

	close(g.open)
	require.Equal(t, 200, holder.receive().status)
	require.Equal(t, 200, c.send(post("Echo", large)).receive().status)
}

func TestIdleConnectionsHoldNoBuffers(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const connections = 100
	s, request := start(t, Config{}), post("Echo", strings.Repeat(" ", 256<<10))
	before := heap()
	for range connections {
		require.Equal(t, 200, s.ask(request).status)
	}
	require.Less(t, (heap()-before)/connections, int64(64<<10))
}

func TestOpenRoutesHoldNoBody(t *testing.T) {
	measure := func(http *fasthttp.RequestCtx) { http.SetBodyString(fmt.Sprint(len(http.Request.Body()))) }
	s := start(t, Config{Routes: []Route{{Prefix: "/millrace/open", Access: Open, Serve: measure}}})
	require.Equal(t, "0", s.ask(head("POST /millrace/open", "Content-Length: 100000")+strings.Repeat("x", 100000)).body)
}
