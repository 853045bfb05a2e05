package repair

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/verify"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/partition"
)

var errChanged = errors.New("it is not as it was when the repair began: run it again")

// watchOver makes sure that the next reading of a log is current. What it returns fails if the log has
// changed since: heartbeats do not reveal a service that was paused, or that has just been started.
func watchOver(ctx context.Context, l *log.Log) (unchanged func() error, err error) {
	look := func() (uint64, error) {
		extent, err := l.Extent(ctx)
		if errors.Is(err, log.ErrDamaged) {
			err = nil // it is missing
		}
		return extent.Last, err
	}
	if err := l.Settle(ctx); err != nil {
		return nil, err
	}
	before, err := look()
	return func() error {
		now, err := look()
		if err == nil && now != before {
			return errChanged
		}
		return err
	}, err
}

func (j *job) carryOut(ctx context.Context, p *plan) (err error) {
	dir := filepath.Join(j.Data, "repair-scratch")
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	scratch, err := j.openStore(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, scratch.Close(), os.RemoveAll(dir)) }()
	bench := partition.NewWorkbench(j.catalog, scratch, j.Logger)

	// Ancestors first, since a child's feed begins only once theirs have closed.
	if err := j.catalog.Amend(ctx, func(draft *catalog.State) {
		for _, closed := range p.burials {
			skipFeed(draft, closed.ID, closed.End)
		}
	}); err != nil {
		return err
	}
	for _, r := range p.rebuilds {
		if err := j.rebuild(ctx, bench, r); err != nil {
			return fmt.Errorf("rebuild partition %d: %w", r.ID, err)
		}
	}
	for _, closed := range p.burials {
		if err := bench.Bury(ctx, closed); err != nil {
			return fmt.Errorf("delete partition %d: %w", closed.ID, err)
		}
		j.did("Partition %d, which had been split or merged, is deleted.", closed.ID)
	}
	return nil
}

func (j *job) rebuild(ctx context.Context, bench partition.Workbench, r *rebuild) error {
	source := j.Logs.Open(r.ID.LogName())
	unchanged, err := watchOver(ctx, source)
	if err != nil {
		return err
	}
	at, err := j.assemble(ctx, bench, r)
	if err != nil {
		return err
	}
	if r.lossy {
		// The rows are those of no position that the log ever had. Every copy is behind this one, and so starts over from it.
		at = log.Head{
			Seq: max(at.Seq, r.Through()) + 1, Hash: rand.Uint64(), Epoch: at.Epoch + 1, Catalog: j.catalog.Get().Version,
			Time: max(at.Time+1, time.Now().UnixNano()), Offset: at.Offset, Mark: log.Release,
		}
	}
	snapshot, err := bench.Snapshot(ctx, r.Partition, at)
	if err != nil {
		return err
	}
	if err := unchanged(); err != nil {
		return errors.Join(err, j.Logs.Open(snapshot.Log).Delete(ctx))
	}
	if _, err := j.catalog.Update(ctx, func(draft *catalog.State) error {
		if now := draft.Partitions[r.ID]; now == nil || now.Phase != catalog.Active || now.Trimmed != r.Trimmed {
			return errChanged
		}
		p := draft.EditPartition(r.ID)
		if p.Snapshot != nil {
			p.Litter = append(slices.Clip(p.Litter), p.Snapshot.Log)
		}
		p.Snapshot = snapshot
		if !r.restarts() {
			return nil
		}
		return restarts.Put(draft, r.ID.LogName(), &restart{Format: restartFormat, Snapshot: snapshot.Log})
	}); err != nil {
		return err
	}
	j.did("Partition %d has a new snapshot at position %d.", r.ID, at.Seq)
	if !r.restarts() {
		return nil
	}
	if err := unchanged(); err != nil {
		return err
	}
	return j.restart(ctx, r.ID, at)
}

// assemble puts a partition's rows on the bench, and returns the last frame in them.
func (j *job) assemble(ctx context.Context, bench partition.Workbench, r *rebuild) (at log.Head, err error) {
	for _, leg := range r.legs {
		base, frames := true, true // whether each was whole
		switch leg.source {
		case ownRows:
			err = bench.AddRows(ctx, j.stores[verify.Tables].Reader, leg.span)
		case itsSnapshot:
			base, err = bench.AddSnapshot(ctx, leg.partition.Snapshot, leg.span)
		case earlierLegs:
		}
		if err == nil {
			at, frames, err = bench.AddFrames(ctx, leg.partition.ID, leg.span, leg.after)
		}
		if err != nil {
			return at, err
		}
		if !r.lossy && (!base || !frames) {
			return at, fmt.Errorf("the log of partition %d does not go on from position %d of the rows: use another copy, "+
				"or move this one away to do without it", leg.partition.ID, leg.after.Seq)
		}
	}
	return at, nil
}

// skipFeed lets the relay of change streams go on after frames that it can no longer read.
func skipFeed(draft *catalog.State, id catalog.PartitionID, to log.Head) {
	if feed := draft.Feeds[id]; feed != nil {
		draft.AdvanceFeed(id, feed.Begun, to)
	}
}
