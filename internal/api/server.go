// Package api is the HTTP front of every service: DynamoDB's wire protocol, health checks, metrics
// and the paths under /millrace/. The packages below it supply the operations.
//
// Invariants:
//  1. Nothing reaches an operation or a route before its caller has been admitted: by signature if
//     there are keys, and otherwise by proof that no foreign web page sent it.
//  2. Every failure becomes one of DynamoDB's errors here and nowhere else, and every reply that is
//     not streamed carries a checksum.
//  3. Large bodies and replies hold a share of one memory budget until the reply is written. Small
//     ones are bounded by the number of connections, and an idle connection holds neither.
package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"
	"golang.org/x/time/rate"

	"github.com/millrace-db/millrace/internal/auth"
)

const (
	maxConnections = 16 << 10
	maxHeaderBytes = 8 << 10
	defaultMemory  = 256 << 20

	// transferTimeout is the time to send a request or to take a reply. Large ones get more.
	transferTimeout = 30 * time.Second
	// idleTimeout outlasts that of the SDKs, so that the client is the one to close.
	idleTimeout = 10 * time.Minute
)

// Config says what a Server serves, and to whom.
type Config struct {
	Operations []Operation
	Routes     []Route
	Keys       *auth.Keys   // nil admits any signature, but only from this machine's own names
	Ready      func() error // why the service should get no requests yet, for /readyz
	Memory     int64        // bytes that requests and replies in flight may hold
	Metrics    *prometheus.Registry
	Logger     *slog.Logger
}

// Server answers HTTP requests.
type Server struct {
	keys    *auth.Keys
	ready   func() error
	logger  *slog.Logger
	routes  []Route // longest prefix first
	targets map[string]*target
	other   *meter // requests that name no known operation
	budget  *budget
	scrape  fasthttp.RequestHandler
	http    fasthttp.Server

	failures rate.Sometimes // keeps a fault that fails every request from flooding the log

	// ctx is the context of every operation. It ends when Shutdown returns.
	ctx      context.Context
	cancel   context.CancelFunc
	draining atomic.Bool

	mu        sync.Mutex
	listeners []net.Listener
	streams   map[*exchange][]io.Closer // what to close to end each streamed reply
}

// New returns a server that is not yet listening.
func New(config Config) *Server {
	registry := cmp.Or(config.Metrics, prometheus.NewRegistry())
	meters := newMeters(registry)
	s := &Server{
		keys:    config.Keys,
		ready:   config.Ready,
		logger:  cmp.Or(config.Logger, slog.Default()),
		routes:  longestFirst(config.Routes),
		targets: make(map[string]*target, len(config.Operations)),
		other:   meters.of("other"),
		budget:  newBudget(cmp.Or(config.Memory, defaultMemory)),
		scrape:  scraper(registry),
		streams: map[*exchange][]io.Closer{},

		failures: rate.Sometimes{First: 10, Interval: time.Second},
	}
	for _, operation := range config.Operations {
		s.targets[operation.Target] = &target{Operation: operation, meter: meters.of(operationName(operation.Target))}
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.http = fasthttp.Server{
		Handler:      s.handle,
		ErrorHandler: s.handleUnreadable,
		Logger:       slog.NewLogLogger(s.logger.Handler(), slog.LevelDebug),

		Concurrency:    maxConnections,
		ReadBufferSize: maxHeaderBytes,
		ReadTimeout:    transferTimeout,
		WriteTimeout:   transferTimeout,
		IdleTimeout:    idleTimeout,

		StreamRequestBody:            true, // readBody decides what may be held
		DisablePreParseMultipartForm: true,
		KeepHijackedConns:            true,
		CloseOnShutdown:              true,
		LazyRequestTime:              true,
		NoDefaultServerHeader:        true,
		SecureErrorLogMessage:        true,
	}
	return s
}

// Serve answers the listener's connections. It returns nil once Shutdown has begun.
func (s *Server) Serve(listener net.Listener) error {
	s.mu.Lock()
	s.listeners = append(s.listeners, listener)
	s.mu.Unlock()
	if s.draining.Load() {
		_ = listener.Close() // Shutdown may have closed it already
		return nil
	}
	return s.http.Serve(listener)
}

// Shutdown stops listening, ends streamed replies, and waits for requests in flight until ctx ends.
// Hijacked connections are left to their owners.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.cancel()
	s.draining.Store(true)
	s.mu.Lock()
	for _, closers := range s.streams {
		closeAll(closers)
	}
	listeners := s.listeners
	s.mu.Unlock()

	err := s.http.ShutdownWithContext(ctx)
	closeAll(listeners) // fasthttp misses one that Serve was just handing to it
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

func closeAll[C io.Closer](closers []C) {
	for _, c := range closers {
		_ = c.Close() // only to interrupt whoever uses it
	}
}
