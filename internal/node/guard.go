package node

import (
	"context"
	"path/filepath"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/millrace-db/millrace/internal/broker"
	"github.com/millrace-db/millrace/internal/placement"
	"github.com/millrace-db/millrace/internal/repair"
	"github.com/millrace-db/millrace/internal/room"
)

// addGuards keeps the records that reveal a log which has lost its end, and keeps writes from filling the disk or the heap.
func (n *Node) addGuards(ctx context.Context) error {
	config := &n.config
	if config.Role == placement.Router {
		return nil
	}
	if err := repair.CheckCatalog(ctx, n.catalog, config.Data, config.Logger); err != nil {
		return err
	}
	n.actors = append(n.actors, func(ctx context.Context) error { return repair.KeepCopy(ctx, n.catalog, config.Data, config.Logger) })
	if !config.Role.Does(placement.Writer) {
		return nil
	}
	guard, dirs := &room.Guard{Logger: config.Logger}, []string{filepath.Join(config.Data, "tables")}
	if n.alone() {
		dirs = append(dirs, filepath.Join(config.Data, "log"))
		n.host.Pace = new(broker.Pacer).Pause
	}
	n.host.Room = guard.Err
	n.actors = append(n.actors, n.host.RecordReach, func(ctx context.Context) error {
		return guard.Run(ctx, n.logs.JetStream.Conn(), string(n.id), dirs...)
	})
	return n.metrics.Register(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "millrace_disk_full", Help: "1 while this service refuses writes because its disk, or a log node's, is nearly full.",
	}, func() float64 {
		if guard.Err() != nil {
			return 1
		}
		return 0
	}))
}
