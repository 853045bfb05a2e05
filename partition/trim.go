package partition

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

const (
	tidyEvery = time.Second
	// leastTrim is two of JetStream's blocks: less would free little disk.
	leastTrim = 16 << 20
)

// Retention says how much of a partition's log is kept beyond what a rebuild needs.
type Retention struct {
	History      time.Duration
	HistoryBytes uint64 // caps History, and nothing else
	Holds        []Hold
}

// Hold asks a consumer what it still needs of a partition's log.
type Hold func(context.Context, *catalog.State, catalog.PartitionID) (Needed, error)

// Needed is the frames with a sequence number from Seq on, and those committed after Since.
// A zero field asks for nothing.
type Needed struct {
	Seq   uint64
	Since time.Time
}

// tidy keeps the log from growing without bound, for as long as this service owns the partition.
func (r *replica) tidy(ctx context.Context) {
	var t tidier
	for watch.Sleep(ctx, tidyEvery) {
		_ = watch.Retry(ctx, r.logger, "trim the log", func() error { // it ends only with the context
			if err := t.run(ctx, r); !errors.Is(err, errNotOwner) {
				return err
			}
			return nil
		})
	}
}

// tidier remembers when it last searched the log for something to trim.
type tidier struct {
	searched time.Time
	offset   uint64 // of the log's head at that time
}

func (t *tidier) run(ctx context.Context, r *replica) error {
	state := r.host.Catalog.Get()
	p, head := state.Partitions[r.id], r.head.Get()
	if !r.assigned(state) {
		return errNotOwner
	}
	if len(p.Litter) > 0 {
		if err := r.sweepLitter(ctx); err != nil {
			return err
		}
	}
	if !t.due(r.host.Retention, p, head) {
		return nil
	}
	if err := errors.Join(r.trim(ctx, state, p, head), r.buryAncestors(ctx, p)); err != nil {
		return err
	}
	t.searched, t.offset = time.Now(), head.Offset
	return nil
}

// due reports whether enough time or log has gone by for a search, which reads cold blocks, to be worth it.
func (t *tidier) due(kept Retention, p *catalog.Partition, head log.Head) bool {
	step := max(leastTrim, kept.HistoryBytes/8)
	return time.Since(t.searched) >= min(time.Minute, kept.History) ||
		head.Offset >= max(t.offset, p.Trimmed.Offset+kept.HistoryBytes)+step
}

// keeps returns a test for whether a frame of the partition whose log ends at head is still needed.
func (h *Host) keeps(ctx context.Context, state *catalog.State, id catalog.PartitionID, head log.Head) (func(log.Head) bool, error) {
	now := time.Now()
	seq, since := uint64(math.MaxUint64), now
	need := func(n Needed) {
		if n.Seq > 0 {
			seq = min(seq, n.Seq)
		}
		if !n.Since.IsZero() && n.Since.Before(since) {
			since = n.Since
		}
	}
	for _, table := range state.Tables {
		if table.Recovery != nil {
			need(Needed{Since: table.Recovery.Earliest(now)})
		}
	}
	for _, hold := range h.Retention.Holds {
		needed, err := hold(ctx, state, id)
		if err != nil {
			return nil, err
		}
		need(needed)
	}
	return func(frame log.Head) bool {
		inHistory := now.Sub(frame.Committed()) < h.Retention.History && head.Offset-frame.Offset < h.Retention.HistoryBytes
		return inHistory || frame.Seq >= seq || frame.Committed().After(since)
	}, nil
}

// trim cuts what is no longer needed, as far as the snapshot allows. It takes a new snapshot once
// that would free more log than the last one's size, so the cost of snapshots stays proportional.
func (r *replica) trim(ctx context.Context, state *catalog.State, p *catalog.Partition, head log.Head) error {
	if head.Offset-p.Trimmed.Offset < leastTrim {
		return nil
	}
	keeps, err := r.host.keeps(ctx, state, r.id, head)
	if err != nil {
		return err
	}
	cut, err := r.log.Search(ctx, p.Kept(), head, keeps)
	if err != nil || cut.Offset < p.Trimmed.Offset+leastTrim {
		return err
	}
	if p.Snapshot == nil || cut.Offset > p.Snapshot.At.Offset+p.Snapshot.Bytes {
		if err := r.takeSnapshot(ctx); err != nil {
			return err
		}
	} else if cut.Seq > p.Snapshot.At.Seq {
		cut = p.Snapshot.At
	}
	if cut.Seq <= p.Trimmed.Seq {
		return nil
	}
	// Recorded first, so that a reader who finds the gap can tell it from damage.
	if err := r.editAsOwner(ctx, func(p *catalog.Partition) {
		if cut.Seq > p.Trimmed.Seq {
			p.Trimmed = cut
		}
	}); err != nil {
		return err
	}
	return r.log.Trim(ctx, cut)
}

// buryAncestors deletes the closed partitions in this one's span that nothing needs any more.
func (r *replica) buryAncestors(ctx context.Context, heir *catalog.Partition) error {
	state := r.host.Catalog.Get()
	for _, p := range state.Ancestors(heir) {
		keeps, err := r.host.keeps(ctx, state, p.ID, p.End)
		if err != nil {
			return err
		}
		if keeps(p.End) {
			continue
		}
		if r.host.Catalog.Get().Partitions[r.id].Snapshot == nil {
			if err := r.takeSnapshot(ctx); err != nil {
				return err
			}
		}
		if r.host.Catalog.Get().Outlived(p) {
			if err := r.host.bury(ctx, p); err != nil {
				return err
			}
		}
	}
	return nil
}

// bury deletes a partition's logs, between a catalog change that explains their absence and one that
// forgets them.
func (h *Host) bury(ctx context.Context, p *catalog.Partition) error {
	if _, err := h.Catalog.Update(ctx, func(draft *catalog.State) error {
		if draft.Partitions[p.ID] != nil {
			p = draft.EditPartition(p.ID)
			if p.Trimmed = p.End; p.Snapshot != nil {
				p.Litter, p.Snapshot = append([]string{p.Snapshot.Log}, p.Litter...), nil
			}
		}
		return nil
	}); err != nil {
		return err
	}
	for _, name := range append([]string{p.ID.LogName()}, p.Litter...) {
		if err := h.Catalog.Logs.Open(name).Delete(ctx); err != nil {
			return err
		}
	}
	_, err := h.Catalog.Update(ctx, func(draft *catalog.State) error {
		delete(draft.Partitions, p.ID)
		draft.Buried = max(draft.Buried, p.End.Time)
		return nil
	})
	return err
}
