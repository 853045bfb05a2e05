// Package broker runs NATS JetStream the way that the log needs it, and connects to it.
//
// Invariants:
//  1. A server started here syncs every write before it acknowledges it.
//  2. It holds a lock on its directory. NATS takes none, and two servers on one directory lose writes.
//  3. It opens no port that it was not asked to.
package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

// maxPayload lets a large group commit, or the two images of a large item, go as one message.
const maxPayload = 4 << 20

// ServerConfig describes one JetStream node.
type ServerConfig struct {
	Dir    string
	Listen string // for clients; empty for none but this process
	// Name, Cluster and Routes make it one of a cluster.
	Name    string
	Cluster string
	Routes  []string
	Logger  *slog.Logger
}

// Server is a running JetStream node.
type Server struct {
	nats *server.Server
	lock *flock.Flock
}

// Start returns once the node accepts clients.
func Start(config ServerConfig) (*Server, error) {
	options, err := config.options()
	if err != nil {
		return nil, err
	}
	lock, err := lockDir(config.Dir)
	if err != nil {
		return nil, err
	}
	node, err := server.NewServer(options)
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	s := &Server{node, lock}
	logger := &natsLogger{Logger: config.Logger.With("component", "nats"), fatal: make(chan error, 1)}
	node.SetLoggerV2(logger, false, false, false)
	node.Start()
	for !node.ReadyForConnections(10 * time.Millisecond) {
		if len(logger.fatal) > 0 {
			break
		}
	}
	select {
	case err := <-logger.fatal:
		return nil, errors.Join(fmt.Errorf("start NATS: %w", err), s.Close())
	default:
		return s, nil
	}
}

func (config ServerConfig) options() (options *server.Options, err error) {
	options = &server.Options{
		ServerName:             config.Name,
		JetStream:              true,
		StoreDir:               config.Dir,
		SyncAlways:             true,
		MaxPayload:             maxPayload,
		DontListen:             config.Listen == "",
		NoSigs:                 true,
		DisableJetStreamBanner: true,
	}
	if config.Listen != "" {
		if options.Host, options.Port, err = splitAddress(config.Listen); err != nil {
			return nil, err
		}
	}
	if config.Cluster != "" {
		options.Cluster.Name = "millrace"
		if options.Cluster.Host, options.Cluster.Port, err = splitAddress(config.Cluster); err != nil {
			return nil, err
		}
		for _, route := range config.Routes {
			options.Routes = append(options.Routes, server.RoutesFromStr("nats://"+route)...)
		}
	}
	return options, nil
}

func splitAddress(address string) (host string, port int, err error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return "", 0, err
	}
	if !resolved.IP.IsLoopback() {
		return "", 0, fmt.Errorf("refusing to open the log on %s, beyond loopback, without credentials", strconv.Quote(address))
	}
	if resolved.Port == 0 {
		resolved.Port = server.RANDOM_PORT
	}
	return resolved.IP.String(), resolved.Port, nil
}

func lockDir(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "LOCK"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	} else if !locked {
		return nil, fmt.Errorf("%s is locked by another process: stop that one, or choose another --data", dir)
	}
	return lock, nil
}

// Address returns where the node listens for clients.
func (s *Server) Address() net.Addr { return s.nats.Addr() }

// Close stops the node and unlocks its directory.
func (s *Server) Close() error {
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
func (l *natsLogger) Warnf(format string, v ...any)   { l.Warn(fmt.Sprintf(format, v...)) }
func (l *natsLogger) Errorf(format string, v ...any)  { l.Error(fmt.Sprintf(format, v...)) }
func (l *natsLogger) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
		l.Errorf(format, v...)
	}
}
