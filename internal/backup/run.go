package backup

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

const (
	jobsAtOnce = 2
	// mostAttempts ends a job that keeps failing, or that brings down each service that runs it.
	mostAttempts = 10
	// lookEvery is how soon the jobs of a dead service are noticed.
	lookEvery  = time.Second
	recordLife = 90 * 24 * time.Hour
)

var errOvertaken = errors.New("another service has taken the job over")

// Run does this service's share of the jobs until the context ends.
func (s *Service) Run(ctx context.Context) error {
	if !s.Writer && s.Root == nil {
		<-ctx.Done()
		return ctx.Err()
	}
	var runners sync.WaitGroup
	defer runners.Wait()
	running, ended := map[string]bool{}, make(chan string, jobsAtOnce)
	var tidied time.Time
	for {
		state, changed := s.Catalog.Watch()
		ids, err := s.unclaimed(state)
		for _, id := range ids {
			if !running[id] && len(running) < jobsAtOnce {
				running[id] = true
				runners.Go(func() {
					s.attempt(ctx, id)
					ended <- id
				})
			}
		}
		if s.Writer {
			err = errors.Join(err, s.dropLeavers(ctx, state))
			if time.Since(tidied) > tidyEvery {
				err, tidied = errors.Join(err, s.tidy(ctx)), time.Now()
			}
		}
		if err != nil && ctx.Err() == nil {
			s.Logger.Warn("cannot tend the backups", "error", err)
			watch.Sleep(ctx, lookEvery)
		}
		select {
		case id := <-ended:
			delete(running, id)
		case <-changed:
		case <-time.After(lookEvery):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// unclaimed lists the jobs that this service may run, oldest first.
func (s *Service) unclaimed(state *catalog.State) ([]string, error) {
	all, err := tasks.All(state)
	maps.DeleteFunc(all, func(_ string, t *task) bool { return !s.mayRun(t) })
	return slices.Sorted(maps.Keys(all)), err
}

func (s *Service) mayRun(t *task) bool {
	able := s.Writer
	if t.Kind == Export || t.Kind == Import {
		able = s.Root != nil
	}
	return able && t.Format == formatVersion && s.Members.Settled() && (t.Runner == s.Self || !s.Members.IsAlive(t.Runner))
}

// attempt claims a job and runs it. Unless it ends for good, its task stays for another attempt.
func (s *Service) attempt(ctx context.Context, id string) {
	job, err := s.claim(ctx, id)
	if err == nil {
		err = s.run(ctx, job)
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, errOvertaken) {
		s.Logger.Warn("a job will be tried again", "job", id, "error", err)
		watch.Sleep(ctx, lookEvery)
	}
}

func (s *Service) claim(ctx context.Context, id string) (job *Job, err error) {
	_, err = s.Catalog.Update(ctx, func(draft *catalog.State) error {
		t, err := tasks.Get(draft, id)
		if err != nil {
			return err
		}
		if t == nil || !s.mayRun(t) {
			return errOvertaken
		}
		if job, err = getJob(draft, id); err != nil {
			return err
		}
		if job.Attempt > 0 && !job.Filled && draft.Tables[job.Table] != nil {
			draft.DropTable(job.Table)
			addEmptyTable(draft, job)
		}
		job.Attempt++
		t.Runner = s.Self
		return errors.Join(jobs.Put(draft, id, job), tasks.Put(draft, id, t))
	})
	return job, err
}

func (s *Service) run(ctx context.Context, job *Job) error {
	if job.State == Deleted {
		return s.erase(ctx, job)
	}
	s.Logger.Info("running a job", "job", job.ID, "kind", job.Kind, "attempt", job.Attempt)
	var err error
	switch {
	case job.Attempt > mostAttempts:
		err = &Failure{internalError, "The job was interrupted too many times; the server's log has the causes"}
	case job.Kind == Backup:
		err = s.writeBackup(ctx, job)
	case job.Kind == Export:
		err = s.export(ctx, job)
	default:
		err = s.makeTable(ctx, job)
	}
	if failure := lasting(err); failure != nil && ctx.Err() == nil {
		return s.fail(ctx, job, failure)
	}
	return err
}

// Codes of failures that are not about the files of an import.
const (
	internalError = "InternalServerError"
	// Canceled means that the table being filled was deleted.
	Canceled = "Canceled"
)

// lasting returns the failure if another attempt would meet it again, and otherwise nil.
func lasting(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	switch {
	case op.Is(err, op.NotFound):
		return &Failure{Canceled, "The table was deleted"}
	case op.Is(err, op.Invalid) || op.Is(err, op.Damaged) || errors.Is(err, log.ErrDamaged):
		return &Failure{internalError, err.Error()}
	}
	return nil
}

func (s *Service) fail(ctx context.Context, job *Job, failure *Failure) error {
	s.Logger.Error("a job has failed", "job", job.ID, "kind", job.Kind, "error", failure)
	if job.Kind == Backup {
		if err := s.deleteLogs(ctx, job, job.Attempt); err != nil {
			return err
		}
	}
	job.Failure = failure
	return s.finish(ctx, job, func(draft *catalog.State) error {
		if draft.Tables[job.Table] != nil {
			draft.DropTable(job.Table)
		}
		return nil
	})
}

// commit changes the catalog on behalf of an attempt, provided that it is still the latest.
func (s *Service) commit(ctx context.Context, job *Job, change func(*catalog.State) error) error {
	_, err := s.Catalog.Update(ctx, func(draft *catalog.State) error {
		current, err := getJob(draft, job.ID)
		if err != nil {
			return err
		}
		if current == nil || current.Attempt != job.Attempt {
			return errOvertaken
		}
		return change(draft)
	})
	return err
}

// finish ends a job, in one step with its last change.
func (s *Service) finish(ctx context.Context, job *Job, change func(*catalog.State) error) error {
	job.State, job.Ended = Done, time.Now()
	if job.Failure != nil {
		job.State = Failed
	}
	if job.Kind != Backup || job.State == Failed {
		job.Expires = job.Ended.Add(recordLife)
	}
	return s.commit(ctx, job, func(draft *catalog.State) error {
		if err := change(draft); err != nil {
			return err
		}
		tasks.Delete(draft, job.ID)
		cluster.Pins.Delete(draft, job.ID)
		if job.Kind == Restore || job.Kind == Load { // their table is their record
			jobs.Delete(draft, job.ID)
			return nil
		}
		return jobs.Put(draft, job.ID, job)
	})
}

func noChange(*catalog.State) error { return nil }
