package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/log"
)

// Each service describes only what it holds, and series end with what they describe.
var (
	partitionBytes = gauge("partition_bytes", "Estimated size of this service's copy of a partition.", "partition")
	partitionRate  = gauge("partition_requests_per_second", "Items and pages that this service serves from a partition.", "partition")
	partitionOwned = gauge("partition_owned", "1 if this service takes the partition's writes.", "partition")
	hotKeyRate     = gauge("hot_key_requests_per_second", "Load on the ten hottest partition keys of this service.", "table", "key")
	replicaLag     = gauge("replica_lag_seconds", "Age of the oldest frame that this service's copies of partitions have yet to apply.")
	indexLag       = gauge("index_lag_seconds", "Age of the oldest frame that this indexer has yet to apply.")
	indexRanges    = gauge("index_ranges", "Index ranges on this indexer, by state.", "state")
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("millrace_"+name, help, labels, nil)
}

func (n *Node) addMetrics(context.Context) error {
	takeovers := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "millrace_takeovers_total",
		Help: "Partitions that this service was given: by a failover from a lost owner, or a handover from a living one.",
	}, []string{"kind"})
	kinds := map[bool]prometheus.Counter{false: takeovers.WithLabelValues("failover"), true: takeovers.WithLabelValues("handover")}
	n.actors = append(n.actors, func(ctx context.Context) error {
		before := n.catalog.Get()
		_, err := n.catalog.Await(ctx, func(now *catalog.State) bool {
			for _, p := range now.Active() {
				if was := before.Partitions[p.ID]; p.Owner == n.id && was != nil && was.Owner != "" && was.Owner != n.id {
					kinds[p.Handover].Inc()
				}
			}
			before = now
			return false
		})
		return err
	})
	n.metrics.MustRegister(takeovers, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return n.metrics.Register(holdings{n})
}

// holdings measures what a node holds, when it is scraped.
type holdings struct{ *Node }

func (holdings) Describe(descriptions chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{partitionBytes, partitionRate, partitionOwned, hotKeyRate, replicaLag, indexLag, indexRanges} {
		descriptions <- d
	}
}

func (h holdings) Collect(metrics chan<- prometheus.Metric) {
	set := func(d *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	}
	setLag := func(d *prometheus.Desc, cursors catalog.Cursors) {
		if lag, err := h.lag(cursors); err == nil { // without the log it is unknown, not zero
			set(d, lag.Seconds())
		}
	}
	if h.host != nil {
		replicas, following := h.host.Status(), catalog.Cursors{}
		for _, r := range replicas {
			id, owned := fmt.Sprint(r.Partition), 1.0
			if !r.Owning {
				owned, following[r.Partition] = 0, r.Head
			}
			set(partitionOwned, owned, id)
			set(partitionBytes, float64(r.Size.Bytes), id)
			set(partitionRate, r.Load.Rate, id)
		}
		for _, key := range cluster.Hottest(replicas) {
			set(hotKeyRate, key.Rate, key.Table, key.Key)
		}
		setLag(replicaLag, following)
	}
	if h.indexer != nil {
		status := h.indexer.Status()
		set(indexRanges, float64(len(status.Live)), "live")
		set(indexRanges, float64(len(status.Building)), "building")
		setLag(indexLag, status.Cursors)
	}
}

// lag asks the log, not the owners, how far behind the furthest of some positions is.
func (h holdings) lag(cursors catalog.Cursors) (time.Duration, error) {
	const atOnce, limit = 16, 2 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(atOnce)
	lags := make([]time.Duration, 1, 1+len(cursors))
	for id, at := range cursors {
		if at.Mark != log.Final && h.catalog.Get().Partitions[id] != nil {
			lags = append(lags, 0)
			lag := &lags[len(lags)-1]
			group.Go(func() (err error) {
				*lag, err = h.logs.Open(id.LogName()).Lag(ctx, at)
				return err
			})
		}
	}
	err := group.Wait()
	return slices.Max(lags), err
}
