package backup

import (
	"context"
	"fmt"
	"iter"

	"github.com/millrace-db/millrace/log"
)

// Check reads each finished backup whole. It yields its name, and why it could not be restored or nil.
func (s *Service) Check(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		backups, err := s.List(ctx, Backup)
		if err != nil {
			yield("The list of backups", err)
			return
		}
		for _, job := range backups {
			if job.State != Done {
				continue
			}
			err := s.logOf(job, job.Attempt).ReadBundle(ctx, log.Head{}, func([]byte) error { return nil })
			if err != nil {
				if still, findErr := s.Find(ctx, Backup, job.ID); findErr != nil {
					err = findErr
				} else if still == nil {
					continue // it was deleted meanwhile
				}
			}
			if !yield(fmt.Sprintf("Backup %s (%s) of table %s", job.Name, job.ID, job.Source.Name), err) {
				return
			}
		}
	}
}
