package faults_test

import (
	"bytes"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// plane is a kind of traffic.
type plane string

const (
	logPlane   plane = "log"   // from services to log nodes
	peerPlane  plane = "peer"  // from other services to one
	routePlane plane = "route" // among log nodes
)

// trouble is what happens to the traffic of one process on one plane.
type trouble struct {
	plane   plane
	process string
	// A cut holds bytes back and delivers them when it heals, as TCP does, even if their sender has given up.
	cutIn, cutOut   bool
	losesHeartbeats bool
	// trigger, if set, is closed when a change of the catalog is on its way to the process. The cut begins then.
	trigger chan struct{}
}

// network carries all traffic between processes through proxies on loopback.
type network struct {
	t       *testing.T
	aliases []string // pairs of what a log node says of its route port, and the same of its proxy's

	mu       sync.Mutex
	healed   sync.Cond
	troubles []*trouble
	links    map[*link]bool
}

// link is one connection. Index 0 is the side that dialled.
type link struct {
	plane plane
	names [2]string
	conns [2]net.Conn
}

func newNetwork(t *testing.T) *network {
	n := &network{t: t, links: map[*link]bool{}}
	n.healed.L = &n.mu
	t.Cleanup(func() { n.change(func() { n.troubles = nil }) })
	return n
}

// proxy returns an address that leads to target.
func (n *network) proxy(p plane, from, to, target string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(n.t, err)
	n.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			callee, err := net.Dial("tcp", target)
			if err != nil {
				_ = caller.Close()
				continue
			}
			go n.carry(&link{plane: p, names: [2]string{from, to}, conns: [2]net.Conn{caller, callee}})
		}
	}()
	return listener.Addr().String()
}

// routeProxy is a proxy that log nodes cannot get around by telling each other their ports.
func (n *network) routeProxy(to, target string) string {
	address := n.proxy(routePlane, "", to, target)
	n.change(func() {
		for _, a := range []string{target, address} {
			n.aliases = append(n.aliases, `"port":`+strings.TrimPrefix(a, "127.0.0.1:")+",")
		}
	})
	return address
}

func (n *network) carry(l *link) {
	n.change(func() { n.links[l] = true })
	var pumps sync.WaitGroup
	for side := range l.conns {
		pumps.Go(func() { n.pump(l, side) })
	}
	pumps.Wait()
	l.close()
	n.change(func() { delete(n.links, l) })
}

func (n *network) pump(l *link, from int) {
	source, sink := l.conns[from], l.conns[1-from].(*net.TCPConn)
	defer sink.CloseWrite() //nolint:errcheck // the other side may be gone
	buffer := make([]byte, 64<<10)
	for {
		size, readErr := source.Read(buffer)
		if _, err := sink.Write(n.pass(l, from, buffer[:size])); err != nil {
			_ = source.Close()
			return
		} else if readErr != nil {
			return
		}
	}
}

var routeGreeting = regexp.MustCompile(`INFO \{[^\r]*"server_name":"(log-\d)`)

// pass waits until the link is whole, and returns what is to be delivered.
func (n *network) pass(l *link, from int, data []byte) []byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	if l.plane == routePlane && bytes.Contains(data, []byte("INFO {")) {
		if match := routeGreeting.FindSubmatch(data); match != nil && l.names[from] == "" {
			l.names[from] = string(match[1])
		}
		data = []byte(strings.NewReplacer(n.aliases...).Replace(string(data)))
	}
	sender, receiver := l.names[from], l.names[1-from]
	for _, tr := range n.troubles {
		if tr.trigger != nil && tr.process == receiver && bytes.Contains(data, []byte("MSG millrace.log.catalog ")) {
			close(tr.trigger)
			tr.trigger = nil
		}
	}
	for slices.ContainsFunc(n.troubles, func(tr *trouble) bool {
		return tr.plane == l.plane && tr.trigger == nil && (tr.cutOut && tr.process == sender || tr.cutIn && tr.process == receiver)
	}) {
		n.healed.Wait()
	}
	if slices.ContainsFunc(n.troubles, func(tr *trouble) bool { return tr.losesHeartbeats && tr.process == sender }) {
		return bytes.ReplaceAll(data, []byte("PUB millrace.members "), []byte("PUB millrace.nowhere "))
	}
	return data
}

// cause starts some trouble, and returns what ends it.
func (n *network) cause(tr trouble) (heal func()) {
	n.change(func() { n.troubles = append(n.troubles, &tr) })
	return func() {
		n.change(func() { n.troubles = slices.DeleteFunc(n.troubles, func(other *trouble) bool { return other == &tr }) })
	}
}

// reset breaks all connections of a process, and loses what is in flight on them.
func (n *network) reset(process string) {
	n.change(func() {
		for l := range n.links {
			if slices.Contains(l.names[:], process) {
				l.close()
			}
		}
	})
}

func (n *network) change(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
	n.healed.Broadcast()
}

func (l *link) close() {
	for _, conn := range l.conns {
		_ = conn.Close()
	}
}
