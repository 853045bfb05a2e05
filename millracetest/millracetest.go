// Package millracetest runs a throw-away Millrace inside a Go test:
//
//	db := millracetest.New(t)
//	_, err := db.CreateTable(t.Context(), &dynamodb.CreateTableInput{...})
//
// Invariants:
//  1. It is the database that `millrace serve` runs, on a free loopback port, and it starts empty.
//  2. Servers share nothing, so parallel tests can each have one.
//  3. It leaves the process alone: it reads no MILLRACE_ or AWS_ variable, handles no signal, and
//     does not tune the garbage collector.
package millracetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"

	"github.com/millrace-db/millrace/internal/client"
	"github.com/millrace-db/millrace/internal/node"
	"github.com/millrace-db/millrace/internal/placement"
)

// startLimit only ends a hang.
const startLimit = time.Minute

// Server is a running database, and the AWS SDK's client of it.
type Server struct {
	*dynamodb.Client
	Streams *dynamodbstreams.Client
	Config  aws.Config // for code under test that makes its own clients
	URL     string

	close func() error
}

// Option changes a server from the defaults of `millrace serve`.
type Option struct{ apply func(*node.Config) }

// WithIndexLag holds global indexes back, to test code against reads that are stale, as DynamoDB's may be.
func WithIndexLag(lag time.Duration) Option {
	return Option{func(c *node.Config) { c.IndexLag, c.StrongIndexReads = lag, lag <= 0 }}
}

// New starts a server that is closed when the test ends. Its warnings go to the test's output.
func New(t testing.TB, options ...Option) *Server {
	t.Helper()
	server, err := start(t.Output(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}

// Start starts a server for TestMain or an example, which must close it. Its warnings go to standard error.
func Start(options ...Option) (*Server, error) { return start(os.Stderr, options) }

// Close stops the server and deletes its data. It may be called again.
func (s *Server) Close() error { return s.close() }

func start(warnings io.Writer, options []Option) (*Server, error) {
	dir, err := os.MkdirTemp("", "millracetest-")
	if err != nil {
		return nil, fmt.Errorf("start Millrace: %w", err)
	}
	config := node.Config{
		Role: placement.All, Data: dir, Memory: 1 << 30, Network: node.Network{Listen: "127.0.0.1:0"},
		Partitions: 1, Weight: 1, StrongIndexReads: true, History: 24 * time.Hour, HistoryBytes: 1 << 30,
		Logger: slog.New(slog.NewTextHandler(warnings, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	for _, option := range options {
		option.apply(&config)
	}
	url, stop, err := run(config)
	if err != nil {
		return nil, fmt.Errorf("start Millrace: %w", errors.Join(err, os.RemoveAll(dir)))
	}
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	sdk := aws.Config{
		Region: "us-east-1", BaseEndpoint: &url,
		Credentials: credentials.NewStaticCredentialsProvider("millrace", "millrace", ""),
		HTTPClient:  client.PlainBodies{HTTPClient: &http.Client{Transport: transport}},
	}
	return &Server{
		Client: dynamodb.NewFromConfig(sdk), Streams: dynamodbstreams.NewFromConfig(sdk), Config: sdk, URL: url,
		close: sync.OnceValue(func() error {
			transport.CloseIdleConnections()
			return errors.Join(stop(), os.RemoveAll(dir))
		}),
	}, nil
}

// run returns once a node is ready.
func run(config node.Config) (url string, stop func() error, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	n, err := node.Open(ctx, config)
	if err != nil {
		cancel()
		return "", nil, err
	}
	ended := make(chan error, 1)
	go func() { ended <- n.Run(ctx) }()
	stop = func() error {
		cancel()
		return <-ended
	}
	for deadline := time.Now().Add(startLimit); ; time.Sleep(time.Millisecond) {
		if err = n.Ready(); err == nil {
			return n.URL(), stop, nil
		}
		if len(ended) > 0 || time.Now().After(deadline) {
			return "", nil, errors.Join(err, stop())
		}
	}
}
