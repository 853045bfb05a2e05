package api

import (
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

// target is an operation with what the server keeps about it.
type target struct {
	Operation
	meter *meter
	// usualReply is a moving average of the size of its replies, for which memory is set aside
	// before it runs: by the time a reply's size is known, the memory is spent.
	usualReply atomic.Int64
}

func (t *target) noteReply(size int) {
	if usual := t.usualReply.Load(); usual > lightBytes/2 || size > lightBytes {
		t.usualReply.Store(usual + (int64(size)-usual)/8)
	}
}

func operationName(target string) string { return target[strings.IndexByte(target, '.')+1:] }

func (s *Server) handle(http *fasthttp.RequestCtx) {
	if http.IsPost() && string(http.Path()) == "/" {
		s.handleOperation(http)
		return
	}
	x := s.begin(http, 0)
	if err := x.servePath(); err != nil {
		x.fail(err)
	}
	x.stamp()
}

func (s *Server) handleOperation(http *fasthttp.RequestCtx) {
	start := time.Now()
	name := http.Request.Header.PeekCanonical([]byte("X-Amz-Target"))
	if name == nil {
		name = http.QueryArgs().Peek("X-Amz-Target") // where presigning moves it
	}
	t := s.targets[string(name)]
	if t == nil {
		t = &target{Target: string(name), meter: s.other}
	}
	x := s.begin(http, t.usualReply.Load())
	x.target = t
	result := succeeded
	if err := x.serveOperation(t); err != nil {
		result = x.fail(err)
	}
	x.stamp()
	t.meter.observe(result, time.Since(start))
}

func (x *exchange) serveOperation(t *target) (err error) {
	defer x.survive(&err)
	access := Reading
	if t.Writes {
		access = Writing
	}
	if err := x.admit(access); err != nil {
		return err
	}
	if t.Serve == nil {
		return unknownOperation(t.Target)
	}
	if err := t.Serve(x.server.ctx, &x.Call); err != nil {
		return err
	}
	t.noteReply(len(x.Reply.Buf))
	// The reply to a read can be dropped and asked for again; that to a write cannot.
	if !x.accountForReply() && !x.writing {
		x.Reply.Buf = nil
		return errNoMemory
	}
	x.send(fasthttp.StatusOK)
	return nil
}

func unknownOperation(target string) error {
	message := fmt.Sprintf("Millrace does not support the operation %.100q", target)
	if target == "" {
		message = "The request names no operation: it lacks the header X-Amz-Target"
	}
	return &Exception{Name: "UnknownOperationException", Message: message}
}

// survive turns a handler's panic into an error, so that it costs one request and not the process.
func (x *exchange) survive(err *error) {
	if cause := recover(); cause != nil {
		x.server.logger.Error("request handler panicked", "cause", cause, "stack", string(debug.Stack()))
		x.http.Response.Reset()
		*err = fmt.Errorf("internal error: %v", cause)
	}
}

// handleUnreadable answers what is not a whole HTTP request.
func (s *Server) handleUnreadable(http *fasthttp.RequestCtx, err error) {
	x := s.begin(http, 0)
	x.fail(unreadable(err))
	x.stamp()
}

func unreadable(err error) error {
	if _, ok := errors.AsType[*fasthttp.ErrSmallBuffer](err); ok {
		return &Exception{"RequestHeaderFieldsTooLargeException", fmt.Sprintf("The request's headers exceed %d bytes", maxHeaderBytes)}
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return &Exception{"RequestTimeoutException", "The request was not sent in time"}
	}
	return &Exception{"MalformedHttpRequestException", fmt.Sprintf("The request cannot be read: %.200v", err)}
}
