package node

import (
	"context"
	"fmt"

	"github.com/millrace-db/millrace/internal/api/backups"
	"github.com/millrace-db/millrace/internal/backup"
	"github.com/millrace-db/millrace/internal/placement"
)

func (n *Node) addArchive(ctx context.Context) (err error) {
	config := backup.Config{
		Self: n.id, Writer: n.config.Role.Does(placement.Writer),
		Catalog: n.catalog, Members: n.members, Router: n.router, Past: n.newPast("jobs"), Logger: n.config.Logger,
		FileMemory: n.config.fileBytes(),
	}
	if root := n.config.BucketRoot; root != "" {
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
	n.routes = append(n.routes, backups.Routes(jobs)...)
	return nil
}
