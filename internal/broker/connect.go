package broker

import (
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

// ClientConfig says how a service reaches the log.
type ClientConfig struct {
	URL    string // one or more, separated by commas
	Logger *slog.Logger
}

// Connect waits until a log node answers.
func Connect(ctx context.Context, config ClientConfig) (logs *log.Store, err error) {
	err = watch.Retry(ctx, config.Logger, "reach NATS", func() error {
		logs, err = connect(config.URL, config.Logger)
		return err
	})
	return logs, err
}

// Connect returns the logs of a node in this process.
func (s *Server) Connect(logger *slog.Logger) (*log.Store, error) {
	return connect("", logger, nats.InProcessServer(s.nats))
}

func connect(url string, logger *slog.Logger, extra ...nats.Option) (*log.Store, error) {
	conn, err := nats.Connect(url, append(extra,
		nats.MaxReconnects(-1),
		nats.ReconnectWait(100*time.Millisecond),
		nats.ReconnectBufSize(-1), // a message must not be sent long after its sender gave up on it
		nats.PingInterval(time.Second),
		nats.MaxPingsOutstanding(3),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { logger.Warn("NATS reports trouble", "error", err) }),
	)...)
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	logs := &log.Store{JetStream: js, Replicas: 1}
	if conn.ConnectedClusterName() != "" {
		logs.Replicas = 3
	}
	return logs, nil
}
