package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/partition"
)

const (
	mostTasks = 50
	// mostJobs bounds the records of one kind. Every service holds them all in memory.
	mostJobs  = 5000
	tokenLife = 8 * time.Hour
	// courtesy is how long the start of a backup waits for its end, so that a small one is usable at once.
	courtesy = 2 * time.Second
	// pinLife is how long the past is kept for a client that has stopped asking.
	pinLife = time.Hour
)

// Why a job cannot be started, or a backup deleted.
var (
	ErrNoSource    = errors.New("the source table does not exist")
	ErrNoBackup    = errors.New("the backup does not exist")
	ErrBackupInUse = errors.New("the backup is being made or restored")
	ErrTargetTaken = errors.New("the target table exists")
	ErrTargetBusy  = errors.New("the target table is being made or deleted")
	ErrTokenReused = errors.New("the token was used for another request")
)

// Start records a job, which some service then runs. A job with a Source and no At copies the present.
func (s *Service) Start(ctx context.Context, job Job) (*Job, error) {
	started, err := s.start(ctx, job, noChange)
	if err == nil && job.Kind == Backup {
		s.Catalog.AwaitFor(ctx, courtesy, func(state *catalog.State) bool {
			left, _ := tasks.Get(state, started.ID)
			return left == nil
		})
	}
	return started, err
}

// start is Start, together with another change to the catalog.
func (s *Service) start(ctx context.Context, job Job, also func(*catalog.State) error) (started *Job, err error) {
	job.ID = newID()
	if job.Source != nil && job.At.IsZero() {
		if job.At, err = s.pinPresent(ctx, job.ID); err != nil {
			return nil, err
		}
	}
	_, err = s.Catalog.Update(ctx, func(draft *catalog.State) (err error) {
		if started, err = admit(draft, job); started != nil || err != nil {
			return err
		}
		started = new(job)
		return errors.Join(also(draft), record(draft, started), enqueue(draft, started))
	})
	if err != nil || started.ID != job.ID {
		_ = s.Catalog.Amend(ctx, func(draft *catalog.State) { // otherwise the pin lapses
			if recorded, err := jobs.Get(draft, job.ID); recorded == nil && err == nil {
				cluster.Pins.Delete(draft, job.ID)
			}
		})
	}
	return started, err
}

// pinPresent returns a time that follows every acknowledged write, and from which no log will be trimmed.
func (s *Service) pinPresent(ctx context.Context, name string) (time.Time, error) {
	if err := s.pin(ctx, name, time.Now()); err != nil {
		return time.Time{}, err
	}
	return s.Past.Now(ctx)
}

func (s *Service) pin(ctx context.Context, name string, since time.Time) error {
	_, err := s.Catalog.Update(ctx, func(draft *catalog.State) error {
		return cluster.Pins.Put(draft, name, &cluster.Pin{Format: formatVersion, Since: since, Until: time.Now().Add(pinLife)})
	})
	return err
}

// Hold is a partition.Hold for the pins.
func Hold(_ context.Context, state *catalog.State, _ catalog.PartitionID) (needed partition.Needed, _ error) {
	pins, err := cluster.Pins.All(state)
	for _, pin := range pins {
		if !pin.Lapsed() && (needed.Since.IsZero() || pin.Since.Before(needed.Since)) {
			needed.Since = pin.Since
		}
	}
	return needed, err
}

// admit checks the limits on jobs. If the job repeats an earlier one, it returns that.
func admit(state *catalog.State, job Job) (*Job, error) {
	others, err := list(state, job.Kind)
	if err != nil {
		return nil, err
	}
	for _, other := range others {
		if job.Token == "" || other.Token != job.Token || time.Since(other.Started) > tokenLife {
			continue
		}
		if other.Request != job.Request {
			return nil, ErrTokenReused
		}
		return other, nil
	}
	running, err := tasks.All(state)
	switch {
	case job.System: // it cannot be asked for again later
	case len(running) >= mostTasks:
		err = op.Errorf(op.LimitExceeded, "Subscriber limit exceeded: Only %d backups, restores, exports and imports can run at once", mostTasks)
	case len(others) >= mostJobs:
		err = op.Errorf(op.LimitExceeded, "Subscriber limit exceeded: Only %d %ss can be kept", mostJobs, job.Kind)
	}
	return nil, err
}

// record adds a job to a draft, with the pin of what it reads and the table that it fills.
func record(draft *catalog.State, job *Job) error {
	job.Format, job.State, job.Started = formatVersion, Running, time.Now()
	if job.From != "" {
		switch from, err := getJob(draft, job.From); {
		case err != nil:
			return err
		case from != nil && from.State == Running:
			return ErrBackupInUse
		case from == nil || from.State != Done:
			return ErrNoBackup
		}
	}
	if job.Source != nil {
		if now := draft.Tables[job.Source.ID]; now == nil || now.Phase != schema.Ready && !job.System {
			return ErrNoSource
		}
		if err := cluster.Pins.Put(draft, job.ID, &cluster.Pin{Format: formatVersion, Since: job.At, Table: job.Source.ID}); err != nil {
			return err
		}
	}
	if job.Target != nil {
		switch taken := draft.Table(job.Target.Name); {
		case taken != nil && taken.Phase == schema.Ready:
			return fmt.Errorf("%w: %s", ErrTargetTaken, taken.Name)
		case taken != nil:
			return fmt.Errorf("%w: %s", ErrTargetBusy, taken.Name)
		}
		addEmptyTable(draft, job)
	}
	return jobs.Put(draft, job.ID, job)
}

func enqueue(draft *catalog.State, job *Job) error {
	return tasks.Put(draft, job.ID, &task{Format: formatVersion, Kind: job.Kind})
}

// DeleteBackup removes a backup. Its log goes a moment later.
func (s *Service) DeleteBackup(ctx context.Context, id string) error {
	_, err := s.Catalog.Update(ctx, func(draft *catalog.State) error { return deleteBackup(draft, id) })
	return err
}

func deleteBackup(draft *catalog.State, id string) error {
	job, err := getJob(draft, id)
	if err != nil {
		return err
	}
	restores, err := list(draft, Restore)
	switch {
	case err != nil:
		return err
	case job == nil || job.State == Deleted:
		return ErrNoBackup
	case job.State == Running || slices.ContainsFunc(restores, func(restore *Job) bool { return restore.From == id }):
		return ErrBackupInUse
	}
	job.State = Deleted
	return errors.Join(jobs.Put(draft, id, job), enqueue(draft, job))
}
