package api

import (
	"context"

	"github.com/go-faster/jx"
	"github.com/valyala/fasthttp"
)

// The prefixes of X-Amz-Target.
const (
	DynamoDB = "DynamoDB_20120810."
	Streams  = "DynamoDBStreams_20120810."
)

// Operation is one action of the wire protocol.
type Operation struct {
	Target string
	Writes bool // refused to read-only keys
	Serve  func(context.Context, *Call) error
}

// Call is one request. It and its buffers are reused once Serve returns.
type Call struct {
	Header   *fasthttp.RequestHeader
	Body     []byte
	Region   string // from the signature's scope, for ARNs
	ReadOnly bool   // the caller's key may not write
	Reply    jx.Writer

	writing  bool
	exchange *exchange // nil outside a server
}

// BeginWrite must precede any change made by an operation that writes only sometimes. It refuses
// a read-only key, and keeps the reply from being shed under load as that of a read may be.
func (c *Call) BeginWrite() error {
	if c.ReadOnly {
		return ErrReadOnly
	}
	c.writing = true
	return nil
}

// Exception is an error in DynamoDB's own terms, for what op.Error and item.Invalid do not cover.
type Exception struct {
	Name    string // such as "SerializationException"
	Message string
}

func (e *Exception) Error() string { return e.Message }
