package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/peer"
	"github.com/millrace-db/millrace/internal/placement"
	"github.com/millrace-db/millrace/internal/watch"
)

// Time here is counted in this service's own heartbeats, as they come back from NATS. A service that
// is paused or cut off therefore does not take everyone else for dead.
const (
	heartbeatSubject = "millrace.members"
	heartbeatEvery   = 200 * time.Millisecond
	settleAfter      = 3
	deadAfter        = 10
	forgetAfter      = 3000
)

// heartbeat is a service's sign of life.
type heartbeat struct {
	placement.Member
	Gone bool `json:",omitempty"` // its last
}

// Members is who is alive and how to call them.
type Members struct {
	self  placement.Member
	dial  func(placement.Member) *peer.Client
	known *watch.Value[roster]

	stopping atomic.Bool
	beatNow  chan struct{}

	mu        sync.Mutex
	clock     int
	lastHeard map[catalog.ServiceID]int
}

// roster is immutable. It keeps the dead for a while, since a missed heartbeat proves little.
type roster struct {
	alive   []placement.Member // in order of ID
	entries map[catalog.ServiceID]entry
}

type entry struct {
	placement.Member
	alive  bool
	target peer.Target
}

// NewMembers returns a membership of this service alone. It stays so unless Run is called.
func NewMembers(self placement.Member, mux *peer.Mux, secret string, peerTLS *tls.Config) *Members {
	m := &Members{
		self:      self,
		known:     watch.NewValue(roster{}),
		beatNow:   make(chan struct{}, 1),
		lastHeard: map[catalog.ServiceID]int{},
		dial: func(other placement.Member) *peer.Client {
			return &peer.Client{URL: other.URL, Token: peer.Token(secret, string(other.ID)), TLS: peerTLS}
		},
	}
	m.publish(map[catalog.ServiceID]entry{self.ID: {Member: self, alive: true, target: peer.Target{Local: mux}}})
	return m
}

// Alive returns the living services in order of ID.
func (m *Members) Alive() []placement.Member { return m.known.Get().alive }

// Settled reports whether this service has listened for long enough to know who else is alive.
func (m *Members) Settled() bool { return m.known.Get().entries[m.self.ID].Settled }

// IsAlive reports whether a service is alive.
func (m *Members) IsAlive(id catalog.ServiceID) bool { return m.known.Get().entries[id].alive }

// Target returns the way to call a service, if it has been heard of.
func (m *Members) Target(id catalog.ServiceID) (peer.Target, bool) {
	e, ok := m.known.Get().entries[id]
	return e.target, ok
}

// Stop tells the others to take over this service's work.
func (m *Members) Stop() {
	m.stopping.Store(true)
	select {
	case m.beatNow <- struct{}{}:
	default:
	}
}

// Run exchanges heartbeats until the context ends.
func (m *Members) Run(ctx context.Context, conn *nats.Conn, ready func() error) error {
	subscription, err := conn.Subscribe(heartbeatSubject, func(message *nats.Msg) {
		var heard heartbeat
		if json.Unmarshal(message.Data, &heard) == nil {
			m.hear(heard)
		}
	})
	if err != nil {
		return err
	}
	defer subscription.Unsubscribe() //nolint:errcheck // the connection is about to close
	ticker := time.NewTicker(heartbeatEvery)
	defer ticker.Stop()
	for {
		beat := heartbeat{Member: m.self, Gone: ctx.Err() != nil}
		m.mu.Lock()
		beat.Settled = m.clock >= settleAfter
		m.mu.Unlock()
		beat.Stopping, beat.Ready = m.stopping.Load(), ready() == nil
		data, err := json.Marshal(beat)
		if err != nil {
			return err
		}
		_ = conn.Publish(heartbeatSubject, data) // a heartbeat that cannot be sent is rightly missed
		if beat.Gone {
			return ctx.Err()
		}
		select {
		case <-ticker.C:
		case <-m.beatNow:
		case <-ctx.Done():
		}
	}
}

func (m *Members) hear(heard heartbeat) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.known.Get().entries
	after := maps.Clone(before)
	e := after[heard.ID]
	if heard.ID == m.self.ID {
		m.clock++
	} else if e.URL != heard.URL {
		if e.target.Remote != nil {
			e.target.Remote.Close()
		}
		e.target.Remote = m.dial(heard.Member)
	}
	e.Member, e.alive = heard.Member, !heard.Gone
	after[heard.ID], m.lastHeard[heard.ID] = e, m.clock

	for id, last := range m.lastHeard {
		if e := after[id]; m.clock-last > forgetAfter {
			e.target.Remote.Close()
			delete(after, id)
			delete(m.lastHeard, id)
		} else if m.clock-last > deadAfter {
			e.alive = false
			after[id] = e
		}
	}
	if !maps.Equal(before, after) {
		m.publish(after)
	}
}

func (m *Members) publish(entries map[catalog.ServiceID]entry) {
	next := roster{entries: entries}
	for _, e := range entries {
		if e.alive {
			next.alive = append(next.alive, e.Member)
		}
	}
	slices.SortFunc(next.alive, func(a, b placement.Member) int { return cmp.Compare(a.ID, b.ID) })
	m.known.Set(next)
}
