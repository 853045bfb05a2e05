package repair

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/verify"
	"github.com/millrace-db/millrace/log"
)

// plan is what mends the damage in a report, and what that costs. Making one changes nothing.
type plan struct {
	rebuilds []*rebuild
	burials  []*catalog.Partition // closed ones, oldest first
	stores   []verify.Subject     // to set aside
	costs    []price

	*verify.Report
	own catalog.Cursors // where the directory's sound copies stand
}

// rebuild gives an active partition a new snapshot, pieced together from its legs in order.
type rebuild struct {
	*catalog.Partition
	*verify.Record
	legs  []leg
	lossy bool
}

// leg is a span's rows from one source, and then a partition's frames after them.
type leg struct {
	partition *catalog.Partition
	span      schema.Span
	source    source
	after     log.Head
}

type source int

const (
	earlierLegs source = iota
	ownRows
	itsSnapshot
)

func newPlan(report *verify.Report, tallies []verify.Tally) (*plan, error) {
	p := &plan{Report: report, own: catalog.Cursors{}}
	for _, tally := range tallies {
		for _, c := range tally.Copies {
			if tally.Store == verify.Tables {
				p.own[c.Partition] = c.At[c.Partition]
			}
		}
	}
	for _, finding := range report.Damage {
		switch finding.Subject {
		case verify.Tables:
			if finding.Forked {
				p.cost(Writes, "The writes that the copy of partition %d has and its log lacks. They stay in the store that is set aside.", finding.Partition)
			}
			delete(p.own, finding.Partition)
			fallthrough
		case verify.Indexes:
			p.setAside(finding.Subject)
		case verify.Catalog:
			return nil, errors.New("the catalog was damaged during the repair: run it again")
		}
	}
	if err := p.planBurials(); err != nil {
		return nil, err
	}
	for _, active := range p.State.Active() {
		if p.Records[active.ID].Whole() && !p.orphans(active) {
			continue
		}
		if r := p.planRebuild(active); r.lossy {
			for _, tally := range tallies { // they may have what the snapshot will not
				p.setAside(tally.Store)
			}
		}
	}
	return p, nil
}

func (p *plan) cost(cost Cost, format string, args ...any) {
	if next := (price{cost, fmt.Sprintf(format, args...)}); !slices.Contains(p.costs, next) {
		p.costs = append(p.costs, next)
	}
}

func (p *plan) setAside(kind verify.Subject) {
	if !slices.Contains(p.stores, kind) {
		p.stores = append(p.stores, kind)
	}
}

func (p *plan) buries(closed *catalog.Partition) bool { return slices.Contains(p.burials, closed) }

// orphans reports whether the burials take away what a partition's rows are rebuilt from.
func (p *plan) orphans(heir *catalog.Partition) bool {
	return heir.Snapshot == nil && slices.ContainsFunc(p.State.Ancestors(heir), p.buries)
}

// planBurials gives up the closed partitions that are damaged, and with them all that came before.
func (p *plan) planBurials() error {
	for _, id := range slices.Sorted(maps.Keys(p.State.Partitions)) {
		partition, record := p.State.Partitions[id], p.Records[id]
		switch {
		case partition.Phase == catalog.Planned:
		case record == nil:
			return fmt.Errorf("partition %d was trimmed while it was being read: run the repair again", id)
		case partition.Phase == catalog.Closed && !record.Whole():
			for _, closed := range append(p.State.Ancestors(partition), partition) {
				if !p.buries(closed) {
					p.burials = append(p.burials, closed)
					p.costHistory(closed, closed.End.Seq)
				}
			}
		}
	}
	// Only an active partition can be given a snapshot, and these rows have none to go to yet.
	for id, half := range p.State.Partitions {
		if p.State.AwaitsMerge(half) && (p.buries(half) || p.orphans(half)) {
			return fmt.Errorf("partition %d is half of an unfinished merge: let a writer finish that, and run the repair again", id)
		}
	}
	return nil
}

func (p *plan) planRebuild(active *catalog.Partition) *rebuild {
	r := &rebuild{Partition: active, Record: p.Records[active.ID]}
	p.rebuilds = append(p.rebuilds, r)
	p.trace(r, active, active.Span)
	if r.restarts() {
		p.costHistory(active, r.Through())
	}
	return r
}

// restarts reports whether the partition's log is replaced by an empty one. Trimming past a gap would
// not do: the bad record stays in its block, and JetStream may later cut off all that follows it there.
func (r *rebuild) restarts() bool { return r.lossy || len(r.Gaps) > 0 }

// trace adds the legs that lead to a span's rows at the end of a partition, and names what they lack.
func (p *plan) trace(r *rebuild, from *catalog.Partition, span schema.Span) {
	lose := func(format string, args ...any) {
		r.lossy = true
		p.cost(Writes, format, args...)
	}
	record, next := p.Records[from.ID], leg{partition: from, span: span, after: from.Origin}
	switch own, held := p.own[from.ID]; {
	case held && own.Seq >= from.Kept().Seq && (from.Snapshot == nil || record.SnapshotFault != "" || own.Seq >= from.Snapshot.At.Seq):
		next.source, next.after = ownRows, own
	case from.Snapshot != nil:
		if next.source, next.after = itsSnapshot, from.Snapshot.At; record.SnapshotFault != "" {
			lose("The items in the unreadable part of the snapshot of partition %d, unless written since %s.", from.ID, when(next.after))
		}
	default:
		for _, id := range from.Parents {
			if parent := p.State.Partitions[id]; parent == nil || parent.Trimmed == parent.End {
				lose("The items that partition %d inherited from partition %d, which has been deleted.", from.ID, id)
			} else if part := span.Intersect(parent.Span); !part.Empty() {
				p.trace(r, parent, part)
			}
		}
	}
	r.legs = append(r.legs, next)
	for _, gap := range record.Gaps {
		if gap.Through > next.after.Seq {
			if gap.After.Seq < next.after.Seq {
				gap.After = next.after
			}
			lose("The writes to partition %d in %s. Their items keep earlier values, and a transaction among them may be left in part.", from.ID, gap)
		}
	}
	if record.Cut && from.Phase == catalog.Active {
		last := record.Gaps[len(record.Gaps)-1]
		if next.after.Seq >= last.Through {
			lose("Any writes to partition %d after %s (message %d), where this directory's copy stands. Its log no longer tells whether there were any.",
				from.ID, when(next.after), next.after.Seq)
		} else {
			lose("Any writes to partition %d after message %d. Its log no longer tells whether there were any.", from.ID, last.Through)
		}
	}
}

// costHistory notes that a partition's log goes, whose last position is given.
func (p *plan) costHistory(partition *catalog.Partition, last uint64) {
	p.cost(History, "The log of partition %d, and so the history and point-in-time recovery that it provides.", partition.ID)
	if feed := p.State.Feeds[partition.ID]; feed != nil && feed.At.Seq < last {
		p.cost(History, "The change records of partition %d after its message %d, unless they have reached their streams already.", partition.ID, feed.At.Seq)
	}
}

func when(at log.Head) string { return at.Committed().UTC().Format(time.RFC3339Nano) }
