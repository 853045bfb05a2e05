package catalog

import (
	"context"

	"github.com/millrace-db/millrace/log"
)

// Salvaged is what can be read of the catalog's log.
type Salvaged struct {
	State *State // the latest that can be proved
	Named uint64 // the highest version in any whole frame
	Gaps  []log.Gap
	// Foreign is set if the log is that of another database than the base.
	Foreign *State
}

// Salvage applies to a base whatever frames follow from it, in spite of gaps. It fails with
// log.ErrTrimmed if the log was trimmed meanwhile.
func Salvage(ctx context.Context, logs *log.Store, base *State) (found Salvaged, err error) {
	source := logs.Open(LogName)
	start, err := source.Start(ctx)
	if err != nil && !log.Unreadable(err) { // which the walk meets too, and names
		return found, err
	}
	found.State = base
	foreign := NewState()
	headless := true // the log must begin with a checkpoint
	_, found.Gaps, err = source.Salvage(ctx, start, func(frame log.Frame) error {
		if len(frame.Body) == 0 {
			return nil
		}
		d, err := parseDelta(frame.Body)
		if err != nil {
			return err
		}
		headless = headless && (found.Named > 0 || !d.Whole)
		if base.ID != "" && d.Changes.ID != base.ID {
			foreign = d.applyTo(foreign)
			found.Foreign = foreign
			return nil
		}
		found.Named = max(found.Named, d.Version)
		if d.Version > found.State.Version && (d.Whole || d.Version == found.State.Version+1) {
			found.State = d.applyTo(found.State)
		}
		return nil
	})
	if headless && len(found.Gaps) == 0 {
		found.Gaps = []log.Gap{{Through: start.Seq, Cause: "it does not begin with a checkpoint"}}
	}
	if err == nil && len(found.Gaps) > 0 {
		if now, err := source.Extent(ctx); err == nil && now.First > start.Seq+1 {
			return found, log.ErrTrimmed
		}
	}
	return found, err
}

// Rewrite replaces the catalog's log by one checkpoint. No process may have the catalog open.
func Rewrite(ctx context.Context, logs *log.Store, state *State) error {
	c := &Catalog{log: logs.Open(LogName)}
	if err := c.log.Restart(ctx, log.Head{}); err != nil {
		return err
	}
	_, err := c.append(ctx, log.Head{}, checkpoint(state))
	return err
}
