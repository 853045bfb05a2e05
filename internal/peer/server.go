package peer

import (
	"context"
	"crypto/subtle"
	"maps"
	"net"
	"reflect"
	"slices"

	"github.com/valyala/fasthttp"

	"github.com/millrace-db/millrace/internal/op"
)

// Accept returns the handler of Path, which admits the callers that present the token.
func (m *Mux) Accept(token string) fasthttp.RequestHandler {
	return func(request *fasthttp.RequestCtx) {
		switch {
		case subtle.ConstantTimeCompare(request.Request.Header.Peek(fasthttp.HeaderAuthorization), []byte("Bearer "+token)) != 1:
			request.Error("only this database's services may connect here", fasthttp.StatusForbidden)
		case string(request.Request.Header.Peek(fasthttp.HeaderUpgrade)) != protocol:
			request.Error("this service speaks "+protocol, fasthttp.StatusUpgradeRequired)
		default:
			request.SetStatusCode(fasthttp.StatusSwitchingProtocols)
			request.Response.Header.Set(fasthttp.HeaderUpgrade, protocol)
			request.Hijack(m.serve)
		}
	}
}

func (m *Mux) serve(conn net.Conn) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	l := newLink(conn, newReader(conn, writeLimit))
	m.mu.Lock()
	m.links[l] = struct{}{}
	m.mu.Unlock()
	defer func() {
		l.close()
		<-l.closed
		m.mu.Lock()
		delete(m.links, l)
		m.mu.Unlock()
	}()
	for m.dispatch(ctx, l) == nil {
	}
}

// dispatch reads one request, and answers it in the background.
func (m *Mux) dispatch(ctx context.Context, l *link) error {
	var h header
	if err := l.decoder.Decode(&h); err != nil || h.ID == 0 {
		return err
	}
	answer := func(reply any, err error) {
		if err != nil {
			l.send(header{ID: h.ID, Err: op.AsError(err)}, nil)
		} else {
			l.send(header{ID: h.ID}, reply)
		}
	}
	method := m.handlers[h.Method]
	if method == nil {
		answer(nil, errNotServed)
		return l.decoder.DecodeValue(reflect.Value{}) // discards the request
	}
	work, err := method.decode(l.decoder)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closing {
		answer(nil, errNotServed)
	} else {
		m.calls.Go(func() { answer(work(ctx)) })
	}
	return nil
}

// Close turns away other processes' calls, answers those that are running, and hangs up.
func (m *Mux) Close() {
	m.mu.Lock()
	m.closing = true
	m.mu.Unlock()
	m.calls.Wait()
	m.mu.Lock()
	links := slices.Collect(maps.Keys(m.links))
	m.mu.Unlock()
	for _, l := range links {
		l.close()
		<-l.closed
	}
}
