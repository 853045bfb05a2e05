package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/partition"
)

// Record is the state of a partition's log and snapshot.
type Record struct {
	End           log.Head // the last whole frame
	Gaps          []log.Gap
	SnapshotFault string
	// Cut is set if the log ends before a position that it is known to have had. Nothing then says where it did end.
	Cut bool

	// The rows at a position are the opening plus the moment's changes. Without a whole record there is no opening.
	opening ledger
	moments map[uint64]moment
}

// Whole reports whether nothing is missing.
func (r *Record) Whole() bool { return len(r.Gaps) == 0 && r.SnapshotFault == "" }

// Through returns the last position that the log is known to have had.
func (r *Record) Through() uint64 {
	if len(r.Gaps) == 0 {
		return r.End.Seq
	}
	return max(r.End.Seq, r.Gaps[len(r.Gaps)-1].Through)
}

// contradicts reports whether the log has something else at a position that the replay stopped at.
// A position that may lie in a gap is given the benefit of the doubt.
func (r *Record) contradicts(at log.Head) bool {
	if then, found := r.moments[at.Seq]; found {
		return then.hash != at.Hash
	}
	return !slices.ContainsFunc(r.Gaps, func(gap log.Gap) bool { return gap.After.Seq < at.Seq && at.Seq <= gap.Through })
}

type moment struct {
	hash    uint64
	changes ledger // since the position after which the log is kept
}

// errShort has Confirm read on, in case a log only seemed to end early.
var errShort = fmt.Errorf("%w: it ends early", log.ErrDamaged)

// replay reads a partition's log, and keeps the moments at which its copies were counted.
func (a *audit) replay(ctx context.Context, p *catalog.Partition) (*Record, error) {
	wanted, known := a.positions(p)
	record, changes := &Record{End: p.Kept(), moments: map[uint64]moment{}}, ledger{}
	note := func(at log.Head) { record.moments[at.Seq] = moment{at.Hash, maps.Clone(changes)} }
	note(record.End)
	if p.Phase == catalog.Closed && p.Trimmed == p.End {
		return record, nil // it is being deleted
	}
	source := a.catalog.Logs.Open(p.ID.LogName())
	err := source.Confirm(ctx, func() (err error) {
		record.End, record.Gaps, err = source.Salvage(ctx, record.End, func(frame log.Frame) error {
			a.report.Frames++
			if a.chart.post(changes, frame.Body); wanted[frame.Seq] {
				note(frame.Head)
			}
			return nil
		})
		if err == nil && len(record.Gaps) == 0 && record.End.Seq < known {
			return errShort
		}
		return err
	})
	if err != nil && !errors.Is(err, errShort) {
		return nil, err
	}
	record.noteEnd(known)
	note(record.End)
	record.opening, err = a.open(ctx, p, record)
	return record, err
}

// positions returns those that a replay has to stop at, and the last that the log is known to have had.
func (a *audit) positions(p *catalog.Partition) (wanted map[uint64]bool, known uint64) {
	wanted = map[uint64]bool{p.End.Seq: true, p.Reached: true}
	if p.Snapshot != nil {
		wanted[p.Snapshot.At.Seq] = true
	}
	if feed := a.state.Feeds[p.ID]; feed != nil {
		wanted[feed.At.Seq] = true
	}
	for _, tally := range a.tallies {
		for _, c := range tally.Copies {
			wanted[c.At[p.ID].Seq] = true
		}
	}
	for seq := range wanted {
		known = max(known, seq)
	}
	return wanted, known
}

// noteEnd adds a gap, or widens the last, if the log ends too early.
func (r *Record) noteEnd(known uint64) {
	open := len(r.Gaps) > 0 && r.Gaps[len(r.Gaps)-1].After == r.End
	if !open && r.End.Seq >= known {
		return
	}
	if !open {
		cause := fmt.Sprintf("it ends at %d, but is known to have reached %d", r.End.Seq, known)
		r.Gaps = append(r.Gaps, log.Gap{After: r.End, Through: r.End.Seq, Cause: cause})
	}
	last := &r.Gaps[len(r.Gaps)-1]
	r.Cut, last.Through = last.Through < known || last.Through <= r.End.Seq, max(last.Through, known)
}

// open returns the sums of a partition's rows at the position after which its log is kept.
func (a *audit) open(ctx context.Context, p *catalog.Partition, record *Record) (opening ledger, err error) {
	opening = ledger{}
	if p.Snapshot != nil {
		a.report.Snapshots++
		record.SnapshotFault, err = partition.SalvageSnapshot(ctx, a.catalog.Logs, p.Snapshot, func(changes []byte) error {
			a.chart.post(opening, changes)
			return nil
		})
		if record.SnapshotFault == "" && record.contradicts(p.Snapshot.At) {
			record.SnapshotFault = fmt.Sprintf("it was taken at a frame %d that the log does not have", p.Snapshot.At.Seq)
		}
		if err != nil || !record.Whole() {
			return nil, err
		}
		opening.add(-1, record.moments[p.Snapshot.At.Seq].changes)
		return opening, nil
	}
	if !record.Whole() {
		return nil, nil
	}
	for _, id := range p.Parents {
		parent := a.report.Records[id]
		if parent == nil || parent.opening == nil {
			return nil, nil
		}
		opening.add(1, a.chart.within(parent.opening, p.Span))
		opening.add(1, a.chart.within(parent.moments[parent.End.Seq].changes, p.Span))
	}
	return opening, nil
}
