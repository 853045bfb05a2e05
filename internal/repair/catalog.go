package repair

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/placement"
)

// mendCatalog writes the catalog anew, from the directory's copy and the frames that can still be
// read. It gives up if any version is missing that the partitions' logs depend on: tables would lose
// their rows, or come to share them.
func (j *job) mendCatalog(ctx context.Context) error {
	if err := j.reattachLog(ctx, catalog.LogName); err != nil {
		return err
	}
	unchanged, err := watchOver(ctx, j.Logs.Open(catalog.LogName))
	if err != nil {
		return err
	}
	kept, err := readCopy(j.Data)
	if err != nil {
		j.Say("IGNORED", err.Error())
	}
	found, err := catalog.Salvage(ctx, j.Logs, kept)
	if err != nil {
		return err
	}
	// A service that finds no log begins one, and stops before it changes anything.
	if found.Foreign != nil && found.Foreign.Version > 1 {
		return fmt.Errorf("%s belongs to another database than this log", j.Data)
	}
	inUse, err := versionInUse(ctx, j.Logs, found.State, lastReadableFrame)
	if err != nil {
		return err
	}
	state, needed := found.State, max(found.Named, inUse)
	switch {
	case len(found.Gaps) > 0 && found.Foreign == nil:
		j.Say("DAMAGED", fmt.Sprintf("The catalog's log has lost %s (%s).", found.Gaps[0], found.Gaps[0].Cause))
	case found.Named < max(state.Version, needed):
		j.Say("DAMAGED", fmt.Sprintf("The catalog's log ends at version %d, but had reached %d.", found.Named, max(state.Version, needed)))
	default:
		return nil
	}
	if state.ID == "" || state.Version < needed {
		return errors.New("neither the log nor this directory has all of the catalog that the data depends on: " +
			"run the repair on another service's directory, or restore a backup")
	}
	if found.Named < state.Version || found.Gaps[len(found.Gaps)-1].Next.Seq == 0 {
		text := fmt.Sprintf("Any changes to tables' definitions after version %d of the catalog. No stored item depends on one.", state.Version)
		if err := j.agree([]price{{Writes, text}}); err != nil {
			return err
		}
	}
	if err := j.requireStopped(ctx, "service", func(placement.Member) bool { return true }); err != nil {
		return err
	}
	if err := unchanged(); err != nil {
		return fmt.Errorf("rewrite the catalog: %w", err)
	}
	if err := writeCopy(j.Data, state); err != nil { // for a repair that is interrupted
		return err
	}
	if err := catalog.Rewrite(ctx, j.Logs, state); err != nil {
		return err
	}
	j.did("The catalog is written anew at version %d.", state.Version)
	return nil
}
