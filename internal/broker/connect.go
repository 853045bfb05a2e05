package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

// inboxPrefix keeps services' replies out of the inboxes that subscribers may listen to.
const inboxPrefix = "_MILLRACE"

// Login identifies a NATS user. The zero value is anonymous.
type Login struct {
	User, Password string
	CredsFile      string // a user's JWT and seed
}

// ClientConfig says how a service reaches the log.
type ClientConfig struct {
	URL   string // one or more, separated by commas
	Login Login
	TLS   *tls.Config // for tls:// URLs

	// The rest is for a NATS other than `millrace log`.
	Changes   Login // to an account for change streams; zero to keep them beside the log
	System    Login // to the system account, which can see whether writes are synced
	TrustSync bool

	Logger *slog.Logger
}

// Client is a service's connections to NATS.
type Client struct {
	Logs    *log.Store
	Changes *log.Store // subscribers can read every stream here

	conns       []*nats.Conn
	system      *nats.Conn // nil if there is nothing to keep checking
	reconnected chan struct{}
}

// Connect waits until NATS answers and is known to sync every write. It gives up on what waiting cannot mend.
func Connect(ctx context.Context, config ClientConfig) (*Client, error) {
	for address := range strings.SplitSeq(config.URL, ",") {
		if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		if parsed, err := url.Parse(address); err != nil || parsed.Host == "" {
			return nil, errors.New("--nats holds a malformed URL") // err would quote a password in it
		}
	}
	c := &Client{reconnected: make(chan struct{}, 1)}
	return c, watch.Retry(ctx, config.Logger, "reach NATS", func() error {
		err := c.connect(ctx, config)
		if err != nil {
			c.Close()
		}
		return advise(err)
	})
}

// advise says what to do about an error, and ends the retries if only the operator can mend it.
func advise(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return backoff.Permanent(fmt.Errorf("%w: check --nats-password-file and the other --nats flags", err))
	case errors.Is(err, nats.ErrNoServers):
		return fmt.Errorf("%w: check --nats, and that `millrace log` runs there; still trying", err)
	case untrusted:
		return backoff.Permanent(fmt.Errorf("%w: check --tls-ca, and that --nats has tls:// URLs with the certificates' names", err))
	case errors.Is(err, nats.ErrSecureConnWanted), errors.Is(err, errLazy), errors.Is(err, errUnverifiable):
		return backoff.Permanent(err)
	}
	return err
}

func (c *Client) connect(ctx context.Context, config ClientConfig) error {
	dial := func(login Login) (*nats.Conn, error) {
		conn, err := config.dial(login)
		if err == nil {
			c.conns = append(c.conns, conn)
		}
		return conn, err
	}
	conn, err := dial(config.Login)
	if err != nil {
		return err
	}
	ours := strings.HasSuffix(conn.ConnectedServerName(), nameSuffix)
	if ours {
		password := config.Login.Password
		config.Changes, config.System = Login{User: changesUser, Password: password}, Login{User: systemUser, Password: password}
		conn.Close() // an anonymous login is the subscriber's
		if conn, err = dial(Login{User: logUser, Password: password}); err != nil {
			return err
		}
	}
	if c.Logs, err = openStore(conn, nil); err != nil {
		return err
	}
	if c.Changes = c.Logs; config.Changes != (Login{}) {
		if c.Changes, err = openStore(dial(config.Changes)); err != nil {
			return err
		}
	}
	if config.System == (Login{}) {
		if config.TrustSync {
			return nil
		}
		return errUnverifiable
	}
	system, err := dial(config.System)
	if err != nil {
		return err
	}
	if err := verifySync(ctx, system, c.Logs.Replicas); err != nil || ours {
		system.Close() // `millrace log` has no setting that could change the answer
		return err
	}
	c.watch(system)
	return nil
}

// Close hangs up.
func (c *Client) Close() {
	for _, conn := range c.conns {
		conn.Close()
	}
	c.conns = nil
}

func (config ClientConfig) dial(login Login, options ...nats.Option) (*nats.Conn, error) {
	if login.CredsFile != "" {
		options = append(options, nats.UserCredentials(login.CredsFile))
	}
	if strings.Contains(config.URL, "tls://") {
		options = append(options, nats.Secure(config.TLS))
	}
	if login.Password != "" {
		login.User = cmp.Or(login.User, logUser)
	}
	conn, err := nats.Connect(config.URL, append(options,
		nats.UserInfo(login.User, login.Password),
		nats.CustomInboxPrefix(inboxPrefix),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(100*time.Millisecond),
		nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		nats.ReconnectBufSize(-1), // a message must not be sent long after its sender gave up on it
		nats.PingInterval(time.Second),
		nats.MaxPingsOutstanding(3),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			config.Logger.Warn("NATS reports trouble", "error", err)
		}),
	)...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS as %s: %w", cmp.Or(login.CredsFile, login.User, "nobody"), err)
	}
	return conn, nil
}

// openStore takes the results of a dial.
func openStore(conn *nats.Conn, err error) (*log.Store, error) {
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
		logs.Replicas = clusterReplicas
	}
	if !conn.IsConnected() { // in which case it names no cluster
		conn.Close()
		return nil, nats.ErrDisconnected
	}
	return logs, nil
}
