package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/log"
)

// Cursors is a consumer's position in each partition that it has begun.
type Cursors map[PartitionID]log.Head

// Covers reports whether the cursors have reached all of the given positions.
func (c Cursors) Covers(positions Cursors) bool {
	for id, wanted := range positions {
		if !c.Reached(id, wanted.Seq) {
			return false
		}
	}
	return true
}

// Reached reports whether a partition has been begun, and read up to seq.
func (c Cursors) Reached(id PartitionID, seq uint64) bool {
	at, begun := c[id]
	return begun && at.Seq >= seq
}

// ClosedCursors returns the ends of the closed partitions. With a position in each active one they
// make a place to start following from.
func (s *State) ClosedCursors() Cursors {
	cursors := Cursors{}
	for _, p := range s.Partitions {
		if p.Phase == Closed {
			cursors[p.ID] = p.End
		}
	}
	return cursors
}

// Follow delivers every partition's frames after the cursors until the context ends, apply fails, or
// a log is trimmed or damaged. Partitions are applied concurrently, but a child only after its
// parents' final frames, so each item's changes arrive in order. A partition that is not in the
// cursors opens with an empty frame at its origin.
func (c *Catalog) Follow(ctx context.Context, cursors Cursors, apply func(PartitionID, log.Frame) error) error {
	group, ctx := errgroup.WithContext(ctx)
	cursors = maps.Clone(cursors)
	started := map[PartitionID]bool{}
	type ending struct {
		id   PartitionID
		head log.Head
	}
	ended := make(chan ending)

	group.Go(func() error {
		for {
			state, changed := c.Watch()
			for _, p := range state.Partitions {
				if started[p.ID] || p.Phase == Planned {
					continue
				}
				from, begun := cursors[p.ID]
				if ready, err := state.parentsDone(p, cursors); !begun && err != nil {
					return err
				} else if !begun && !ready {
					continue
				}
				started[p.ID] = true
				group.Go(func() error {
					head, err := c.followOne(ctx, p, from, begun, apply)
					if err == nil {
						select {
						case ended <- ending{p.ID, head}:
						case <-ctx.Done():
						}
					}
					return err
				})
			}
			select {
			case <-changed:
			case end := <-ended:
				cursors[end.id] = end.head
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	return group.Wait()
}

func (s *State) parentsDone(p *Partition, cursors Cursors) (bool, error) {
	for _, parent := range p.Parents {
		if cursors[parent].Mark == log.Final {
			continue
		}
		if s.Partitions[parent] == nil {
			return false, fmt.Errorf("partition %d has been deleted: %w", parent, log.ErrTrimmed)
		}
		return false, nil
	}
	return true, nil
}

func (c *Catalog) followOne(ctx context.Context, p *Partition, from log.Head, begun bool,
	apply func(PartitionID, log.Frame) error,
) (log.Head, error) {
	if !begun {
		from = p.Origin
		if err := apply(p.ID, log.Frame{Head: from}); err != nil {
			return from, err
		}
	}
	tail := c.Logs.Open(p.ID.LogName()).Tail(from)
	defer tail.Close()
	for tail.Head().Mark != log.Final {
		frame, err := tail.Next(ctx)
		if err != nil {
			return from, c.ExplainGap(ctx, p.ID, tail.Head(), err)
		}
		if _, err := c.Await(ctx, func(s *State) bool { return s.Version >= frame.Catalog }); err != nil {
			return from, err
		}
		if err := apply(p.ID, frame); err != nil {
			return from, err
		}
	}
	return tail.Head(), nil
}

// ExplainGap judges an error from reading a partition after a position. Frames may only be gone
// if the catalog says so, in which case the result is ErrTrimmed. Any other gap is ErrDamaged.
func (c *Catalog) ExplainGap(ctx context.Context, id PartitionID, after log.Head, readErr error) error {
	trimmed := errors.Is(readErr, log.ErrTrimmed)
	if !trimmed && !errors.Is(readErr, log.ErrDamaged) {
		return readErr
	}
	state, err := c.Sync(ctx)
	if err != nil {
		return err
	}
	if p := state.Partitions[id]; p == nil || p.Trimmed.Seq > after.Seq {
		return fmt.Errorf("partition %d after %d: %w", id, after.Seq, log.ErrTrimmed)
	}
	if trimmed {
		return fmt.Errorf("%w: partition %d has lost the frames after %d, which were never trimmed", log.ErrDamaged, id, after.Seq)
	}
	return readErr
}
