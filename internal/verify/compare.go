package verify

import (
	"fmt"
	"maps"
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
)

func (a *audit) checkCopies() {
	type holding struct {
		service   catalog.ServiceID
		partition catalog.PartitionID
		index     schema.ID
	}
	counted, readable := map[holding]bool{}, map[Subject][]catalog.ServiceID{}
	for _, tally := range a.tallies {
		if tally.Fault != "" {
			a.damage(Finding{Subject: tally.Store, Service: tally.Service}, "The %s of %s cannot be read: %s", tally.Store, tally.Service, tally.Fault)
			continue
		}
		readable[tally.Store] = append(readable[tally.Store], tally.Service)
		for _, c := range tally.Copies {
			counted[holding{tally.Service, c.Partition, c.Range}] = true
			if p := a.state.Partitions[c.Partition]; p != nil && p.Phase == catalog.Active {
				a.checkReplica(tally.Service, p, c)
			} else if r := a.state.IndexRanges[c.Range]; r != nil {
				a.checkRange(tally.Service, r, c)
			}
		}
	}
	for _, service := range readable[Tables] {
		for _, p := range a.state.Active() {
			if p.HeldBy(service) && !counted[holding{service: service, partition: p.ID}] {
				a.unchecked("%s does not have all of partition %d yet.", service, p.ID)
			}
		}
	}
	for _, service := range readable[Indexes] {
		for id, r := range a.state.IndexRanges {
			if r.Built && r.HeldBy(service) && !counted[holding{service: service, index: id}] {
				a.unchecked("%s is still building %s.", service, a.nameRange(r))
			}
		}
	}
}

func (a *audit) checkReplica(service catalog.ServiceID, p *catalog.Partition, c Copy) {
	finding := Finding{Subject: Tables, Service: service, Partition: p.ID}
	where := fmt.Sprintf("partition %d on %s at position %d", p.ID, service, c.At[p.ID].Seq)
	want, ok := a.implied(finding, where, c, []*catalog.Partition{p})
	if !ok {
		return
	}
	a.report.Replicas++
	for _, id := range slices.Sorted(maps.Keys(a.state.Tables)) {
		table := a.state.Tables[id]
		a.compare(finding, c.Sums[id], want[id], "Table %s in %s", table.Name, where)
		for _, x := range table.Indexes {
			if x.Kind != schema.Global {
				a.compare(finding, c.Sums[x.ID], want[x.ID], "Index %s of table %s in %s", x.Name, table.Name, where)
			}
		}
	}
}

func (a *audit) checkRange(service catalog.ServiceID, r *catalog.IndexRange, c Copy) {
	finding, where := Finding{Subject: Indexes, Service: service}, fmt.Sprintf("%s on %s", a.nameRange(r), service)
	if !a.state.Tiled() {
		a.unchecked("Partitions were merging while %s was being read.", where)
	} else if want, ok := a.implied(finding, where, c, a.state.Active()); ok {
		a.report.IndexRanges++
		a.compare(finding, c.Sums[r.ID], want[r.ID], "The copy of %s", where)
	}
}

func (a *audit) nameRange(r *catalog.IndexRange) string {
	table := a.state.Tables[r.Table]
	return fmt.Sprintf("index %s of table %s (range %d)", table.IndexByID(r.Index).Name, table.Name, r.ID)
}

// implied returns the sums that the partitions imply at a copy's positions, or reports why it cannot.
func (a *audit) implied(finding Finding, where string, c Copy, sources []*catalog.Partition) (map[schema.ID]Sum, bool) {
	sums := map[schema.ID]Sum{}
	for _, p := range sources {
		at, begun := c.At[p.ID]
		record := a.report.Records[p.ID]
		switch {
		case record != nil && begun && at.Seq >= p.Kept().Seq && record.contradicts(at):
			finding.Forked = true
			a.damage(finding, "The copy of %s was built from a frame %d that the log of partition %d does not have.", where, at.Seq, p.ID)
			return nil, false
		case record == nil || record.opening == nil:
			a.unchecked("Without a whole record of partition %d there is nothing to compare %s with.", p.ID, where)
			return nil, false
		case !begun || at.Seq < p.Kept().Seq:
			a.unchecked("The copy of %s is behind what the log of partition %d keeps.", where, p.ID)
			return nil, false
		}
		for _, part := range []ledger{record.opening, record.moments[at.Seq].changes} {
			for account, sum := range part {
				sums[account.space] = sums[account.space].plus(1, sum)
			}
		}
	}
	return sums, true
}

func (a *audit) compare(finding Finding, got, want Sum, format string, args ...any) {
	a.report.Rows += got.Rows
	if got.Rows != want.Rows {
		a.damage(finding, format+" has %d rows, where the log implies %d.", append(args, got.Rows, want.Rows)...)
	} else if got != want {
		a.damage(finding, format+" has %d rows, as it should, but not all are those that the log implies.", append(args, got.Rows)...)
	}
}
