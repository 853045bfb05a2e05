package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"syscall"
	"time"

	"github.com/millrace-db/millrace/internal/auth"
	"github.com/millrace-db/millrace/internal/broker"
)

// Network is how a node is reached, and how it reaches the log.
type Network struct {
	Listen      string
	Advertise   string
	Credentials string
	NATS        string // outside `serve`
	NATSListen  string // under `serve`
}

// front is the node's one port.
type front struct {
	listener *net.TCPListener
	keys     *auth.Keys
	peerTLS  *tls.Config
	starting *http.Server // answers until the node can
}

// URL returns where the node can be reached.
func (n *Node) URL() string {
	return "http://" + cmp.Or(n.config.Network.Advertise, n.front.listener.Addr().String())
}

func (n *Node) listen(context.Context) (err error) {
	network := n.config.Network
	n.front = &front{}
	if network.Credentials != "" {
		if n.front.keys, err = auth.Load(network.Credentials); err != nil {
			return err
		}
	}
	address, err := net.ResolveTCPAddr("tcp", network.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	if n.front.keys == nil && !address.IP.IsLoopback() {
		return fmt.Errorf("refusing to listen on %s, beyond loopback, without --credentials", network.Listen)
	}
	if n.front.listener, err = net.ListenTCP("tcp", address); errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s is taken: stop whatever listens there, or choose another --listen", network.Listen)
	} else if err != nil {
		return err
	}
	n.closeWith(func() { _ = n.front.open().Close() }) // the API server may have closed it
	n.config.Logger.Info("listening", "address", n.front.listener.Addr().String(), "role", n.config.Role)
	if n.alone() {
		return nil // it starts at once, so connections can just queue
	}
	return n.front.stall()
}

// stall answers on a duplicate of the socket while the node waits for the log.
func (f *front) stall() error {
	socket, err := f.listener.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	duplicate, err := net.FileListener(socket)
	if err != nil {
		return err
	}
	f.starting = &http.Server{ReadTimeout: time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/healthz" {
			http.Error(w, "waiting for the log", http.StatusServiceUnavailable)
		}
	})}
	f.starting.SetKeepAlivesEnabled(false)
	go f.starting.Serve(duplicate) //nolint:errcheck // it ends when it is shut down
	return nil
}

// open returns the listener, which from now on gets all connections.
func (f *front) open() net.Listener {
	if f.starting != nil {
		_ = f.starting.Shutdown(context.Background()) // only closing the duplicate can fail
	}
	return f.listener
}

func (n *Node) openLog(ctx context.Context) (err error) {
	if n.alone() {
		err = n.embedLog()
	} else {
		n.logs, err = broker.Connect(ctx, broker.ClientConfig{URL: n.config.Network.NATS, Logger: n.config.Logger})
	}
	if err == nil {
		n.closeWith(n.logs.JetStream.Conn().Close)
	}
	return err
}

func (n *Node) embedLog() error {
	server, err := broker.Start(broker.ServerConfig{
		Dir: filepath.Join(n.config.Data, "log"), Listen: n.config.Network.NATSListen, Logger: n.config.Logger,
	})
	if err != nil {
		return err
	}
	n.closers = append(n.closers, server.Close)
	n.logs, err = server.Connect(n.config.Logger)
	return err
}
