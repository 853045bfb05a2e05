package node

import (
	"context"
	"fmt"

	"github.com/valyala/fasthttp"

	"github.com/millrace-db/millrace/internal/api/backups"
	"github.com/millrace-db/millrace/internal/backup"
	"github.com/millrace-db/millrace/internal/placement"
)

// Archive is where tables are exported to and imported from.
type Archive struct {
	Root string // a location for backup.OpenStore, or empty
}

func (n *Node) addArchive(ctx context.Context) (err error) {
	config := backup.Config{
		Self: n.id, Writer: n.config.Role.Does(placement.Writer),
		Catalog: n.catalog, Members: n.members, Router: n.router, Past: n.newPast("jobs"), Logger: n.config.Logger,
	}
	if root := n.config.Archive.Root; root != "" {
		if config.Root, err = backup.OpenStore(ctx, root, true); err != nil {
			return fmt.Errorf("open --bucket-root: %w", err)
		}
		n.closers = append(n.closers, config.Root.Close)
	}
	if n.host != nil {
		n.host.Retention.Holds = append(n.host.Retention.Holds, backup.Hold)
	}
	jobs := backup.NewService(config)
	n.jobs, n.actors = jobs, append(n.actors, jobs.Run)
	n.operations = append(n.operations, backups.Operations(jobs)...)
	for path, serve := range backups.ArchiveRoutes(jobs) {
		n.addJSON(fasthttp.MethodPost, path, serve)
	}
	return nil
}
