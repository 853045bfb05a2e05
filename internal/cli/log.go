package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/millrace-db/millrace/internal/broker"
)

// Log runs one JetStream node.
type Log struct {
	Data    string   `default:"./millrace-log" placeholder:"DIR" help:"Directory for the log (default: ${default})."`
	Listen  string   `default:"127.0.0.1:4222" placeholder:"ADDR" help:"Address for services and subscribers to connect to (default: ${default})."`
	Health  string   `placeholder:"ADDR" help:"Answer /healthz and /readyz here, in plain HTTP."`
	Name    string   `and:"cluster" help:"This node's name in a cluster."`
	Cluster string   `and:"cluster" placeholder:"ADDR" help:"Address for the other nodes to connect to."`
	Routes  []string `and:"cluster" placeholder:"ADDR" help:"Where the --cluster ports of all nodes are reached."`

	Services   PasswordFlags `embed:"" prefix:"nats-" set:"whose=the services' and the other nodes'"`
	Subscriber PasswordFlags `embed:"" prefix:"subscriber-" set:"whose=the subscribers'"`
	TLSFlags
	LogFlags
}

// Help describes the command.
func (c *Log) Help() string {
	return `Runs a NATS JetStream node that syncs every write, alone or as one of three. Beyond loopback it needs a password.

Examples:

  millrace log --data ./log
  millrace log --listen 0.0.0.0:4222 --nats-password-file secrets/nats-password \
    --name log-1 --cluster 0.0.0.0:6222 --routes log-1:6222,log-2:6222,log-3:6222`
}

// Run serves until the context ends or JetStream fails.
func (c *Log) Run(ctx context.Context) (err error) {
	config, err := c.config()
	if err != nil {
		return err
	}
	server, err := broker.Start(config)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w: stop whatever listens there, or choose another --listen or --cluster", err)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	stop, err := server.AnnounceRoom(ctx, c.Data, config.Logger)
	if err != nil {
		return err
	}
	defer stop()
	if c.Health != "" {
		listener, err := net.Listen("tcp", c.Health)
		if err != nil {
			return fmt.Errorf("--health: %w", err)
		}
		health := &http.Server{ReadTimeout: 5 * time.Second, Handler: healthChecks(server, config.Logger)}
		defer health.Close()
		go health.Serve(listener) //nolint:errcheck // it ends when it is closed
		config.Logger.Info("answering health checks", "health", listener.Addr().String())
	}
	config.Logger.Info("listening", "address", server.Address().String(), "role", "log")
	for due := time.Tick(time.Second); server.Alive() == nil; {
		select {
		case <-ctx.Done():
			return nil
		case <-due:
		}
	}
	return server.Alive()
}

func (c *Log) config() (config broker.ServerConfig, err error) {
	if c.Data == "" {
		return config, usageError("--data must name a directory")
	}
	config = broker.ServerConfig{Dir: c.Data, Listen: c.Listen, Name: c.Name, Cluster: c.Cluster, Routes: c.Routes, Logger: c.logger()}
	if config.Password, err = c.Services.secret().Read(); err != nil {
		return config, err
	}
	if config.SubscriberPassword, err = c.Subscriber.secret().Read(); err != nil {
		return config, err
	}
	if config.TLS, _, err = c.files().Load(); err == nil && config.TLS == nil && c.TLSCA != "" {
		err = usageError("--tls-ca does nothing for a log node without --tls-cert")
	}
	return config, err
}

// healthChecks answers anyone, so the reason for a failure, which may name a table, goes only to the log.
func healthChecks(server *broker.Server, logger *slog.Logger) http.Handler {
	mux := http.NewServeMux()
	for pattern, check := range map[string]func() error{"GET /healthz": server.Alive, "GET /readyz": server.Ready} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			if err := check(); err != nil {
				logger.Info("not ready", "reason", err)
				http.Error(w, "not ready", http.StatusServiceUnavailable)
				return
			}
			fmt.Fprintln(w, "ok")
		})
	}
	return mux
}
