package bench

import (
	"fmt"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/internal/client"
)

// tally is what was done in a stretch of time.
type tally struct {
	done       int64
	turnedAway int64
	elapsed    time.Duration
	latencies  *hdrhistogram.Histogram
}

func newTally() *tally { return &tally{latencies: hdrhistogram.New(100, int64(patience), 2)} }

func (t *tally) record(latency time.Duration) {
	t.done++
	_ = t.latencies.RecordValue(int64(min(latency, patience))) // in range, so it cannot fail
}

// method measures a workload with its connected clients.
type method func(t *table, workers []*worker) (*tally, error)

// operation is one request, or the pages of one, and the check of its reply.
type operation func(*worker) error

func each(workers []*worker, do func(int, *worker) error) error {
	var group errgroup.Group
	for i, w := range workers {
		group.Go(func() error { return do(i, w) })
	}
	return group.Wait()
}

// drive has each worker repeat an operation for d: flat out, or once an interval if that is set.
func drive(workers []*worker, do operation, d, interval time.Duration) (*tally, error) {
	tallies := make([]*tally, len(workers))
	for i := range tallies {
		tallies[i] = newTally()
	}
	start := time.Now()
	err := each(workers, func(i int, w *worker) error {
		due := interval * time.Duration(i) / time.Duration(len(workers))
		// However late it starts, a worker that is due makes one attempt.
		for began, ended := time.Since(start), time.Duration(0); ended < d && due < d; due += interval {
			if began < due {
				time.Sleep(due - began)
				began = time.Since(start)
			}
			err := do(w)
			ended = time.Since(start)
			switch {
			case err == nil:
				tallies[i].record(ended - began)
			case client.TurnedAway(err):
				tallies[i].turnedAway++
			default:
				return err
			}
			began = ended
		}
		return nil
	})
	total := newTally()
	total.elapsed = time.Since(start)
	for _, t := range tallies {
		total.done, total.turnedAway = total.done+t.done, total.turnedAway+t.turnedAway
		total.latencies.Merge(t.latencies)
	}
	return total, err
}

// flatOut warms the server up, then measures. The clock runs until the indexes have caught up.
func flatOut(do operation) method {
	return func(t *table, workers []*worker) (total *tally, err error) {
		for _, d := range []time.Duration{t.config.Duration / 5, t.config.Duration} {
			if total, err = drive(workers, do, d, 0); err != nil {
				return nil, err
			}
			stopped := time.Now()
			if err := each(workers, func(_ int, w *worker) error { return w.awaitIndexes() }); err != nil {
				return nil, err
			}
			total.elapsed += time.Since(stopped)
		}
		return total, nil
	}
}

// putting is flatOut, after which each worker's last item must be one that this run wrote.
func putting(do operation) method {
	return func(t *table, workers []*worker) (*tally, error) {
		before := firstVersion + t.versions.Load()
		total, err := flatOut(do)(t, workers)
		if err != nil {
			return nil, err
		}
		return total, each(workers, func(_ int, w *worker) error {
			if w.lastWrite < 0 {
				return nil
			}
			version, err := w.version(w.lastWrite)
			if err == nil && version <= before {
				return fmt.Errorf("an acknowledged write to %s was lost", appendKey(nil, w.lastWrite))
			}
			return err
		})
	}
}

// counting is flatOut, after which each watched item must have risen by its number of updates.
func counting(do operation) method {
	return func(t *table, workers []*worker) (*tally, error) {
		before, err := workers[0].watchedVersions()
		if err != nil {
			return nil, err
		}
		total, err := flatOut(do)(t, workers)
		if err != nil {
			return nil, err
		}
		after, err := workers[0].watchedVersions()
		if err != nil {
			return nil, err
		}
		for id := range watchedItems {
			var acknowledged int64
			for _, w := range workers {
				acknowledged += w.updates[id]
			}
			if applied := after[id] - before[id]; applied != acknowledged {
				return nil, fmt.Errorf("%d updates to %s were acknowledged, but %d took effect", acknowledged, appendKey(nil, id), applied)
			}
		}
		return total, nil
	}
}

func (w *worker) watchedVersions() (versions [watchedItems]int64, err error) {
	for id := 0; id < watchedItems && err == nil; id++ {
		versions[id], err = w.version(id)
	}
	return versions, err
}
