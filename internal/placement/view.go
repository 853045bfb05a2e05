// Package placement decides which service holds what. Its functions are pure: they edit a draft of
// the catalog, given a view of the services.
//
// Invariants:
//  1. Nothing here is trusted for safety. A wrong view costs time or balance, never data.
//  2. A step is begun by one change to the catalog, and Repair completes it from the catalog alone.
//  3. No copy is given up before the one that replaces it has caught up.
//  4. A cluster in which nothing happens writes nothing to the catalog.
//  5. Index ranges, unlike partitions, have no limit, so nothing here costs their number squared.
package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/millrace-db/millrace/gsi"
	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/partition"
)

// Role is what a service does.
type Role string

// The roles.
const (
	All     Role = "serve"
	Writer  Role = "writer"
	Indexer Role = "indexer"
	Reader  Role = "reader"
	Router  Role = "router" // a reader without data
)

// Does reports whether a service in this role does the other's job.
func (r Role) Does(job Role) bool { return r == job || r == All }

// Member is what a service says of itself in each heartbeat.
type Member struct {
	ID       catalog.ServiceID
	Role     Role
	URL      string
	Weight   float64 // its share of the work, relative to others in its role
	Ready    bool
	Settled  bool // it has listened for long enough to know who else is alive
	Stopping bool
}

// Report is a service's account of what it holds.
type Report struct {
	Replicas []partition.Status
	Indexer  gsi.Status
	Sizes    map[schema.ID]gsi.Size // of its live index ranges
}

// Replica returns the service's account of a partition, and whether it has one.
func (r Report) Replica(id catalog.PartitionID) (partition.Status, bool) {
	i, ok := slices.BinarySearchFunc(r.Replicas, id, func(s partition.Status, id catalog.PartitionID) int { return cmp.Compare(s.Partition, id) })
	if !ok {
		return partition.Status{}, false
	}
	return r.Replicas[i], true
}

// View is the living services, in order of ID, and their latest reports.
type View struct {
	Members []Member
	Reports map[catalog.ServiceID]Report
	Now     time.Time
	Lost    map[Role]time.Time // when a writer or an indexer went, unless it has been made up for
}

// Alive reports whether a service is alive.
func (v View) Alive(id catalog.ServiceID) bool {
	return slices.ContainsFunc(v.Members, func(m Member) bool { return m.ID == id })
}

// Able returns the services that can be given a job.
func (v View) Able(job Role) []Member {
	return slices.DeleteFunc(slices.Clone(v.Members), func(m Member) bool { return !m.Role.Does(job) || m.Stopping })
}

// willing returns the able services that are not drained.
func (v View) willing(job Role, settings *Settings) []Member {
	return slices.DeleteFunc(v.Able(job), func(m Member) bool { return slices.Contains(settings.Drained, m.ID) })
}

// serves reports whether a partition's owner takes writes.
func (v View) serves(p *catalog.Partition) bool {
	status, _ := v.Reports[p.Owner].Replica(p.ID)
	return status.Owning
}

func owning(s partition.Status) bool { return s.Owning }

// live reports whether an indexer has built a range.
func (v View) live(service catalog.ServiceID, id schema.ID) bool {
	_, found := slices.BinarySearch(v.Reports[service].Indexer.Live, id)
	return found
}

// caughtUp reports whether a service has a readable replica of a partition.
func (v View) caughtUp(service catalog.ServiceID, id catalog.PartitionID) bool {
	status, ok := v.Reports[service].Replica(id)
	return ok && status.Fault == ""
}
