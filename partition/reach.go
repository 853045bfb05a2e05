package partition

import (
	"context"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/watch"
)

// reachEvery bounds the writes that a log can lose from its end unnoticed, when no replica has them either.
const reachEvery = 5 * time.Second

// RecordReach keeps telling the catalog how long this host's logs are, and once more as the context
// ends. A log that has been cut short looks whole, so only a record elsewhere reveals it.
func (h *Host) RecordReach(ctx context.Context) error {
	for more := true; more; {
		more = watch.Sleep(ctx, reachEvery)
		if h.Room != nil && h.Room() != nil {
			continue
		}
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		err := h.Catalog.Amend(brief, func(draft *catalog.State) {
			for id, r := range h.replicas.Get() {
				if seq := r.head.Get().Seq; r.assigned(draft) && seq > draft.Partitions[id].Reached {
					draft.EditPartition(id).Reached = seq
				}
			}
		})
		if cancel(); err != nil {
			h.Logger.Debug("cannot record how long the logs are", "error", err)
		}
	}
	return ctx.Err()
}
