// Package placement decides which service holds what. Its functions are pure: they edit a draft of
// the catalog, given a view of the services.
//
// Nothing here is trusted for safety. A wrong view costs time or balance, never data.
package placement

import (
	"cmp"
	"slices"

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
	Sizes    map[schema.ID]uint64 // of its live index ranges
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
}

// Alive reports whether a service is alive.
func (v View) Alive(id catalog.ServiceID) bool {
	return slices.ContainsFunc(v.Members, func(m Member) bool { return m.ID == id })
}

// Able returns the services that can be given a job.
func (v View) Able(job Role) []Member {
	return slices.DeleteFunc(slices.Clone(v.Members), func(m Member) bool { return !m.Role.Does(job) || m.Stopping })
}

// caughtUp reports whether a service has a readable replica of a partition.
func (v View) caughtUp(service catalog.ServiceID, id catalog.PartitionID) bool {
	status, ok := v.Reports[service].Replica(id)
	return ok && status.Fault == ""
}
