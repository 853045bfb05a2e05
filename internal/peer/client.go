package peer

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/millrace-db/millrace/internal/op"
)

const (
	dialLimit = time.Second
	// redialAfter spares the calls that follow a failed dial from waiting for one too.
	redialAfter = 100 * time.Millisecond
)

// Client calls one other service, and connects when it needs to.
type Client struct {
	URL   string // http:// or https://
	Token string
	TLS   *tls.Config

	session atomic.Pointer[session]
	dials   singleflight.Group
}

// session is one connection's life, or a failure to connect.
type session struct {
	*link
	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]*call
	fault   error
	retryAt time.Time
}

type call struct {
	reply any
	done  chan error
}

func (c *Client) call(ctx context.Context, method string, request, reply any) error {
	pending := &call{reply: reply, done: make(chan error, 1)}
	s := c.connected()
	s.mu.Lock()
	if s.fault != nil {
		s.mu.Unlock()
		return op.Errorf(op.Moved, "Cannot reach %s: %v", c.URL, s.fault)
	}
	s.lastID++
	id := s.lastID
	s.waiting[id] = pending
	s.mu.Unlock()
	s.send(header{ID: id, Method: method}, request)

	select {
	case err := <-pending.done:
		return err
	case <-ctx.Done():
		if s.take(id) == nil {
			return <-pending.done // its reply is being read
		}
		return ctx.Err()
	}
}

func (c *Client) connected() *session {
	if s := c.session.Load(); s.current() {
		return s
	}
	_, _, _ = c.dials.Do("", func() (any, error) {
		if !c.session.Load().current() {
			c.session.Store(c.dial())
		}
		return nil, nil
	})
	return c.session.Load()
}

func (s *session) current() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fault == nil || time.Now().Before(s.retryAt)
}

func (c *Client) dial() *session {
	l, err := c.handshake()
	if err != nil {
		return &session{fault: err, retryAt: time.Now().Add(redialAfter)}
	}
	s := &session{link: l, waiting: map[uint64]*call{}}
	go s.receive()
	return s
}

func (c *Client) handshake() (*link, error) {
	address, err := url.Parse(c.URL + Path)
	if err != nil {
		return nil, err
	}
	conn, err := net.DialTimeout("tcp", address.Host, dialLimit)
	if err != nil {
		return nil, err
	}
	if address.Scheme == "https" {
		config := c.TLS.Clone()
		config.ServerName = address.Hostname()
		conn = tls.Client(conn, config)
	}
	giveUp := time.AfterFunc(dialLimit, func() { _ = conn.Close() })
	defer giveUp.Stop()
	request := &http.Request{Method: http.MethodGet, URL: address, Header: http.Header{
		"Authorization": {"Bearer " + c.Token}, "Connection": {"Upgrade"}, "Upgrade": {protocol},
	}}
	reader := newReader(conn, silenceLimit)
	var response *http.Response
	if err = request.Write(conn); err == nil {
		response, err = http.ReadResponse(reader, request) //nolint:bodyclose // the connection is the body
	}
	if err == nil && response.StatusCode != http.StatusSwitchingProtocols {
		err = fmt.Errorf("it answered %s", response.Status)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return newLink(conn, reader), nil
}

func (s *session) receive() {
	err := s.receiveOne()
	for err == nil {
		err = s.receiveOne()
	}
	_ = s.conn.Close()
	s.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = err
	for _, pending := range s.waiting {
		pending.done <- ErrLost
	}
	s.waiting = nil
}

func (s *session) receiveOne() error {
	var h header
	if err := s.decoder.Decode(&h); err != nil || h.ID == 0 {
		return err
	}
	pending := s.take(h.ID)
	if pending == nil {
		pending = &call{done: make(chan error, 1)} // abandoned: a nil reply is discarded
	}
	if h.Err != nil {
		pending.done <- h.Err
		return nil
	}
	if err := s.decoder.Decode(pending.reply); err != nil {
		pending.done <- ErrLost
		return err
	}
	pending.done <- nil
	return nil
}

func (s *session) take(id uint64) *call {
	s.mu.Lock()
	defer s.mu.Unlock()
	pending := s.waiting[id]
	delete(s.waiting, id)
	return pending
}

// Close hangs up. Calls in flight are lost.
func (c *Client) Close() {
	if s := c.session.Load(); s != nil && s.link != nil {
		s.close()
	}
}
