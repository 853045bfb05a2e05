package node

import (
	"context"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/millrace-db/millrace/internal/api/changes"
	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/placement"
	"github.com/millrace-db/millrace/streams"
)

func (n *Node) addStreams(context.Context) error {
	store := streams.NewStore(n.catalog, n.changes, streams.Retention)
	n.streams = store
	service := changes.New(n.catalog, store)
	n.operations = append(n.operations, service.Operations()...)
	n.routes = append(n.routes, service.TailRoute())
	if n.host != nil {
		n.host.Retention.Holds = append(n.host.Retention.Holds, store.Hold)
	}
	if n.indexer == nil {
		return nil
	}
	relay := streams.NewRelay(streams.RelayConfig{
		Store: store, Mine: n.relays, Logger: n.config.Logger,
		ARN: func(stream *catalog.Stream) string { return changes.ARN(streams.Region, stream) },
		Nudge: func(ctx context.Context) error {
			_, err := n.router.Sync(ctx, time.Now().UnixNano())
			return err
		},
	})
	n.actors = append(n.actors, relay.Run)
	return n.metrics.Register(prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "millrace_stream_records_total", Help: "Records that this service has added to change streams.",
	}, func() float64 { return float64(relay.Records()) }))
}

// relays reports whether a job of the relay falls to this indexer. By rendezvous hashing, only the
// jobs of an indexer that comes or goes change hands.
func (n *Node) relays(job uint32) bool {
	var chosen catalog.ServiceID
	var best uint64
	for _, member := range (placement.View{Members: n.members.Alive()}).Able(placement.Indexer) {
		if score := xxhash.Sum64String(fmt.Sprint(member.ID, "/", job)); score >= best {
			chosen, best = member.ID, score
		}
	}
	return chosen == n.id && n.members.Settled()
}
