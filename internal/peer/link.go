package peer

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/millrace-db/millrace/internal/op"
)

const (
	// Path is where a service accepts its peers.
	Path = "/millrace/peer"
	// protocol changes whenever the types of a call do so in a way that gob cannot bridge.
	protocol = "millrace-peer/1"

	pulseEvery   = 500 * time.Millisecond
	silenceLimit = 3 * time.Second
	writeLimit   = 30 * time.Second
)

// Token is what admits a caller to one service. Only those who can read the catalog know the secret.
func Token(secret, service string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(service))
	return hex.EncodeToString(mac.Sum(nil))
}

// header precedes each request, and each reply that is not an error. With a zero ID it is a pulse.
type header struct {
	ID     uint64
	Method string
	Err    *op.Error
}

// link is one end of a connection. What is sent while it writes goes out in its next write.
type link struct {
	conn    net.Conn
	decoder *gob.Decoder

	mu      sync.Mutex
	encoder *gob.Encoder
	unsent  bytes.Buffer
	wake    chan struct{}
	closing chan struct{}
	close   func() // flushes, and then closes the connection
	closed  chan struct{}
}

func newLink(conn net.Conn, from *bufio.Reader) *link {
	l := &link{
		conn:    conn,
		decoder: gob.NewDecoder(from),
		wake:    make(chan struct{}, 1),
		closing: make(chan struct{}),
		closed:  make(chan struct{}),
	}
	l.encoder = gob.NewEncoder(&l.unsent)
	l.close = sync.OnceFunc(func() { close(l.closing) })
	go l.write()
	return l
}

// send queues a header and, unless it is nil, a body.
func (l *link) send(h header, body any) {
	l.mu.Lock()
	err := l.encoder.Encode(&h)
	if err == nil && body != nil {
		err = l.encoder.Encode(body)
	}
	l.mu.Unlock()
	if err != nil {
		panic(err) // the buffer cannot fail, so a method has a type that gob cannot carry
	}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *link) write() {
	defer close(l.closed)
	defer l.conn.Close()
	pulse := time.NewTicker(pulseEvery)
	defer pulse.Stop()
	const reusable = 1 << 20
	var sending bytes.Buffer
	for last := false; !last; {
		select {
		case <-l.wake:
			runtime.Gosched() // callers that are ready to run can then share this write
		case <-pulse.C:
			l.send(header{}, nil)
		case <-l.closing:
			last = true
		}
		l.mu.Lock()
		sending, l.unsent = l.unsent, sending
		l.mu.Unlock()
		if err := l.conn.SetWriteDeadline(time.Now().Add(writeLimit)); err != nil {
			return
		}
		if _, err := sending.WriteTo(l.conn); err != nil {
			return
		}
		if sending.Cap() > reusable {
			sending = bytes.Buffer{}
		}
	}
}

// impatient fails a read that gets nothing, not even a pulse, for its limit.
type impatient struct {
	net.Conn
	limit time.Duration
}

func (c impatient) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.limit)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func newReader(conn net.Conn, limit time.Duration) *bufio.Reader {
	return bufio.NewReaderSize(impatient{conn, limit}, 64<<10)
}
