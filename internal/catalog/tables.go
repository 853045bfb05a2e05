package catalog

import (
	"context"
	"maps"
	"slices"

	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// PutTable adds or replaces a table in a draft. It gives IDs to the parts that have none, and keeps
// one set of ranges for each global index.
func (s *State) PutTable(table *schema.Table) {
	s.ensureID(&table.ID)
	for i := range table.Indexes {
		x := &table.Indexes[i]
		if s.ensureID(&x.ID) && x.Kind == schema.Global {
			s.AddRange(IndexRange{Table: table.ID, Index: x.ID, Span: schema.Everything()})
		}
	}
	if table.Stream != nil {
		s.ensureID(&table.Stream.ID)
	}
	if table.Expiry != nil {
		s.ensureID(&table.Expiry.ID)
	}
	if old := s.Tables[table.ID]; old != nil {
		kept := table.Spaces()
		s.drop(slices.DeleteFunc(old.Spaces(), func(id schema.ID) bool { return slices.Contains(kept, id) }))
	}
	s.trackStream(s.Tables[table.ID], table)
	table.Version = s.Version
	s.Tables[table.ID] = table
}

// DropTable removes a table from a draft.
func (s *State) DropTable(id schema.ID) {
	s.drop(s.Tables[id].Spaces())
	s.trackStream(s.Tables[id], nil)
	delete(s.Tables, id)
}

func (s *State) drop(spaces []schema.ID) {
	s.Drops += uint64(len(spaces))
	maps.DeleteFunc(s.IndexRanges, func(_ schema.ID, r *IndexRange) bool { return slices.Contains(spaces, r.Index) })
}

func (s *State) ensureID(id *schema.ID) (isNew bool) {
	if isNew = *id == 0; isNew {
		*id = s.NewID()
	}
	return isNew
}

// AddRange gives an index range its ID and adds it to a draft.
func (s *State) AddRange(r IndexRange) schema.ID {
	r.ID = s.NewID()
	s.IndexRanges[r.ID] = &r
	return r.ID
}

// MarkBuilt records in a draft that a range can be queried. That may retire the ranges it replaces,
// and end its index's backfill.
func (s *State) MarkBuilt(id schema.ID) {
	if r := s.IndexRanges[id]; r == nil || r.Built {
		return
	}
	built := s.EditRange(id)
	built.Built = true

	finished := true
	retired := slices.Clone(built.Replaces)
	for _, r := range s.IndexRanges {
		if r.Index == built.Index && !r.Built {
			finished = false
			retired = slices.DeleteFunc(retired, func(old schema.ID) bool { return slices.Contains(r.Replaces, old) })
		}
	}
	for _, old := range retired {
		delete(s.IndexRanges, old)
	}
	if table := s.Tables[built.Table]; finished && table.IndexByID(built.Index).Backfilling {
		table = table.Clone()
		table.IndexByID(built.Index).Backfilling = false
		s.PutTable(table)
	}
}

// ErrNoTable is DynamoDB's answer to an operation on the items of a table that does not exist.
var ErrNoTable = op.Errorf(op.NotFound, "Requested resource not found")

// Resolve returns the referenced definition or a later one, or ErrNoTable if it has been dropped.
func (c *Catalog) Resolve(ctx context.Context, ref schema.Ref) (*schema.Table, error) {
	state, err := c.AtLeast(ctx, ref.Version)
	if err != nil {
		return nil, err
	}
	if table := state.Tables[ref.ID]; table != nil {
		return table, nil
	}
	return nil, ErrNoTable
}
