package cli

import (
	"context"

	"github.com/millrace-db/millrace/internal/backup"
	"github.com/millrace-db/millrace/internal/transfer"
)

// ArchiveFlags is a group of flags.
type ArchiveFlags struct {
	BucketRoot string `placeholder:"URL" help:"Directory, or s3://BUCKET/PREFIX?endpoint=URL, that holds the buckets of ExportTableToPointInTime and ImportTable. Without it they are refused."`
}

// Backup is `millrace backup`.
type Backup struct {
	Client
	URL string `arg:"" help:"A directory, or s3://BUCKET/PREFIX?endpoint=URL, that holds no backup yet."`
}

// Help gives examples.
func (c *Backup) Help() string {
	return `Writes every table with its definition and settings, checksummed, while the database goes on taking writes. If it is interrupted, run it again and it carries on.

Examples:

  millrace backup /mnt/backups/monday
  millrace backup 's3://backups/monday?endpoint=https://s3.example.com&profile=backups'`
}

// Run makes the backup.
func (c *Backup) Run(ctx context.Context) error {
	return c.withArchive(ctx, c.URL, true, "Backed up", func(job transfer.Job, archive transfer.Archive) (int64, error) {
		return job.Backup(ctx, archive)
	})
}

// Restore is `millrace restore`.
type Restore struct {
	Client
	URL   string   `arg:"" help:"Where the backup is."`
	Table []string `env:"-" placeholder:"NAME" help:"Restore only these tables."`
}

// Help gives examples.
func (c *Restore) Help() string {
	return `Creates the tables of a backup on a running server or cluster of any shape. It replaces no table, and none takes requests until it is whole. If it is interrupted, run it again and it carries on.

Examples:

  millrace restore /mnt/backups/monday
  millrace restore /mnt/backups/monday --table orders`
}

// Run restores the backup.
func (c *Restore) Run(ctx context.Context) error {
	return c.withArchive(ctx, c.URL, false, "Restored", func(job transfer.Job, archive transfer.Archive) (int64, error) {
		return job.Restore(ctx, archive, c.Table)
	})
}

func (c *Client) withArchive(ctx context.Context, location string, create bool, verb string, run func(transfer.Job, transfer.Archive) (int64, error)) error {
	server, err := c.Connect(ctx)
	if err != nil {
		return err
	}
	store, err := backup.OpenStore(ctx, location, create)
	if err != nil {
		return err
	}
	defer store.Close()
	return runTransfer(verb, 1, func(job transfer.Job) (int64, error) { return run(job, transfer.Archive{Server: server, Store: store}) })
}
