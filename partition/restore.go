package partition

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
)

// restore makes the store's rows in a span those of a partition at some position, which it returns.
// It prefers what is there already, then what can be rolled forward from ancestors that are there,
// then the partition's snapshot, then a rebuild of its parents.
func (h *Host) restore(ctx context.Context, id catalog.PartitionID, span schema.Span) (log.Head, error) {
	p := h.Catalog.Get().Partitions[id]
	if p == nil {
		return log.Head{}, fmt.Errorf("partition %d has been deleted: %w", id, log.ErrTrimmed)
	}
	held, err := h.claim(span)
	if err != nil {
		return log.Head{}, err
	}
	if len(held) == 1 && held[0].partition == id && held[0].span.Equal(span) {
		return held[0].head, nil
	}
	hasAncestor := slices.ContainsFunc(held, func(old piece) bool { return old.partition != 0 && old.partition < id })
	switch {
	case p.Snapshot != nil && !hasAncestor:
		return h.loadSnapshot(ctx, id, span)
	case len(p.Parents) == 0:
		err = h.erase(span)
	default:
		err = h.finishParents(ctx, p, span)
	}
	if errors.Is(err, log.ErrTrimmed) {
		return h.loadSnapshot(ctx, id, span)
	} else if err != nil {
		return log.Head{}, err
	}
	return p.Origin, h.replacePieces(piece{id, span, p.Origin})
}

func (h *Host) finishParents(ctx context.Context, p *catalog.Partition, span schema.Span) error {
	for _, id := range p.Parents {
		parent := h.Catalog.Get().Partitions[id]
		if parent == nil {
			return fmt.Errorf("partition %d has been deleted: %w", id, log.ErrTrimmed)
		}
		if part := span.Intersect(parent.Span); !part.Empty() {
			if err := h.finish(ctx, parent, part); err != nil {
				return err
			}
		}
	}
	return nil
}

// finish brings a span of a closed partition to its final frame.
func (h *Host) finish(ctx context.Context, p *catalog.Partition, span schema.Span) error {
	head, err := h.restore(ctx, p.ID, span)
	for err == nil && head.Mark != log.Final {
		tail := h.Catalog.Logs.Open(p.ID.LogName()).Tail(head)
		err = tail.Until(ctx, p.End.Seq, func(frame log.Frame) error {
			at := piece{p.ID, span, head}
			head = frame.Head
			return h.applyFrame(ctx, at, frame)
		})
		tail.Close()
		if err == nil && head != p.End {
			return fmt.Errorf("%w: partition %d does not end with the frame that the catalog records", log.ErrDamaged, p.ID)
		}
		if err = h.Catalog.ExplainGap(ctx, p.ID, head, err); errors.Is(err, log.ErrTrimmed) {
			head, err = h.loadSnapshot(ctx, p.ID, span)
		}
	}
	return err
}
