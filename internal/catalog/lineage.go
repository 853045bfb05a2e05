package catalog

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
)

// Plan adds a partition to a draft. Its parents, if any, are thereby ordered to close: one parent with
// two children is a split, and two parents with one child a merge.
func (s *State) Plan(span schema.Span, parents ...PartitionID) *Partition {
	child := &Partition{ID: s.NextPartition, Span: span, Phase: Planned, Parents: parents}
	child.Origin.Hash = rand.Uint64()
	s.NextPartition++
	s.Partitions[child.ID] = child
	for _, id := range parents {
		parent := s.EditPartition(id)
		parent.Children = append(slices.Clip(parent.Children), child.ID)
	}
	return child
}

// Close records a partition's final frame in a draft, and activates each child that has no open
// parent left. A child takes over the services of its first parent, which have its rows.
func (s *State) Close(id PartitionID, end log.Head) {
	if p := s.Partitions[id]; p == nil || p.Phase != Active {
		return
	}
	closed := s.EditPartition(id)
	closed.Phase, closed.End = Closed, end
	for _, id := range closed.Children {
		parents := s.Partitions[id].Parents
		if slices.ContainsFunc(parents, func(id PartitionID) bool { return s.Partitions[id].Phase != Closed }) {
			continue
		}
		child, first := s.EditPartition(id), s.Partitions[parents[0]]
		child.Phase, child.Owner, child.Standbys = Active, first.Owner, first.Standbys
		chain := child.Origin.Append(nil)
		for _, id := range parents {
			end := s.Partitions[id].End
			chain = end.Append(chain)
			child.Origin.Time, child.Origin.Catalog = max(child.Origin.Time, end.Time), max(child.Origin.Catalog, end.Catalog)
		}
		child.Origin.Hash = xxhash.Sum64(chain)
	}
}

// OpenRoots creates the logs of a new database's first partitions, and activates them.
func (c *Catalog) OpenRoots(ctx context.Context) error {
	var roots []PartitionID
	for _, p := range c.Get().Partitions {
		if p.Phase == Planned && len(p.Parents) == 0 {
			if err := c.Logs.Open(p.ID.LogName()).Create(ctx); err != nil {
				return err
			}
			roots = append(roots, p.ID)
		}
	}
	if len(roots) == 0 {
		return nil
	}
	_, err := c.Update(ctx, func(draft *State) error {
		for _, id := range roots {
			if p := draft.Partitions[id]; p != nil && p.Phase == Planned {
				draft.EditPartition(id).Phase = Active
			}
		}
		return nil
	})
	return err
}

// AwaitsMerge reports whether a partition has closed while its child still waits for another parent.
func (s *State) AwaitsMerge(p *Partition) bool {
	return p.Phase == Closed && slices.ContainsFunc(p.Children, func(id PartitionID) bool {
		return s.Partitions[id] != nil && s.Partitions[id].Phase == Planned
	})
}

// Outlived reports whether a closed partition is no longer needed to rebuild anything: its ancestors
// are gone, and each line of its descendants has a snapshot.
func (s *State) Outlived(p *Partition) bool {
	var needs func(PartitionID) bool
	needs = func(id PartitionID) bool {
		heir := s.Partitions[id]
		return heir != nil && heir.Snapshot == nil && (heir.Phase != Closed || slices.ContainsFunc(heir.Children, needs))
	}
	return p.Phase == Closed && !slices.ContainsFunc(p.Children, needs) &&
		!slices.ContainsFunc(p.Parents, func(id PartitionID) bool { return s.Partitions[id] != nil })
}

// Ancestors returns the partitions that p descends from and that are still kept, oldest first.
func (s *State) Ancestors(p *Partition) []*Partition {
	found := map[PartitionID]*Partition{}
	for queue := slices.Clone(p.Parents); len(queue) > 0; queue = queue[1:] {
		if parent := s.Partitions[queue[0]]; parent != nil && found[parent.ID] == nil {
			found[parent.ID] = parent
			queue = append(queue, parent.Parents...)
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *Partition) int { return cmp.Compare(a.ID, b.ID) })
}

// Tiled reports whether the active partitions cover every key.
func (s *State) Tiled() bool {
	rest := schema.Everything()
	for _, p := range s.active {
		if !bytes.Equal(p.Span.Start, rest.Start) {
			return false
		}
		rest.Start = p.Span.End
	}
	return rest.Empty()
}
