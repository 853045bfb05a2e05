package cluster

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/placement"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/partition"
)

const (
	mostHotKeys = 10
	// A reader's lag is at most the time between its position and the head. Beyond this bound the log
	// is asked, since the partition may have been idle in between.
	roughLag = 100 * time.Millisecond
)

// Status is the whole database at a glance, as GET /millrace/status gives it.
type Status struct {
	placement.Tuning
	Services    []ServiceStatus
	Partitions  []PartitionStatus // the active ones, in key order
	IndexRanges []RangeStatus
	HotKeys     []partition.HotKey // hottest first
}

// ServiceStatus describes a service that is alive, or that is down and still has work assigned.
type ServiceStatus struct {
	ID     catalog.ServiceID
	Role   placement.Role
	URL    string
	Weight float64
	State  string // ready, starting, stopping, drained, silent or down
	Fault  string `json:",omitempty"`
}

// Bounds is a span for people and for drawing.
type Bounds struct {
	Start, End string
	From, To   float64 // in the hash space, from 0 to 1. Ranged tables lie at 1.
}

// PartitionStatus describes a partition.
type PartitionStatus struct {
	ID catalog.PartitionID
	Bounds
	State    string // serving, moving, splitting, merging or unavailable
	Owner    catalog.ServiceID
	Standbys []catalog.ServiceID
	Parents  []catalog.PartitionID
	Position uint64
	Bytes    uint64
	Rate     float64 // of items and pages a second, on all replicas
	Replicas []ReplicaStatus
}

// ReplicaStatus describes one service's copy of a partition.
type ReplicaStatus struct {
	Service  catalog.ServiceID
	Position uint64
	Lag
	Fault string `json:",omitempty"`
}

// Lag is how far a reader of the log is behind.
type Lag struct {
	LagBytes   uint64
	LagSeconds float64 // the age of the oldest frame that it has yet to apply
}

// RangeStatus describes an index range.
type RangeStatus struct {
	ID           string // "i" and a number, as commands take it
	Table, Index string
	Bounds
	Built   bool
	Bytes   uint64
	Holders []HolderStatus
}

// HolderStatus describes one indexer's copy of a range.
type HolderStatus struct {
	Service    catalog.ServiceID
	State      string // live, building, leaving or down
	Backfilled int64  // the items read so far, while building
	Lag
}

// Status surveys the services. It does not need the log, so it works when little else does.
func (r *Router) Status(ctx context.Context) (Status, error) {
	view := r.survey(ctx)
	ctx, cancel := context.WithTimeout(ctx, surveyLimit)
	defer cancel()
	s := survey{cat: r.catalog, state: r.catalog.Get(), view: view}
	settings, _, err := placement.Load(s.state)
	if err != nil {
		return Status{}, err
	}
	status := Status{Tuning: settings.Tuning, Services: s.services(settings), Partitions: []PartitionStatus{}, IndexRanges: []RangeStatus{}}
	var replicas []partition.Status
	for _, report := range view.Reports {
		replicas = append(replicas, report.Replicas...)
	}
	s.heads = s.state.ClosedCursors()
	for _, replica := range replicas {
		if replica.Head.Seq > s.heads[replica.Partition].Seq {
			s.heads[replica.Partition] = replica.Head
		}
	}
	for _, p := range s.state.Active() {
		status.Partitions = append(status.Partitions, s.partition(ctx, p))
	}
	lags := map[catalog.ServiceID]Lag{}
	for id, report := range view.Reports {
		lags[id] = s.indexLag(ctx, report.Indexer.Cursors)
	}
	for _, index := range indexesOf(s.state) {
		for _, held := range s.state.RangesOf(index) {
			status.IndexRanges = append(status.IndexRanges, s.indexRange(held, lags))
		}
	}
	status.HotKeys = Hottest(replicas)
	return status, nil
}

// Hottest returns the few keys that the replicas are asked for most, hottest first.
func Hottest(replicas []partition.Status) []partition.HotKey {
	rates := map[partition.HotKey]float64{}
	for _, replica := range replicas {
		for _, key := range replica.Load.Hot {
			rates[partition.HotKey{Table: key.Table, Key: key.Key}] += key.Rate
		}
	}
	hottest := make([]partition.HotKey, 0, len(rates))
	for key, rate := range rates {
		key.Rate = rate
		hottest = append(hottest, key)
	}
	slices.SortFunc(hottest, func(a, b partition.HotKey) int { return cmp.Or(cmp.Compare(b.Rate, a.Rate), cmp.Compare(a.Key, b.Key)) })
	return hottest[:min(len(hottest), mostHotKeys)]
}

func indexesOf(state *catalog.State) []schema.ID {
	indexes := map[schema.ID]bool{}
	for _, r := range state.IndexRanges {
		indexes[r.Index] = true
	}
	return slices.Sorted(maps.Keys(indexes))
}

// survey is what a Status is made from.
type survey struct {
	cat   *catalog.Catalog
	state *catalog.State
	view  placement.View
	heads catalog.Cursors // the furthest that any replica has got
}

func (s *survey) services(settings *placement.Settings) (services []ServiceStatus) {
	for _, m := range s.view.Members {
		report, answered := s.view.Reports[m.ID]
		service := ServiceStatus{ID: m.ID, Role: m.Role, URL: m.URL, Weight: m.Weight, State: "ready", Fault: report.Indexer.Fault}
		switch {
		case m.Stopping:
			service.State = "stopping"
		case !answered:
			service.State = "silent"
		case slices.Contains(settings.Drained, m.ID):
			service.State = "drained"
		case !m.Ready:
			service.State = "starting"
		}
		services = append(services, service)
	}
	roles := assigned(s.state)
	for _, id := range slices.Sorted(maps.Keys(roles)) {
		if !s.view.Alive(id) {
			services = append(services, ServiceStatus{ID: id, Role: roles[id], State: "down"})
		}
	}
	return services
}

func (s *survey) bounds(span schema.Span) Bounds {
	return Bounds{
		Start: schema.DescribeBoundary(span.Start, s.state.Tables), End: schema.DescribeBoundary(span.End, s.state.Tables),
		From: float64(span.Start.Hash()) / math.MaxUint64, To: float64(span.End.Hash()) / math.MaxUint64,
	}
}

func (s *survey) partition(ctx context.Context, p *catalog.Partition) PartitionStatus {
	status := PartitionStatus{
		ID: p.ID, Bounds: s.bounds(p.Span), State: "serving", Owner: p.Owner, Position: s.heads[p.ID].Seq,
		Standbys: append([]catalog.ServiceID{}, p.Standbys...), Parents: append([]catalog.PartitionID{}, p.Parents...), Replicas: []ReplicaStatus{},
	}
	owner, _ := s.view.Reports[p.Owner].Replica(p.ID)
	switch {
	case len(p.Children) > 1:
		status.State = "splitting"
	case len(p.Children) == 1:
		status.State = "merging"
	case !owner.Owning:
		status.State = "unavailable"
	case p.Successor != "":
		status.State = "moving"
	}
	for _, m := range s.view.Members {
		if replica, ok := s.view.Reports[m.ID].Replica(p.ID); ok {
			status.Rate, status.Bytes = status.Rate+replica.Load.Rate, cmp.Or(owner.Size.Bytes, status.Bytes, replica.Size.Bytes)
			status.Replicas = append(status.Replicas, ReplicaStatus{m.ID, replica.Head.Seq, s.lag(ctx, p, replica.Head), replica.Fault})
		}
	}
	return status
}

func (s *survey) lag(ctx context.Context, p *catalog.Partition, at log.Head) Lag {
	head := s.heads[p.ID]
	if at.Seq >= head.Seq {
		return Lag{}
	}
	age := time.Duration(head.Time - at.Time)
	if age > roughLag {
		var err error
		if age, err = s.cat.Logs.Open(p.ID.LogName()).Lag(ctx, at); err != nil || age == 0 {
			age = max(time.Since(head.Committed()), 0) // at least
		}
	}
	return Lag{head.Offset - at.Offset, age.Seconds()}
}

func (s *survey) indexLag(ctx context.Context, cursors catalog.Cursors) (total Lag) {
	if len(cursors) == 0 {
		return total
	}
	for _, p := range s.state.Partitions {
		lag := s.lag(ctx, p, cmp.Or(cursors[p.ID], p.Origin))
		total = Lag{total.LagBytes + lag.LagBytes, max(total.LagSeconds, lag.LagSeconds)}
	}
	return total
}

func (s *survey) indexRange(r *catalog.IndexRange, lags map[catalog.ServiceID]Lag) RangeStatus {
	table := s.state.Tables[r.Table]
	status := RangeStatus{
		ID: placement.Unit{Range: r.ID}.String(), Table: table.Name, Index: table.IndexByID(r.Index).Name,
		Bounds: s.bounds(r.Span), Built: r.Built, Holders: []HolderStatus{},
	}
	for _, id := range r.Holders {
		report, answered := s.view.Reports[id]
		holder := HolderStatus{Service: id, State: "live", Lag: lags[id]}
		switch {
		case !answered:
			holder.State = "down"
		case !slices.Contains(report.Indexer.Live, r.ID):
			holder = HolderStatus{Service: id, State: "building", Backfilled: report.Indexer.Building[r.ID]}
		case slices.Contains(r.Leaving, id):
			holder.State = "leaving"
		}
		status.Bytes, status.Holders = max(status.Bytes, report.Sizes[r.ID].Bytes), append(status.Holders, holder)
	}
	return status
}
