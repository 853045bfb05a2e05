package api

import (
	"bufio"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"
)

func operation(name string, serve func(context.Context, *Call) error) Operation {
	return Operation{Target: DynamoDB + name, Serve: serve}
}

var echo = operation("Echo", func(_ context.Context, call *Call) error {
	call.Reply.Raw(call.Body)
	return nil
})

// gate is an operation that tells when it has begun, and ends when told to.
type gate struct{ entered, open chan struct{} }

func newGate() gate { return gate{make(chan struct{}), make(chan struct{})} }

func (g gate) operation() Operation {
	return operation("Wait", func(ctx context.Context, _ *Call) error {
		g.entered <- struct{}{}
		<-g.open
		return ctx.Err()
	})
}

type running struct {
	*Server
	t       testing.TB
	address string
}

func start(t testing.TB, config Config, adjust ...func(*Server)) running {
	t.Helper()
	config.Operations = append(config.Operations, echo)
	config.Logger = slog.New(slog.DiscardHandler)
	s := New(config)
	for _, f := range adjust {
		f(s)
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	served := make(chan error)
	go func() { served <- s.Serve(listener) }()
	t.Cleanup(func() {
		assert.NoError(t, s.Shutdown(context.Background()))
		assert.NoError(t, <-served)
		assert.True(t, s.budget.free.TryAcquire(s.budget.total), "memory was not given back")
	})
	return running{s, t, listener.Addr().String()}
}

// connection speaks HTTP by hand, so that tests decide what is sent and when.
type connection struct {
	net.Conn
	t      testing.TB
	reader *bufio.Reader
}

func (r running) dial() connection {
	conn, err := new(net.Dialer).DialContext(r.t.Context(), "tcp", r.address)
	require.NoError(r.t, err)
	require.NoError(r.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	r.t.Cleanup(func() { _ = conn.Close() })
	return connection{conn, r.t, bufio.NewReader(conn)}
}

func (c connection) send(text string) connection {
	_, err := io.WriteString(c, text)
	require.NoError(c.t, err)
	return c
}

type reply struct {
	status int
	header http.Header
	body   string
}

// receive reads a reply, and checks the headers that every one must have.
func (c connection) receive() reply {
	c.t.Helper()
	response, err := http.ReadResponse(c.reader, nil)
	require.NoError(c.t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	require.NoError(c.t, response.Body.Close())
	require.Equal(c.t, strconv.Itoa(int(crc32.ChecksumIEEE(body))), response.Header.Get("X-Amz-Crc32"))
	require.Len(c.t, response.Header.Get("X-Amzn-Requestid"), 52)
	return reply{response.StatusCode, response.Header, string(body)}
}

func (r reply) requireError(t testing.TB, status int, name string) {
	t.Helper()
	require.Contains(t, r.body, "#"+name+`"`)
	require.Equal(t, status, r.status)
}

func head(line string, headers ...string) string {
	return line + " HTTP/1.1\r\n" + strings.Join(append([]string{"Host: localhost"}, headers...), "\r\n") + "\r\n\r\n"
}

func post(name, body string, headers ...string) string {
	return head("POST /", append(headers, "X-Amz-Target: "+DynamoDB+name, fmt.Sprint("Content-Length: ", len(body)))...) + body
}

func (r running) ask(request string) reply {
	r.t.Helper()
	return r.dial().send(request).receive()
}

// roundTripper returns a function that repeats a small request without allocating.
func roundTripper(t testing.TB) func() {
	c := start(t, Config{}).dial()
	request := []byte(post("Echo", `{"a":"b"}`, "Accept-Encoding: identity", "Content-Type: application/x-amz-json-1.0",
		"Authorization: AWS4-HMAC-SHA256 Credential=id/20260101/eu-west-2/dynamodb/aws4_request, SignedHeaders=host, Signature=0"))
	return func() {
		_, err := c.Write(request)
		if err == nil {
			_, err = c.reader.ReadSlice('}')
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	roundTrip := roundTripper(b)
	b.ReportAllocs()
	for b.Loop() {
		roundTrip()
	}
}

func TestPanicCostsOneRequest(t *testing.T) {
	c := start(t, Config{
		Operations: []Operation{operation("Panic", func(_ context.Context, call *Call) error {
			call.Reply.RawStr(`{"half":`)
			panic("bug")
		})},
		Routes: []Route{{"/millrace/panic", Reading, func(*fasthttp.RequestCtx) { panic("bug") }}},
	}).dial()
	for _, request := range []string{post("Panic", "{}"), head("GET /millrace/panic")} {
		got := c.send(request).receive()
		require.Equal(t, 500, got.status)
		require.JSONEq(t, `{"__type":"com.amazonaws.dynamodb.v20120810#InternalServerError","message":"internal error: bug"}`, got.body)
	}
	require.Equal(t, "{}", c.send(post("Echo", "{}")).receive().body)
}

func TestShutdownDrains(t *testing.T) {
	g := newGate()
	streaming := make(chan struct{})
	s := start(t, Config{Operations: []Operation{g.operation()}, Routes: []Route{{"/millrace/events", Reading, func(ctx *fasthttp.RequestCtx) {
		ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
			_, _ = w.WriteString("data: 1\n\n")
			_ = w.Flush()
			<-streaming // pays no heed to the shutdown
		})
	}}}})
	defer close(streaming)
	events := s.dial().send(head("GET /millrace/events"))
	_, err := events.reader.ReadString('d')
	require.NoError(t, err)
	c := s.dial().send(post("Wait", "{}"))
	<-g.entered

	stopped := make(chan error)
	go func() { stopped <- s.Shutdown(t.Context()) }()
	_, err = io.ReadAll(events.reader)
	require.NoError(t, err, "the stream must be closed")
	close(g.open)
	require.Equal(t, 200, c.receive().status, "the request's context must outlive the start of the shutdown")
	require.NoError(t, <-stopped)
}

func TestRoutesOutliveTimeouts(t *testing.T) {
	proceed := make(chan struct{})
	s := start(t, Config{Routes: []Route{
		{"/millrace/peer", Open, func(ctx *fasthttp.RequestCtx) {
			ctx.Hijack(func(conn net.Conn) {
				go func() {
					_, _ = io.Copy(conn, conn)
					_ = conn.Close()
				}()
			})
		}},
		{"/millrace/events", Reading, func(ctx *fasthttp.RequestCtx) {
			ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
				<-proceed
				_, _ = w.WriteString("data: late!")
			})
		}},
	}}, func(s *Server) { s.http.ReadTimeout, s.http.WriteTimeout = time.Second, time.Second })
	peer := s.dial().send(head("GET /millrace/peer"))
	require.Equal(t, 200, peer.receive().status)
	events := s.dial().send(head("GET /millrace/events"))

	request := post("Echo", strings.Repeat(" ", 20_000))
	var halfSent []connection
	for _, sent := range []int{20, 200, 15_000} { // in the headers, in the body's start, and beyond
		halfSent = append(halfSent, s.dial().send(request[:sent]))
	}
	for _, c := range halfSent {
		c.receive().requireError(t, 408, "RequestTimeoutException")
		_, err := c.reader.ReadByte()
		require.ErrorIs(t, err, io.EOF)
	}

	close(proceed)
	_, err := events.reader.ReadString('!')
	require.NoError(t, err)
	echoed, err := peer.send("still here\n").reader.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "still here\n", echoed)
}

func TestPaths(t *testing.T) {
	name := func(text string) fasthttp.RequestHandler {
		return func(ctx *fasthttp.RequestCtx) { ctx.SetBodyString(text + string(ctx.PostBody())) }
	}
	s := start(t, Config{
		Ready:  func() error { return io.ErrNoProgress },
		Routes: []Route{{"/millrace/console", Open, name("page")}, {"/millrace/console/data", Reading, name("data")}},
	})
	require.Equal(t, "healthy: localhost ", s.ask(head("GET /")).body)
	require.Equal(t, "/millrace/console", s.ask(head("GET /", "Accept: text/html,*/*")).header.Get("Location"))
	require.Equal(t, 200, start(t, Config{}).ask(head("GET /", "Accept: text/html")).status)
	require.Equal(t, 200, s.ask(head("GET /healthz")).status)
	unready := s.ask(head("GET /readyz"))
	require.Equal(t, 503, unready.status)
	require.Contains(t, unready.body, io.ErrNoProgress.Error())

	require.Equal(t, "page", s.ask(head("GET /millrace/console/x", "Sec-Fetch-Site: cross-site")).body)
	require.Equal(t, "data!", s.ask(head("POST /millrace/console/data", "Content-Length: 1")+"!").body)
	s.ask(head("GET /millrace/console/data", "Sec-Fetch-Site: cross-site")).requireError(t, 400, "AccessDeniedException")
	s.ask(head("GET /elsewhere")).requireError(t, 404, "NotFoundException")
	s.ask("not HTTP\r\n\r\n").requireError(t, 400, "MalformedHttpRequestException")
	s.ask(head("GET /", "Cookie: "+strings.Repeat("x", maxHeaderBytes))).requireError(t, 431, "RequestHeaderFieldsTooLargeException")
}

func TestMetricsHaveFixedSeries(t *testing.T) {
	c := start(t, Config{}).dial()
	for _, name := range []string{"Echo", "Echo", "MadeUp"} {
		c.send(post(name, "{}")).receive()
	}
	metrics := c.send(head("GET /metrics")).receive().body
	require.Contains(t, metrics, `millrace_requests_total{operation="Echo",result="ok"} 2`)
	require.Contains(t, metrics, `millrace_requests_total{operation="other",result="refused"} 1`)
	require.Contains(t, metrics, `millrace_request_duration_seconds_count{operation="Echo"} 2`)
	require.NotContains(t, metrics, "MadeUp")
}
