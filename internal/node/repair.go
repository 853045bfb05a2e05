package node

import (
	"context"
	"errors"

	"github.com/millrace-db/millrace/internal/repair"
)

// Repair mends the directory of a service that is not running, and the log that it belongs to.
func Repair(ctx context.Context, config Config, job repair.Config) (mended bool, err error) {
	n := &Node{config: config, front: &front{}}
	defer func() { err = errors.Join(err, n.close()) }()
	n.front.url.Host = "repair" // it listens nowhere, so there is no address to work out
	if _, n.front.peerTLS, err = config.Network.TLS.Load(); err != nil {
		return false, err
	}
	if err := n.openLog(ctx); err != nil {
		return false, err
	}
	job.Data, job.Logs, job.Exclusive, job.Logger = config.Data, n.logs, n.alone(), config.Logger
	return repair.Run(ctx, job)
}
