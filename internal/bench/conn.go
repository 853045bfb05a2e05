package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/go-faster/jx"
	"github.com/valyala/fasthttp"

	"github.com/millrace-db/millrace/internal/client"
)

// patience is how long a server may take over a reply, or go without visible progress.
const patience = time.Minute

// maxIdle is less than any server waits before it closes an unused connection.
const maxIdle = 3 * time.Second

// conn is one persistent HTTP connection. An unsigned call costs one write, usually one read, and
// no allocation.
type conn struct {
	ctx      context.Context
	server   *client.Client
	lastUsed time.Time
	socket   net.Conn
	reader   *bufio.Reader
	signing  *http.Request // nil if requests bear only the form of a signature

	operation string
	head      []byte // the headers that all requests of that operation share
	request   []byte
	reply     fasthttp.Response
}

// dial opens a connection that lasts until ctx ends.
func dial(ctx context.Context, server *client.Client, signed bool) (c *conn, err error) {
	c = &conn{ctx: ctx, server: server, reader: bufio.NewReaderSize(nil, 32<<10)}
	if signed {
		if c.signing, err = http.NewRequestWithContext(ctx, http.MethodPost, server.URL.String(), nil); err != nil {
			return nil, err
		}
	}
	return c, c.connect()
}

func (c *conn) connect() error {
	address := c.server.URL
	connect, port := new(net.Dialer).DialContext, "80"
	if address.Scheme == "https" {
		connect, port = (&tls.Dialer{Config: c.server.TLSConfig()}).DialContext, "443"
	}
	socket, err := connect(c.ctx, "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), port)))
	if err != nil {
		return err
	}
	context.AfterFunc(c.ctx, func() { _ = socket.Close() })
	c.socket, c.lastUsed = socket, time.Now()
	c.reader.Reset(socket)
	return nil
}

// unsigned satisfies servers that want a well-formed signature but do not verify it.
const unsigned = "X-Amz-Date: 20260101T000000Z\r\nAuthorization: AWS4-HMAC-SHA256 " +
	"Credential=millrace/20260101/us-east-1/dynamodb/aws4_request, SignedHeaders=host;x-amz-date;x-amz-target, " +
	"Signature=0000000000000000000000000000000000000000000000000000000000000000\r\n"

// call returns the body of a successful reply, valid until the next call.
func (c *conn) call(operation string, body []byte) ([]byte, error) {
	if err := c.prepareHead(operation, body); err != nil {
		return nil, err
	}
	c.request = strconv.AppendInt(append(c.request[:0], c.head...), int64(len(body)), 10)
	c.request = append(append(c.request, "\r\n\r\n"...), body...)
	now := time.Now()
	if now.Sub(c.lastUsed) > maxIdle || c.reply.ConnectionClose() {
		_ = c.socket.Close()
		if err := c.connect(); err != nil {
			return nil, err
		}
	}
	c.lastUsed = now
	if err := c.socket.SetDeadline(now.Add(patience)); err != nil {
		return nil, err
	}
	if _, err := c.socket.Write(c.request); err != nil {
		return nil, err
	}
	if err := c.reply.Read(c.reader); err != nil {
		return nil, err
	}
	if status := c.reply.StatusCode(); status != http.StatusOK {
		return nil, client.ParseError(status, c.reply.Body())
	}
	return c.reply.Body(), nil
}

func (c *conn) prepareHead(operation string, body []byte) error {
	if operation == c.operation && c.signing == nil {
		return nil
	}
	c.operation = operation
	head := bytes.NewBuffer(c.head[:0])
	head.WriteString("POST " + c.server.URL.RequestURI() + " HTTP/1.1\r\nHost: " + c.server.URL.Host + "\r\n")
	header := http.Header{"Content-Type": {client.ContentType}, "X-Amz-Target": {client.Target(operation)}}
	if c.signing == nil {
		head.WriteString(unsigned)
	} else {
		c.signing.Header = header
		if err := c.server.Sign(c.signing, body); err != nil {
			return err
		}
	}
	err := header.Write(head)
	c.head = append(head.Bytes(), "Content-Length: "...)
	return err
}

// field returns the JSON value of a reply's field, or nil. It searches and does not parse, which
// is sound because no item of the dataset holds the name of a field.
func field(reply []byte, name string) []byte {
	_, rest, _ := bytes.Cut(reply, []byte(name))
	_, rest, found := bytes.Cut(rest, []byte{':'})
	if !found {
		return nil
	}
	j := jx.GetDecoder()
	defer jx.PutDecoder(j)
	j.ResetBytes(rest)
	value, _ := j.Raw()
	if value = bytes.TrimSpace(value); string(value) == "null" || string(value) == "{}" {
		return nil
	}
	return value
}

// intField returns the value of a reply's numeric field, or 0.
func intField(reply []byte, name string) int {
	n, _ := strconv.Atoi(string(field(reply, name)))
	return n
}
