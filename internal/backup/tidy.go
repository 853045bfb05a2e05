package backup

import (
	"context"
	"errors"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/internal/schema"
)

const (
	tidyEvery = time.Hour
	// As in DynamoDB, a table that is deleted with recovery enabled leaves a backup for this long.
	partingBackupLife   = 35 * 24 * time.Hour
	partingBackupSuffix = "$DeletedTableBackup"
)

// dropLeavers moves each deleted table on: to its parting backup, and then out of the catalog.
func (s *Service) dropLeavers(ctx context.Context, state *catalog.State) (err error) {
	for _, table := range state.Tables {
		switch {
		case table.Phase != schema.Leaving:
		case table.Recovery != nil:
			err = errors.Join(err, s.startPartingBackup(ctx, table))
		default:
			err = errors.Join(err, s.Catalog.Amend(ctx, func(draft *catalog.State) {
				if pinned, err := cluster.Pinned(draft, table.ID); err == nil && !pinned && draft.Tables[table.ID] != nil {
					draft.DropTable(table.ID)
				}
			}))
		}
	}
	return err
}

func (s *Service) startPartingBackup(ctx context.Context, table *schema.Table) error {
	job := Job{Kind: Backup, Source: table, Name: table.Name + partingBackupSuffix, System: true, Expires: time.Now().Add(partingBackupLife)}
	_, err := s.start(ctx, job, func(draft *catalog.State) error {
		now := draft.Tables[table.ID]
		if now == nil || now.Recovery == nil {
			return errOvertaken
		}
		now = now.Clone()
		now.Recovery = nil
		draft.PutTable(now)
		return nil
	})
	if errors.Is(err, errOvertaken) {
		return nil
	}
	return err
}

// tidy removes what has expired, and what clients have abandoned.
func (s *Service) tidy(ctx context.Context) (err error) {
	amendErr := s.Catalog.Amend(ctx, func(draft *catalog.State) {
		pins, pinsErr := cluster.Pins.All(draft)
		for name, pin := range pins {
			if pin.Lapsed() {
				cluster.Pins.Delete(draft, name)
			}
		}
		all, jobsErr := jobs.All(draft)
		for id, job := range all {
			switch expired := !job.Expires.IsZero() && time.Now().After(job.Expires); {
			case job.Format != formatVersion:
			case expired && job.Kind == Backup:
				_ = deleteBackup(draft, id) // one that is in use goes next time
			case expired, job.Kind == Load && !job.Filled && draft.Tables[job.Table] == nil:
				jobs.Delete(draft, id)
			}
		}
		err = errors.Join(pinsErr, jobsErr)
	})
	return errors.Join(err, amendErr)
}
