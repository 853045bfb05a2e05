// Package peer carries calls between services. A call to this process is a function call; a call to
// another shares one authenticated connection, on that service's ordinary port, with all others.
//
// Invariants:
//  1. A call is sent at most once.
//  2. op.Moved means that it was not run. ErrLost means that it may have been.
//  3. A call to a service that has stopped answering fails within silenceLimit.
package peer

import (
	"context"
	"encoding/gob"
	"sync"

	"github.com/millrace-db/millrace/internal/op"
)

// ErrLost is a call's failure when its connection broke after it was sent.
var ErrLost = op.Errorf(op.Internal, "The service that had the request was lost; a write may or may not have happened")

var errNotServed = op.Errorf(op.Moved, "The service does not take this call now")

// Method names a call and fixes its types, which must suit encoding/gob.
type Method[Request, Reply any] string

// Target is a service that can be called: exactly one field is set.
type Target struct {
	Local  *Mux
	Remote *Client
}

// Mux is the methods that this process serves.
type Mux struct {
	handlers map[string]handler

	mu      sync.Mutex
	closing bool
	calls   sync.WaitGroup // from other processes
	links   map[*link]struct{}
}

// NewMux returns a Mux without methods. They must all be added before the first call.
func NewMux() *Mux { return &Mux{handlers: map[string]handler{}, links: map[*link]struct{}{}} }

// handler decodes a request, and returns the work that answers it.
type handler interface {
	decode(*gob.Decoder) (func(context.Context) (any, error), error)
}

type handlerFunc[Request, Reply any] func(context.Context, Request) (Reply, error)

func (serve handlerFunc[Request, Reply]) decode(decoder *gob.Decoder) (func(context.Context) (any, error), error) {
	var request Request
	return func(ctx context.Context) (any, error) { return serve(ctx, request) }, decoder.Decode(&request)
}

// Handle has the mux serve the method.
func (m Method[Request, Reply]) Handle(mux *Mux, serve func(context.Context, Request) (Reply, error)) {
	mux.handlers[string(m)] = handlerFunc[Request, Reply](serve)
}

// Call runs the method on a service.
func (m Method[Request, Reply]) Call(ctx context.Context, target Target, request Request) (Reply, error) {
	if target.Local == nil {
		reply := new(Reply)
		err := target.Remote.call(ctx, string(m), request, reply)
		return *reply, err
	}
	if serve, ok := target.Local.handlers[string(m)].(handlerFunc[Request, Reply]); ok {
		return serve(ctx, request)
	}
	var none Reply
	return none, errNotServed
}
