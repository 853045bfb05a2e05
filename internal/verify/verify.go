// Package verify checks that logs and snapshots are whole, and that every copy of a table or an index
// is what they imply. Change streams and backups are read by their own packages, and join the report.
//
// A set of rows is reduced to the sum of their hashes. A change carries both images, so it moves the
// sum of its table and of each index by a known amount, and one pass over a log gives the right sums
// at every position. Each copy is counted at a moment of its own and judged by its own position.
//
// Invariants:
//  1. It writes no row and holds up no write.
//  2. Its memory grows with the number of tables and partitions, not of items.
//  3. What a trim, a split or a move kept it from judging is reported as unchecked, never as damage.
package verify

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

// attempts bounds how often a check starts over because something moved under it.
const attempts = 4

// Subject is a kind of thing that can be damaged.
type Subject string

// The subjects. Tables and Indexes are also the names of the stores' directories.
const (
	Catalog  Subject = "catalog"
	Log      Subject = "log"
	Snapshot Subject = "snapshot"
	Tables   Subject = "tables"
	Indexes  Subject = "indexes"
	Stream   Subject = "stream"
	Backup   Subject = "backup"
)

// Finding is one piece of damage.
type Finding struct {
	Subject   Subject
	Partition catalog.PartitionID `json:",omitempty"`
	Service   catalog.ServiceID   `json:",omitempty"`
	Text      string
	// Forked is set if a copy has writes that the log does not.
	Forked bool `json:",omitempty"`
}

// Report is the outcome of a check.
type Report struct {
	Damage    []Finding
	Unchecked []string
	// What was read.
	Logs, Snapshots, Frames, Replicas, IndexRanges, Rows, Streams, Backups int64

	State   *catalog.State                  `json:"-"`
	Records map[catalog.PartitionID]*Record `json:"-"`
}

// Add takes in the checks of things that their own package reads: each a name, and why it is not whole or nil.
func (r *Report) Add(subject Subject, checks iter.Seq2[string, error]) {
	read := &r.Streams
	if subject == Backup {
		read = &r.Backups
	}
	for name, err := range checks {
		switch *read++; {
		case op.Is(err, op.Damaged): // which names its subject
			r.Damage = append(r.Damage, Finding{Subject: subject, Text: fmt.Sprintf("%v.", err)})
		case errors.Is(err, log.ErrDamaged):
			r.Damage = append(r.Damage, Finding{Subject: subject, Text: fmt.Sprintf("%s is not whole (%v).", name, err)})
		case err != nil:
			r.Unchecked = append(r.Unchecked, fmt.Sprintf("%s could not be read (%v).", name, err))
		}
	}
}

// Check counts the copies through tally, and compares them with the logs.
func Check(ctx context.Context, cat *catalog.Catalog, tally func(context.Context) ([]Tally, []string)) (*Report, error) {
	for attempt := 1; ; attempt++ {
		tallies, unchecked := tally(ctx)
		report, err := Compare(ctx, cat, tallies)
		if err != nil {
			return nil, err
		}
		if report.Unchecked = append(unchecked, report.Unchecked...); len(report.Unchecked) == 0 || len(report.Damage) > 0 || attempt == attempts {
			return report, nil
		}
		if !watch.Sleep(ctx, time.Duration(attempt)*250*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}

// Compare reads the logs once, and judges copies that have been counted.
func Compare(ctx context.Context, cat *catalog.Catalog, tallies []Tally) (*Report, error) {
	a := &audit{catalog: cat, tallies: tallies, report: &Report{Records: map[catalog.PartitionID]*Record{}}}
	return a.report, a.run(ctx)
}

// audit is one attempt.
type audit struct {
	catalog *catalog.Catalog
	tallies []Tally
	state   *catalog.State // no older than any tally
	chart   chart
	report  *Report
}

func (a *audit) run(ctx context.Context) (err error) {
	if err := a.checkCatalog(ctx); err != nil {
		return err
	}
	if a.state, err = a.catalog.Sync(ctx); err != nil {
		return err
	}
	a.chart, a.report.State = newChart(a.state), a.state
	for _, id := range slices.Sorted(maps.Keys(a.state.Partitions)) { // parents first
		if p := a.state.Partitions[id]; p.Phase != catalog.Planned {
			if err := a.checkPartition(ctx, p); err != nil {
				return fmt.Errorf("read partition %d: %w", id, err)
			}
		}
	}
	a.checkCopies()
	return nil
}

func (a *audit) damage(f Finding, format string, args ...any) {
	f.Text = fmt.Sprintf(format, args...)
	a.report.Damage = append(a.report.Damage, f)
}

func (a *audit) unchecked(format string, args ...any) {
	a.report.Unchecked = append(a.report.Unchecked, fmt.Sprintf(format, args...))
}

// checkCatalog reads the catalog as a process would that started now.
func (a *audit) checkCatalog(ctx context.Context) error {
	a.report.Logs++
	known := a.catalog.Get().Version
	var stored catalog.Salvaged
	err := a.catalog.Logs.Open(catalog.LogName).Confirm(ctx, func() (err error) {
		stored, err = catalog.Salvage(ctx, a.catalog.Logs, catalog.NewState())
		if err == nil && len(stored.Gaps) == 0 && stored.State.Version < known {
			return errShort
		}
		return err
	})
	switch {
	case errors.Is(err, errShort):
		a.damage(Finding{Subject: Catalog}, "The catalog's log ends at version %d, but had reached %d.", stored.State.Version, known)
	case errors.Is(err, log.ErrTrimmed):
		a.unchecked("The catalog was trimmed while it was being read.")
	case err != nil:
		return fmt.Errorf("read the catalog: %w", err)
	case len(stored.Gaps) > 0:
		a.damage(Finding{Subject: Catalog}, "The catalog's log has lost %s (%s).", stored.Gaps[0], stored.Gaps[0].Cause)
	}
	return nil
}

func (a *audit) checkPartition(ctx context.Context, p *catalog.Partition) error {
	a.report.Logs++
	record, err := a.replay(ctx, p)
	if err != nil {
		return err
	}
	if !record.Whole() {
		now, err := a.catalog.Sync(ctx)
		if err != nil {
			return err
		}
		if later := now.Partitions[p.ID]; later == nil || later.Trimmed != p.Trimmed || snapshotName(later) != snapshotName(p) {
			a.unchecked("Partition %d was trimmed while it was being read.", p.ID)
			return nil
		}
	}
	a.report.Records[p.ID] = record
	for _, gap := range record.Gaps {
		a.damage(Finding{Subject: Log, Partition: p.ID}, "The log of partition %d has lost %s (%s).", p.ID, gap, gap.Cause)
	}
	if record.SnapshotFault != "" {
		a.damage(Finding{Subject: Snapshot, Partition: p.ID}, "The snapshot of partition %d is not whole (%s).", p.ID, record.SnapshotFault)
	}
	return nil
}

func snapshotName(p *catalog.Partition) string {
	if p.Snapshot == nil {
		return ""
	}
	return p.Snapshot.Log
}
