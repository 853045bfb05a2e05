package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/millrace-db/millrace/internal/auth"
)

// Route serves the paths that begin with Prefix, which lies under /millrace/. The longest wins.
//
// Serve finds the body already read, bounded and decompressed. It may hijack the connection,
// which then has no deadlines and is the route's to close. It may stream its reply for as long as
// it likes: Shutdown makes the stream's next write fail.
type Route struct {
	Prefix string
	Access Access
	Serve  fasthttp.RequestHandler
}

const consolePath = "/millrace/console"

func longestFirst(routes []Route) []Route {
	return slices.SortedStableFunc(slices.Values(routes), func(a, b Route) int { return len(b.Prefix) - len(a.Prefix) })
}

func (s *Server) route(path string) *Route {
	if i := slices.IndexFunc(s.routes, func(r Route) bool { return strings.HasPrefix(path, r.Prefix) }); i >= 0 {
		return &s.routes[i]
	}
	return nil
}

// servePath answers every request that is not an operation.
func (x *exchange) servePath() (err error) {
	defer x.survive(&err)
	path := string(x.http.Path())
	if route := x.server.route(path); route != nil {
		return x.serveRoute(route)
	}
	if path == "/metrics" {
		return x.serveMetrics()
	}
	if err := x.admit(Open); err != nil {
		return err
	}
	switch reads := x.http.IsGet() || x.http.IsHead(); {
	case reads && path == "/":
		x.serveRoot()
	case reads && path == "/healthz":
		x.http.SetBodyString("ok\n")
	case reads && path == "/readyz":
		x.serveReadiness()
	default:
		return &Exception{"NotFoundException", fmt.Sprintf("Nothing answers %.20s %.100q; DynamoDB's operations are POST /", x.http.Method(), path)}
	}
	return nil
}

func (x *exchange) serveRoot() {
	if bytes.Contains(x.Header.Peek(fasthttp.HeaderAccept), []byte("text/html")) && x.server.route(consolePath) != nil {
		x.http.Response.Header.Set(fasthttp.HeaderLocation, consolePath)
		x.http.SetStatusCode(fasthttp.StatusFound)
		return
	}
	x.http.Response.Header.Set(fasthttp.HeaderXContentTypeOptions, "nosniff")
	x.http.SetBodyString("healthy: " + string(x.Header.Host()) + " ")
}

func (x *exchange) serveReadiness() {
	var err error
	if x.server.draining.Load() {
		err = errors.New("shutting down")
	} else if x.server.ready != nil {
		err = x.server.ready()
	}
	if err != nil {
		x.http.Error(err.Error()+"\n", fasthttp.StatusServiceUnavailable)
		return
	}
	x.http.SetBodyString("ok\n")
}

func (x *exchange) serveMetrics() error {
	access := Reading
	if x.server.keys != nil && x.hasPassword() {
		access = Open
	}
	err := x.admit(access)
	if _, refused := errors.AsType[*auth.Refusal](err); refused {
		x.fail(err)
		x.http.SetStatusCode(fasthttp.StatusUnauthorized)
		x.http.Response.Header.Set(fasthttp.HeaderWWWAuthenticate, `Basic realm="Millrace"`)
		return nil
	}
	if err == nil {
		x.http.Request.SetBodyRaw(nil)
		x.server.scrape(x.http)
	}
	return err
}

func (x *exchange) serveRoute(route *Route) error {
	if err := x.admit(route.Access); err != nil {
		return err
	}
	// A foreign page's links and images carry no Origin, but browsers say where they come from.
	site := string(x.Header.Peek("Sec-Fetch-Site"))
	if x.server.keys == nil && route.Access != Open && (site == "cross-site" || site == "same-site") {
		return denied("Without credentials Millrace does not answer other sites' web pages")
	}
	x.http.Request.SetBodyRaw(x.Body)
	route.Serve(x.http)
	if x.http.Response.IsBodyStream() {
		x.server.trackStream(x)
		return x.http.SetWriteDeadline(time.Time{})
	}
	return nil
}

// trackStream lets Shutdown end a streamed reply, whether it is waiting for the client or for
// something to say.
func (s *Server) trackStream(x *exchange) {
	closers := []io.Closer{x.http.Conn()}
	if source, ok := x.http.Response.BodyStream().(io.Closer); ok {
		closers = append(closers, source)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	x.streamed, s.streams[x] = true, closers
	if s.draining.Load() {
		closeAll(closers)
	}
}

func (s *Server) forgetStream(x *exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.streams, x)
}
