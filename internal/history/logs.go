package history

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/partition"
)

// partitionsOf returns the partitions whose logs may hold changes to a span, parents first.
func partitionsOf(state *catalog.State, span schema.Span) []*catalog.Partition {
	all := slices.SortedFunc(maps.Values(state.Partitions), func(a, b *catalog.Partition) int { return cmp.Compare(a.ID, b.ID) })
	return slices.DeleteFunc(all, func(p *catalog.Partition) bool { return p.Phase == catalog.Planned || !p.Span.Overlaps(span) })
}

// onLogs runs read on the catalog's state, and again if it failed while partitions were being
// split, merged or trimmed.
func (r *Reader) onLogs(ctx context.Context, read func(*catalog.State) error) error {
	for state := r.catalog.Get(); ; {
		err := read(state)
		if err == nil {
			return nil
		}
		latest, syncErr := r.catalog.Sync(ctx)
		if syncErr != nil || maps.EqualFunc(state.Partitions, latest.Partitions, func(a, b *catalog.Partition) bool {
			return a.Phase == b.Phase && a.Trimmed == b.Trimmed
		}) {
			return err
		}
		state = latest
	}
}

// end returns a position that reflects all that earlier reads of a partition have seen. The owner's
// head would not do: it moves a moment after the rows. A dump of no rows has their position.
func (r *Reader) end(ctx context.Context, p *catalog.Partition, table *schema.Table) (log.Head, error) {
	if p.Phase == catalog.Closed {
		return p.End, nil
	}
	request := partition.DumpRequest{Partition: p.ID, Consistent: true, Table: table.Ref()}
	return r.router.DumpSpan(ctx, request, func([]byte) error { return nil })
}

// stretch is the frames of a partition after one position, up to and including another.
type stretch struct {
	log      *log.Log
	from, to log.Head
}

// after returns the frames of a partition that were committed after a time, as far as they are kept.
func (r *Reader) after(ctx context.Context, p *catalog.Partition, time int64, end log.Head) (s stretch, err error) {
	s = stretch{r.catalog.Logs.Open(p.ID.LogName()), p.Kept(), end}
	if s.from.Time < time {
		s.from, err = s.log.Search(ctx, s.from, end, func(frame log.Head) bool { return frame.Time > time })
	}
	return s, err
}

// changes visits the stretch's changes to a span of a table, in order, each with Decided set.
func (s stretch) changes(ctx context.Context, table schema.ID, span schema.Span, visit func(log.Head, log.Change) error) error {
	tail := s.log.Tail(s.from)
	defer tail.Close()
	return tail.Until(ctx, s.to.Seq, func(frame log.Frame) error {
		for change := range log.Changes(frame.Body) {
			if change.Space != table || !span.Contains(change.Key) {
				continue
			}
			change.Decided = cmp.Or(change.Decided, frame.Time)
			if err := visit(frame.Head, change); err != nil {
				return err
			}
		}
		return nil
	})
}
