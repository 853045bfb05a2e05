package partition

import (
	"cmp"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/log"
)

// Status describes one replica.
type Status struct {
	Partition catalog.PartitionID
	Head      log.Head
	Owning    bool
	Fault     string // why it cannot be read, if it cannot
	Size      Size
	Load      Load
}

// Status describes the host's replicas, in order of partition.
func (h *Host) Status() []Status {
	var all []Status
	for _, r := range h.replicas.Get() {
		now := r.condition.Get()
		status := Status{Partition: r.id, Head: r.head.Get(), Owning: now.owner != nil}
		if now.fault != nil {
			status.Fault = now.fault.Error()
		} else {
			status.Size, status.Load = r.size(), r.load.summary(h.Catalog.Get().Tables, time.Now())
		}
		all = append(all, status)
	}
	slices.SortFunc(all, func(a, b Status) int { return cmp.Compare(a.Partition, b.Partition) })
	return all
}
