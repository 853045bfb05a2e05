// Package broker runs NATS JetStream the way that the log needs it, and connects to it.
//
// Invariants:
//  1. A server started here syncs every write before it acknowledges it. Any other is used only
//     once it has shown that it does, or on the operator's word.
//  2. It holds a lock on its directory. NATS takes none, and two servers on one directory lose writes.
//  3. It opens no port that it was not asked to, and none beyond loopback without a password.
//  4. A subscriber can consume change streams and do nothing else.
//  5. Passwords appear in no error and no log record.
package broker

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/millrace-db/millrace/log"
)

// ServerConfig describes one JetStream node.
type ServerConfig struct {
	Dir    string
	Listen string // for clients; empty for none but this process
	// SubscribersOnly keeps the log for this process alone.
	SubscribersOnly bool

	// Name, Cluster and Routes make it one of a cluster.
	Name    string
	Cluster string
	Routes  []string

	Password           string // of services and of the other nodes
	SubscriberPassword string
	TLS                *tls.Config // with a certificate, or nil
	Logger             *slog.Logger
}

// Server is a running JetStream node.
type Server struct {
	nats     *server.Server
	lock     *flock.Flock
	password string
	guard    *nats.Conn
}

// Start returns once the node accepts clients.
func Start(config ServerConfig) (*Server, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	if config.SubscribersOnly {
		config.Password = rand.Text()
	}
	lock, err := lockDir(config.Dir)
	if err != nil {
		return nil, err
	}
	s := &Server{lock: lock, password: config.Password}
	options, err := config.options()
	if err == nil {
		err = claimDir(config.Dir, config.Name)
	}
	if err == nil {
		err = finishDescriptions(config.Dir)
	}
	if err == nil {
		s.nats, err = server.NewServer(options)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	if err = s.start(config.Logger); err == nil && config.Listen != "" {
		err = s.guardConsumers(config.Logger)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start NATS: %w", err), s.Close())
	}
	return s, nil
}

func (s *Server) start(logger *slog.Logger) error {
	report := &natsLogger{Logger: logger.With("component", "nats"), fatal: make(chan error, 1)}
	s.nats.SetLoggerV2(report, false, false, false)
	s.nats.Start()
	for len(report.fatal) == 0 {
		if s.nats.ReadyForConnections(10 * time.Millisecond) {
			break
		}
	}
	select {
	case err := <-report.fatal:
		return err
	default:
		return nil
	}
}

// Address returns where the node listens for clients.
func (s *Server) Address() net.Addr { return s.nats.Addr() }

// Connect returns the logs of a node in this process.
func (s *Server) Connect(logger *slog.Logger) (*log.Store, error) {
	return openStore(s.dial(logUser, logger))
}

// ConnectChanges returns the JetStream that holds the change streams of a node in this process.
func (s *Server) ConnectChanges(logger *slog.Logger) (*log.Store, error) {
	return openStore(s.dial(changesUser, logger))
}

func (s *Server) dial(user string, logger *slog.Logger) (*nats.Conn, error) {
	return ClientConfig{Logger: logger}.dial(Login{User: user, Password: s.password}, nats.InProcessServer(s.nats))
}

// Alive returns an error once JetStream has shut itself down, which only a restart undoes.
func (s *Server) Alive() error {
	if !s.nats.JetStreamEnabled() {
		return errors.New("JetStream has stopped, as it does when its disk is full or fails")
	}
	return nil
}

// Ready returns an error unless the node is part of a quorum and current on all its streams.
func (s *Server) Ready() error {
	if health := s.nats.Healthz(nil); health.Error != "" {
		return errors.New(health.Error)
	}
	return nil
}

// Close stops the node and unlocks its directory.
func (s *Server) Close() error {
	if s.guard != nil {
		s.guard.Close()
	}
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	return s.lock.Unlock()
}

// natsLogger is also the only way in which the server reports that it could not start.
type natsLogger struct {
	*slog.Logger
	fatal chan error
}

func (l *natsLogger) Tracef(string, ...any)           {}
func (l *natsLogger) Debugf(string, ...any)           {}
func (l *natsLogger) Noticef(format string, v ...any) { l.Debug(fmt.Sprintf(format, v...)) }
func (l *natsLogger) Errorf(format string, v ...any)  { l.Error(fmt.Sprintf(format, v...)) }

func (l *natsLogger) Warnf(format string, v ...any) {
	if !strings.HasPrefix(format, "Plaintext passwords") { // advice on a configuration file that there is none of
		l.Warn(fmt.Sprintf(format, v...))
	}
}

func (l *natsLogger) Fatalf(format string, v ...any) {
	err := fmt.Errorf(format, v...)
	for _, argument := range v {
		if cause, ok := argument.(*net.OpError); ok {
			err = cause // says as much, and keeps its error number
		}
	}
	select {
	case l.fatal <- err:
	default:
		l.Errorf(format, v...)
	}
}
