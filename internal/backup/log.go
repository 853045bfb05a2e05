package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/log"
)

// logOf returns the bundle of an attempt at a backup. Its changes hold only a new image.
func (s *Service) logOf(job *Job, attempt int) *log.Log {
	return s.Catalog.Logs.Open(fmt.Sprintf("backup.%s.%d", job.ID, attempt))
}

func (s *Service) writeBackup(ctx context.Context, job *Job) error {
	if err := s.deleteLogs(ctx, job, job.Attempt-1); err != nil {
		return err
	}
	out := s.logOf(job, job.Attempt)
	_, err := out.WriteBundle(ctx, log.Head{}, func(add func(log.Change) error) error {
		return s.scan(ctx, job.Source, job.At, nil, func(it item.Item) error {
			job.add(it)
			return add(log.Change{New: it})
		})
	})
	if err == nil {
		err = s.finish(ctx, job, noChange)
	}
	if errors.Is(err, errOvertaken) {
		return errors.Join(err, out.Delete(ctx))
	}
	return err
}

// readBackup visits a backup's items, and fails unless it is whole.
func (s *Service) readBackup(ctx context.Context, id string, visit func(item.Item) error) error {
	backup, err := getJob(s.Catalog.Get(), id)
	if err != nil {
		return err
	}
	return s.logOf(backup, backup.Attempt).ReadBundle(ctx, log.Head{}, func(changes []byte) error {
		for change := range log.Changes(changes) {
			if err := visit(change.New); err != nil {
				return err
			}
		}
		return nil
	})
}

// deleteLogs deletes what a backup's attempts have written, up to the given one.
func (s *Service) deleteLogs(ctx context.Context, job *Job, attempts int) error {
	for attempt := range min(attempts, mostAttempts) {
		if err := s.logOf(job, attempt+1).Delete(ctx); err != nil {
			return err
		}
	}
	return nil
}

// erase removes what is left of a deleted backup.
func (s *Service) erase(ctx context.Context, job *Job) error {
	if err := s.deleteLogs(ctx, job, job.Attempt); err != nil {
		return err
	}
	return s.commit(ctx, job, func(draft *catalog.State) error {
		jobs.Delete(draft, job.ID)
		tasks.Delete(draft, job.ID)
		return nil
	})
}
