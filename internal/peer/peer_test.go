package peer_test

import (
	"context"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"

	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/peer"
)

const (
	shout   peer.Method[string, string] = "shout"
	unknown peer.Method[[]int, string]  = "unknown"
)

// serve returns a client with the right token, and the server's ends of its connections.
func serve(t *testing.T, mux *peer.Mux) (*peer.Client, <-chan net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	conns := make(chan net.Conn, 8)
	accept := mux.Accept(peer.Token("secret", "a"))
	server := &fasthttp.Server{KeepHijackedConns: true, Handler: func(request *fasthttp.RequestCtx) {
		conns <- request.Conn()
		accept(request)
	}}
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, server.Serve(listener)) })
	client := &peer.Client{URL: "http://" + listener.Addr().String(), Token: peer.Token("secret", "a")}
	t.Cleanup(func() {
		client.Close()
		mux.Close()
		assert.NoError(t, listener.Close())
		serving.Wait()
	})
	return client, conns
}

func TestRemoteCallsAnswerLikeLocalOnes(t *testing.T) {
	mux := peer.NewMux()
	shout.Handle(mux, func(_ context.Context, text string) (string, error) {
		if text == "" {
			return "", op.Errorf(op.Invalid, "nothing to shout")
		}
		return strings.ToUpper(text), nil
	})
	client, _ := serve(t, mux)
	for _, target := range []peer.Target{{Local: mux}, {Remote: client}} {
		var calls sync.WaitGroup
		for n := range 100 {
			calls.Go(func() {
				_, err := unknown.Call(t.Context(), target, []int{n})
				assert.True(t, op.Is(err, op.Moved))
				_, err = shout.Call(t.Context(), target, "")
				assert.Equal(t, &op.Error{Code: op.Invalid, Message: "nothing to shout"}, err)
				reply, err := shout.Call(t.Context(), target, strings.Repeat("a", 1+n*n))
				assert.NoError(t, err)
				assert.Equal(t, strings.Repeat("A", 1+n*n), reply)
			})
		}
		calls.Wait()
	}
}

func TestAnotherServicesTokenIsRefused(t *testing.T) {
	client, _ := serve(t, peer.NewMux())
	client.Token = peer.Token("secret", "b")
	_, err := shout.Call(t.Context(), peer.Target{Remote: client}, "a")
	require.True(t, op.Is(err, op.Moved))
	require.ErrorContains(t, err, "403")
}

func TestBrokenConnectionLosesItsCallsAndIsReplaced(t *testing.T) {
	mux := peer.NewMux()
	var conns <-chan net.Conn
	var ready sync.Mutex
	shout.Handle(mux, func(_ context.Context, text string) (string, error) {
		ready.Lock()
		defer ready.Unlock()
		if text == "break" {
			return "", (<-conns).Close()
		}
		return text, nil
	})
	ready.Lock()
	client, conns := serve(t, mux)
	ready.Unlock()
	_, err := shout.Call(t.Context(), peer.Target{Remote: client}, "break")
	require.ErrorIs(t, err, peer.ErrLost)
	reply, err := shout.Call(t.Context(), peer.Target{Remote: client}, "again")
	require.NoError(t, err)
	require.Equal(t, "again", reply)
}
