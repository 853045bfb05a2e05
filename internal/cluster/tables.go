package cluster

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/placement"
	"github.com/millrace-db/millrace/internal/schema"
)

// courtesy bounds the waits that make a schema change pleasant to use but that nothing depends on.
const courtesy = 2 * time.Second

// Table resolves the name of a ready table. Before it says that there is none, it proves that it is current.
func (r *Router) Table(ctx context.Context, name string) (*schema.Table, error) {
	if table := r.catalog.Get().Table(name); table != nil && table.Phase == schema.Ready {
		return table, nil
	}
	table, err := r.Describe(ctx, name)
	if op.Is(err, op.NotFound) || err == nil && table.Phase != schema.Ready {
		return nil, catalog.ErrNoTable
	}
	return table, err
}

// Describe returns a table's latest definition.
func (r *Router) Describe(ctx context.Context, name string) (*schema.Table, error) {
	state, err := r.catalog.Sync(ctx)
	if err != nil {
		return nil, err
	}
	return find(state, name)
}

func find(state *catalog.State, name string) (*schema.Table, error) {
	if table := state.Table(name); table != nil {
		return table, nil
	}
	return nil, op.Errorf(op.NotFound, "Requested resource not found: Table: %s not found", name)
}

// List returns the latest definitions in name order.
func (r *Router) List(ctx context.Context) ([]*schema.Table, error) {
	state, err := r.catalog.Sync(ctx)
	if err != nil {
		return nil, err
	}
	return slices.SortedFunc(maps.Values(state.Tables), func(a, b *schema.Table) int { return strings.Compare(a.Name, b.Name) }), nil
}

// Create adds a table.
func (r *Router) Create(ctx context.Context, definition *schema.Table) (table *schema.Table, err error) {
	if _, err := r.catalog.Update(ctx, func(draft *catalog.State) error {
		if draft.Table(definition.Name) != nil {
			return op.Errorf(op.InUse, "Table already exists: %s", definition.Name)
		}
		table = definition.Clone()
		draft.PutTable(table)
		return nil
	}); err != nil {
		return nil, err
	}
	// With its indexes begun, the table's first writes reach them like all later ones.
	if len(placement.View{Members: r.members.Alive()}.Able(placement.Indexer)) > 0 {
		r.catalog.AwaitFor(ctx, courtesy, func(state *catalog.State) bool {
			return !slices.ContainsFunc(table.Indexes, func(x schema.Index) bool {
				return slices.ContainsFunc(state.RangesOf(x.ID), func(r *catalog.IndexRange) bool { return !r.Built })
			})
		})
	}
	return table, nil
}

// Alter changes a table's definition.
func (r *Router) Alter(ctx context.Context, name string, change func(*schema.Table) error) (*schema.Table, error) {
	return r.redefine(ctx, name, func(draft *catalog.State, table *schema.Table) error {
		if table.Phase != schema.Ready {
			return op.Errorf(op.InUse, "Attempt to change a resource which is still in use: Table is being created or deleted: %s", name)
		}
		err := change(table)
		if err == nil {
			draft.PutTable(table)
		}
		return err
	})
}

// Drop removes a table. One that a job is reading, or that is owed a last backup, takes no more
// requests and is left for package backup to remove.
func (r *Router) Drop(ctx context.Context, name string, allow func(*schema.Table) error) (*schema.Table, error) {
	table, err := r.redefine(ctx, name, func(draft *catalog.State, table *schema.Table) error {
		if err := allow(table); err != nil {
			return err
		}
		pinned, err := Pinned(draft, table.ID)
		if pinned || table.Recovery != nil {
			table.Phase = schema.Leaving
			draft.PutTable(table)
		} else {
			draft.DropTable(table.ID)
		}
		return err
	})
	if err == nil {
		r.catalog.AwaitFor(ctx, courtesy, func(state *catalog.State) bool { return state.Tables[table.ID] == nil })
	}
	return table, err
}

// redefine edits the catalog, given a clone of a table, and returns once every owner has seen the change.
func (r *Router) redefine(ctx context.Context, name string, edit func(*catalog.State, *schema.Table) error) (table *schema.Table, err error) {
	state, err := r.catalog.Update(ctx, func(draft *catalog.State) error {
		current, err := find(draft, name)
		if err != nil {
			return err
		}
		table = current.Clone()
		return edit(draft, table)
	})
	if err != nil || r.catalog.Exclusive {
		return table, err
	}
	spreading, cancel := context.WithTimeout(ctx, courtesy)
	defer cancel()
	alive := r.members.Alive()
	together(len(alive), func(i int) error {
		_, err := r.call(spreading, alive[i].ID, catalogMethod, state.Version)
		return err
	})
	if _, err := r.Sync(ctx, 0); err != nil {
		return nil, op.Errorf(op.Internal, "The change to table %s is recorded, but not every writer has confirmed it: %v", name, err)
	}
	return table, nil
}
