package api

import (
	"encoding/base32"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// lightBytes is how much an exchange may hold without drawing on the budget.
	lightBytes = 32 << 10
	// maxPooledBytes keeps the buffers of a full page of items for reuse, and no larger ones.
	maxPooledBytes = 4 << 20
	// minGzipBytes is the size below which a reply fits one packet anyway.
	minGzipBytes = 1 << 10
)

// exchange is one request and its reply, from the end of the headers until the reply is written.
type exchange struct {
	Call
	server   *Server
	target   *target // of the latest operation
	http     *fasthttp.RequestCtx
	spare    []byte // the other side of a compression
	scratch  [64]byte
	expected int64 // bytes of reply
	held     int64 // bytes of the budget
	streamed bool

	localHost string // the last Host found to be this machine's, to save parsing it again
}

// Two pools keep large buffers away from the small requests that the budget does not count.
var lightExchanges, heavyExchanges = sync.Pool{New: newExchange}, sync.Pool{New: newExchange}

func newExchange() any {
	x := new(exchange)
	x.exchange = x
	return x
}

type exchangeKey struct{}

func (s *Server) begin(http *fasthttp.RequestCtx, expectedReply int64) *exchange {
	pool := &lightExchanges
	if int64(http.Request.Header.ContentLength()) > lightBytes-expectedReply {
		pool = &heavyExchanges
	}
	x := pool.Get().(*exchange)
	x.server, x.http, x.Header, x.expected = s, http, &http.Request.Header, expectedReply
	http.SetUserValue(exchangeKey{}, x) // fasthttp closes it when done with the reply
	return x
}

// Close gives back the exchange's memory.
func (x *exchange) Close() error {
	if x.streamed {
		x.server.forgetStream(x)
	}
	x.server.budget.release(x.held)
	x.server, x.http, x.Header, x.held, x.streamed = nil, nil, nil, 0, false
	x.ReadOnly, x.writing = false, false
	x.Body, x.spare = x.Body[:0], x.spare[:0]
	x.Reply.Reset()
	switch size := x.capacity(); {
	case size <= 2*lightBytes:
		lightExchanges.Put(x)
	case size <= maxPooledBytes:
		heavyExchanges.Put(x)
	}
	return nil
}

func (x *exchange) capacity() int { return cap(x.Body) + cap(x.spare) + cap(x.Reply.Buf) }

// dropIdleBuffers lets go of those that earlier requests have left.
func (x *exchange) dropIdleBuffers() {
	for _, buffer := range [...]*[]byte{&x.Body, &x.spare, &x.Reply.Buf} {
		if len(*buffer) == 0 {
			*buffer = nil
		}
	}
}

// send makes the JSON in Reply the response, without copying it.
func (x *exchange) send(status int) {
	response, body := &x.http.Response, x.Reply.Buf
	response.SetStatusCode(status)
	response.Header.SetContentType("application/x-amz-json-1.0")
	if len(body) >= minGzipBytes && x.Header.HasAcceptEncoding("gzip") {
		x.spare = fasthttp.AppendGzipBytesLevel(x.spare[:0], body, fasthttp.CompressBestSpeed)
		body = x.spare
		response.Header.SetContentEncoding("gzip")
	}
	if len(body) > slowestRate {
		_ = x.http.SetWriteDeadline(transferDeadline(len(body))) // if it fails, so does the write
	}
	response.SetBodyRaw(body)
}

// slowestRate is the bytes a second below which a large transfer is given up.
const slowestRate = 256 << 10

func transferDeadline(size int) time.Time {
	return time.Now().Add(transferTimeout + time.Duration(size/slowestRate)*time.Second)
}

var (
	requestIDHeader = []byte("x-amzn-RequestId")
	checksumHeader  = []byte("X-Amz-Crc32")
	requestIDs      = base32.HexEncoding.WithPadding(base32.NoPadding)
)

// stamp adds the headers of every reply. The checksum is of the body as sent, compressed or not.
func (x *exchange) stamp() {
	response := &x.http.Response
	var id [32]byte
	for i := 0; i < len(id); i += 8 {
		binary.LittleEndian.PutUint64(id[i:], rand.Uint64())
	}
	response.Header.SetCanonical(requestIDHeader, requestIDs.AppendEncode(x.scratch[:0], id[:]))
	if !response.IsBodyStream() {
		checksum := crc32.ChecksumIEEE(response.Body())
		response.Header.SetCanonical(checksumHeader, strconv.AppendUint(x.scratch[:0], uint64(checksum), 10))
	}
}
