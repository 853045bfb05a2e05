package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/millrace-db/millrace/internal/node"
	"github.com/millrace-db/millrace/internal/placement"
	"github.com/millrace-db/millrace/internal/repair"
)

// Repair mends a stopped service's directory and the log.
type Repair struct {
	Data string `default:"./millrace-data" placeholder:"DIR" help:"Directory of the stopped service (default: ${default})."`
	// No variable stands for these: consent is given for one repair.
	DiscardHistory bool `env:"-" help:"Replace a damaged log by a snapshot, if every item's present value is safe."`
	AcceptLoss     bool `env:"-" help:"Go on even though acknowledged writes may be gone. Includes --discard-history."`

	NATS        string     `name:"nats" placeholder:"URL" help:"The log's nodes, unless the directory is that of serve."`
	LogLogin    LoginFlags `embed:"" group:"NATS" prefix:"nats-" set:"whose=the log's"`
	SystemLogin LoginFlags `embed:"" group:"NATS" prefix:"nats-system-" set:"whose=the system account's"`
	TrustSync   bool       `name:"nats-trust-sync" group:"NATS" help:"With your own NATS and no system login: vouch that every node has sync_interval: always."`
	TLSFlags
	LogFlags
}

// Help gives examples.
func (*Repair) Help() string {
	return `Stop the service first. A damaged store is renamed, and rebuilt from the log at the next start. A damaged log, snapshot or catalog is replaced from the directory's copy.

Without flags it discards nothing: it names what a repair would cost, and exits with 6.

Examples:

  millrace repair --data /var/lib/millrace
  millrace repair --data ./writer-1 --nats nats://127.0.0.1:4222 --discard-history`
}

// Run repairs, and prints what it finds and does.
func (c *Repair) Run(ctx context.Context) error {
	config := node.Config{Role: placement.Writer, Data: c.Data, Logger: c.logger(), Network: node.Network{
		TLS: c.files(), NATS: c.NATS, NATSLogin: c.LogLogin.login(), SystemLogin: c.SystemLogin.login(), TrustSync: c.TrustSync,
	}}
	if _, err := os.Stat(c.Data); err != nil {
		return usageError("--data: " + err.Error())
	}
	if c.NATS == "" {
		config.Role = placement.All
		if _, err := os.Stat(filepath.Join(c.Data, "log")); err != nil {
			return usageError(c.Data + " has no log. Add --nats for a separate service. If the log of serve is lost, create its directory empty")
		}
	}
	job := repair.Config{Say: func(heading, text string) { fmt.Printf("%-9s %s\n", heading, printable(text)) }}
	if c.AcceptLoss {
		job.Consent = repair.Writes
	} else if c.DiscardHistory {
		job.Consent = repair.History
	}
	mended, err := node.Repair(ctx, config, job)
	switch refusal, refused := errors.AsType[repair.NeedsConsent](err); {
	case refused && refusal.Cost == repair.History:
		return verdict{exitDamaged, "no item would be lost, but history would: to go on, add --discard-history"}
	case refused:
		return verdict{exitDamaged, "acknowledged writes may be gone: try any other copy first, or to go on add --accept-loss"}
	case err == nil && !mended:
		fmt.Println("Nothing needs repair.")
	}
	return err
}
