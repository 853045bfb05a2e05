package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"syscall"
	"time"

	"github.com/millrace-db/millrace/internal/auth"
)

// Network is how a node is reached, and how it reaches the log.
type Network struct {
	Listen      string
	Advertise   string
	Credentials string
	TLS         TLSFiles

	// Outside `serve`.
	NATS                                 string
	NATSLogin, ChangesLogin, SystemLogin Login
	TrustSync                            bool

	// Under `serve`.
	NATSListen         string
	SubscriberPassword Secret
}

// front is the node's one port, and what else it has on the network.
type front struct {
	listener *net.TCPListener
	url      url.URL
	keys     *auth.Keys
	ownTLS   *tls.Config // nil for plain HTTP
	peerTLS  *tls.Config
	starting *http.Server // answers until the node can
}

// URL returns where the node can be reached.
func (n *Node) URL() string { return n.front.url.String() }

func (n *Node) listen(context.Context) (err error) {
	network := n.config.Network
	n.front = &front{}
	if network.Credentials != "" {
		if n.front.keys, err = auth.Load(network.Credentials); err != nil {
			return err
		}
	}
	if n.front.ownTLS, n.front.peerTLS, err = network.TLS.Load(); err != nil {
		return err
	}
	address, err := net.ResolveTCPAddr("tcp", network.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	if n.front.keys == nil && !address.IP.IsLoopback() {
		return fmt.Errorf("refusing to listen on %s, beyond loopback, without --credentials", network.Listen)
	}
	if n.front.listener, err = net.ListenTCP("tcp", address); errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s is taken (%w): stop whatever listens there, or choose another --listen", network.Listen, syscall.EADDRINUSE)
	} else if err != nil {
		return err
	}
	n.closeWith(func() { _ = n.front.open().Close() }) // the API server may have closed it
	if err := n.front.advertise(network.Advertise); err != nil {
		return err
	}
	n.config.Logger.Info("listening", "address", n.front.listener.Addr().String(), "role", n.config.Role)
	if n.alone() {
		return nil // it starts at once, so connections can just queue
	}
	return n.front.stall()
}

// advertise sets the node's URL from a host, a host and port, or nothing.
func (f *front) advertise(address string) error {
	f.url = url.URL{Scheme: "http", Host: cmp.Or(address, f.listener.Addr().String())}
	if f.ownTLS != nil {
		f.url.Scheme = "https"
	}
	if f.url.Port() == "" {
		f.url.Host = net.JoinHostPort(f.url.Hostname(), strconv.Itoa(f.listener.Addr().(*net.TCPAddr).Port))
	}
	if _, err := url.Parse(f.url.String()); address != "" && (err != nil || f.nameless()) {
		return fmt.Errorf("--advertise must be a host, or host:port, that the other services reach, not %q", address)
	}
	return nil
}

// nameless reports whether the node's URL stands for every interface, and so leads to none.
func (f *front) nameless() bool {
	return f.url.Hostname() == "" || net.ParseIP(f.url.Hostname()).IsUnspecified()
}

func (f *front) secure(listener net.Listener) net.Listener {
	if f.ownTLS == nil {
		return listener
	}
	return tls.NewListener(listener, f.ownTLS)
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
	go f.starting.Serve(f.secure(duplicate)) //nolint:errcheck // it ends when it is shut down
	return nil
}

// open returns the listener, which from now on gets all connections.
func (f *front) open() net.Listener {
	if f.starting != nil {
		_ = f.starting.Shutdown(context.Background()) // only closing the duplicate can fail
	}
	return f.secure(f.listener)
}
