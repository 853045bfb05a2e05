package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/klauspost/compress/s2"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/log"
)

// A backup is a log of its own, so it is chained, checked and replicated like any other. Each frame
// is an S2 block of changes that hold only a new image.
const frameBytes = 1 << 20

func (s *Service) logOf(job *Job, attempt int) *log.Log {
	return s.Catalog.Logs.Open(fmt.Sprintf("backup.%s.%d", job.ID, attempt))
}

func (s *Service) writeBackup(ctx context.Context, job *Job) error {
	if err := s.deleteLogs(ctx, job, job.Attempt-1); err != nil {
		return err
	}
	out := s.logOf(job, job.Attempt)
	if err := out.Create(ctx); err != nil {
		return err
	}
	var body, packed []byte
	flush := func(mark log.Mark) (err error) {
		packed = s2.Encode(packed[:cap(packed)], body)
		job.End, err = out.Append(ctx, job.End, log.Frame{Head: log.Head{Mark: mark}, Body: packed})
		body = body[:0]
		return err
	}
	err := s.scan(ctx, job.Source, job.At, nil, func(it item.Item) error {
		job.add(it)
		if body = (log.Change{New: it}).Append(body); len(body) < frameBytes {
			return nil
		}
		return flush(log.Ordinary)
	})
	if err == nil {
		err = flush(log.Final)
	}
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
	tail := s.logOf(backup, backup.Attempt).Tail(log.Head{})
	defer tail.Close()
	err = tail.Until(ctx, backup.End.Seq, func(frame log.Frame) error {
		body, err := s2.Decode(nil, frame.Body)
		if err != nil {
			return err
		}
		for change := range log.Changes(body) {
			if err := visit(change.New); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, log.ErrTrimmed) || err == nil && tail.Head() != backup.End {
		return fmt.Errorf("%w: backup %s is incomplete", log.ErrDamaged, id)
	}
	return err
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
