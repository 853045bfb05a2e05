package backup

import (
	"context"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// addEmptyTable gives a job a new table to fill. Global indexes come afterwards, by backfill: a table
// may hold items that predate an index, and that it would refuse. So do the settings that would react
// to the filling, or keep a half-filled table from being deleted.
func addEmptyTable(draft *catalog.State, job *Job) {
	table := job.Target.Clone()
	table.Indexes = slices.DeleteFunc(table.Indexes, func(x schema.Index) bool { return x.Kind == schema.Global })
	table.Phase, table.Stream, table.Expiry, table.Recovery, table.Settings.Protected = schema.Filling, nil, nil, nil, false
	draft.PutTable(table)
	job.Table = table.ID
}

// makeTable fills a job's table, builds its global indexes, and opens it.
func (s *Service) makeTable(ctx context.Context, job *Job) error {
	if !job.Filled {
		if err := s.fillTable(ctx, job); err != nil {
			return err
		}
		if err := s.commit(ctx, job, func(draft *catalog.State) error { return markFilled(draft, job) }); err != nil {
			return err
		}
	}
	if _, err := s.Catalog.Await(ctx, func(state *catalog.State) bool {
		table := state.Tables[job.Table]
		return table == nil || !slices.ContainsFunc(table.Indexes, func(x schema.Index) bool { return x.Backfilling })
	}); err != nil {
		return err
	}
	now, err := patiently(ctx, func() (time.Time, error) { return s.Past.Now(ctx) })
	if err != nil {
		return err
	}
	return s.finish(ctx, job, func(draft *catalog.State) error {
		return editTable(draft, job, func(table *schema.Table) {
			target := job.Target.Clone()
			table.Phase, table.Filled, table.Settings = schema.Ready, now, target.Settings
			if table.Stream, table.Expiry, table.Recovery = target.Stream, target.Expiry, target.Recovery; table.Recovery != nil {
				table.Recovery.Since = now
			}
		})
	})
}

func (s *Service) fillTable(ctx context.Context, job *Job) error {
	written, err := s.fill(ctx, job, func(ctx context.Context, put func(item.Item) error) error {
		switch {
		case job.Kind == Import:
			return s.readFiles(ctx, job, put)
		case job.From != "":
			return s.readBackup(ctx, job.From, put)
		default:
			return s.scan(ctx, job.Source, job.At, nil, put)
		}
	})
	if err == nil {
		job.Items, job.Bytes = written.Items, written.Bytes
	}
	return err
}

// markFilled records that a job's table has all its rows, and starts its global indexes.
func markFilled(draft *catalog.State, job *Job) error {
	if err := editTable(draft, job, func(table *schema.Table) {
		for _, x := range job.Target.Indexes {
			if x.Backfilling = true; x.Kind == schema.Global {
				table.Indexes = append(table.Indexes, x)
			}
		}
	}); err != nil {
		return err
	}
	job.Filled = true
	return jobs.Put(draft, job.ID, job)
}

func editTable(draft *catalog.State, job *Job, edit func(*schema.Table)) error {
	if draft.Tables[job.Table] == nil {
		return catalog.ErrNoTable
	}
	table := draft.Tables[job.Table].Clone()
	edit(table)
	draft.PutTable(table)
	return nil
}
