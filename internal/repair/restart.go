package repair

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/log"
)

const restartFormat = 1

// restart records that a log is about to be emptied. That takes several steps, and between them the
// log looks like one that has been lost.
type restart struct {
	Format   int
	Snapshot string // the log of the snapshot that stands for it
}

// restarts holds them by the log's name.
const restarts catalog.Shelf[restart] = "restarts"

// restart empties a partition's log, and has it go on after its snapshot.
func (j *job) restart(ctx context.Context, id catalog.PartitionID, at log.Head) error {
	if err := j.Logs.Open(id.LogName()).Restart(ctx, at); err != nil {
		return err
	}
	// Recorded last: until then the gap shows, and so an interrupted repair is taken up again.
	return j.catalog.Amend(ctx, func(draft *catalog.State) {
		draft.EditPartition(id).Trimmed = at
		skipFeed(draft, id, at)
		restarts.Delete(draft, id.LogName())
	})
}

// finishRestarts takes up those that were interrupted after the log had been emptied.
func (j *job) finishRestarts(ctx context.Context) error {
	state := j.catalog.Get()
	for _, p := range state.Active() {
		begun, err := restarts.Get(state, p.ID.LogName())
		switch {
		case err != nil:
			return err
		case begun == nil:
		case begun.Format != restartFormat:
			return fmt.Errorf("the repair of partition %d has format %d and this Millrace reads %d: run a newer one", p.ID, begun.Format, restartFormat)
		case p.Snapshot != nil && p.Snapshot.Log == begun.Snapshot:
			if err := j.finishRestart(ctx, p); err != nil {
				return fmt.Errorf("finish the repair of partition %d: %w", p.ID, err)
			}
		}
	}
	return nil
}

func (j *job) finishRestart(ctx context.Context, p *catalog.Partition) error {
	if err := j.requireNoWriter(ctx); err != nil {
		return err
	}
	source := j.Logs.Open(p.ID.LogName())
	if err := source.Settle(ctx); err != nil {
		return err
	}
	switch extent, err := source.Extent(ctx); {
	case errors.Is(err, log.ErrDamaged): // it is missing
	case err != nil:
		return err
	case extent.First <= extent.Last || extent.Last > p.Snapshot.At.Seq:
		return nil // it is judged like any other log
	}
	if err := j.restart(ctx, p.ID, p.Snapshot.At); err != nil {
		return err
	}
	j.did("The log of partition %d starts over, as an interrupted repair had begun to arrange.", p.ID)
	return nil
}
