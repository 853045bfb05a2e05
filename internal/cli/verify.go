package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/millrace-db/millrace/internal/verify"
)

// Verify checks a running database.
type Verify struct {
	Client
	JSON bool `help:"Print JSON, not sentences."`
}

// Help gives the exit codes and examples.
func (*Verify) Help() string {
	return `Reads every log, snapshot, change stream and backup, and every row on every service, and compares the copies with the log. Writes go on meanwhile.

Exits with 0 if all is whole, 6 if something is damaged, and 7 if nothing is known to be but some part could not be checked.

Examples:

  millrace verify
  millrace verify --endpoint http://127.0.0.1:8001 --json`
}

// Run prints the findings.
func (c *Verify) Run(ctx context.Context) error {
	var report verify.Report
	if err := c.exchange(ctx, http.MethodPost, "verify", nil, &report); err != nil {
		return err
	}
	if c.JSON {
		if err := printJSON(report); err != nil {
			return err
		}
	} else {
		printReport(&report)
	}
	switch {
	case len(report.Damage) > 0:
		return verdict{exitDamaged, `found damage: see "millrace repair --help"`}
	case len(report.Unchecked) > 0:
		return verdict{exitUnchecked, "found no damage, but could not check everything"}
	}
	return nil
}

func printReport(report *verify.Report) {
	for _, finding := range report.Damage {
		fmt.Println("DAMAGED  ", printable(finding.Text))
	}
	for _, text := range report.Unchecked {
		fmt.Println("UNCHECKED", printable(text))
	}
	fmt.Printf("Logs: %d, frames: %d, snapshots: %d, replicas: %d, index ranges: %d, rows: %d, streams: %d, backups: %d.\n",
		report.Logs, report.Frames, report.Snapshots, report.Replicas, report.IndexRanges, report.Rows, report.Streams, report.Backups)
	if len(report.Damage)+len(report.Unchecked) == 0 {
		fmt.Println("All is whole.")
	}
}
