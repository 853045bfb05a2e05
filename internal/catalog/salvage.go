package catalog

import (
	"context"
	"encoding/json"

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
	source := logs.Open("catalog")
	start, _ := source.Start(ctx) // the walk meets the same trouble, and names it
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

// Encode returns the state as a checkpoint.
func (s *State) Encode() ([]byte, error) { return json.Marshal(checkpoint(s)) }

// Decode reads what Encode wrote.
func Decode(encoded []byte) (*State, error) {
	d, err := parseDelta(encoded)
	if err != nil {
		return nil, err
	}
	return d.applyTo(NewState()), nil
}
