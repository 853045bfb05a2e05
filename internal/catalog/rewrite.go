package catalog

import (
	"context"

	"github.com/millrace-db/millrace/log"
)

// Rewrite replaces the catalog's log by one checkpoint. No process may have the catalog open.
func Rewrite(ctx context.Context, logs *log.Store, state *State) error {
	c := &Catalog{log: logs.Open("catalog")}
	if err := c.log.Restart(ctx, log.Head{}); err != nil {
		return err
	}
	_, err := c.append(ctx, log.Head{}, checkpoint(state))
	return err
}
