package placement

import (
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
)

// tally counts what each service in one job has been given.
type tally struct {
	willing []Member
	able    map[catalog.ServiceID]bool // the willing, and the drained that are alive
	drained []catalog.ServiceID
	count   map[catalog.ServiceID]float64
}

func newTally(view View, job Role, settings *Settings) tally {
	t := tally{view.willing(job, settings), map[catalog.ServiceID]bool{}, settings.Drained, map[catalog.ServiceID]float64{}}
	for _, m := range view.Able(job) {
		t.able[m.ID] = true
	}
	return t
}

// takes reports whether a service may be given more.
func (t tally) takes(id catalog.ServiceID) bool { return t.able[id] && !slices.Contains(t.drained, id) }

func (t tally) refuses(id catalog.ServiceID) bool { return !t.takes(id) }

func (t tally) add(n float64, ids ...catalog.ServiceID) {
	for _, id := range ids {
		t.count[id] += n
	}
}

// lightest returns the eligible service that would be least loaded by one more, or "".
func (t tally) lightest(eligible func(catalog.ServiceID) bool) (best catalog.ServiceID) {
	var least float64
	for _, m := range t.willing {
		if load := (t.count[m.ID] + 1) / m.Weight; eligible(m.ID) && (best == "" || load < least) {
			best, least = m.ID, load
		}
	}
	return best
}

func (t tally) lightestOf(ids []catalog.ServiceID) catalog.ServiceID {
	return t.lightest(func(id catalog.ServiceID) bool { return slices.Contains(ids, id) })
}

func (t tally) lightestExcept(ids ...catalog.ServiceID) catalog.ServiceID {
	return t.lightest(func(id catalog.ServiceID) bool { return !slices.Contains(ids, id) })
}

// anyOf returns one that is alive, even if drained: that is better than nobody.
func (t tally) anyOf(ids []catalog.ServiceID) catalog.ServiceID {
	for _, id := range ids {
		if t.able[id] {
			return id
		}
	}
	return ""
}

// fill returns up to n holders: the present ones that may stay, then others that are not excluded.
// A holder that is down keeps its place while nobody can take it, as it may come back with its rows.
func (t tally) fill(present []catalog.ServiceID, n int, excluded ...catalog.ServiceID) []catalog.ServiceID {
	holders := slices.DeleteFunc(slices.Clone(present), t.refuses)
	for len(holders) < n {
		next := t.lightestExcept(slices.Concat(holders, excluded)...)
		if next == "" {
			holders = append(holders, without(without(present, holders...), t.drained...)...)
			break
		}
		t.add(1, next)
		holders = append(holders, next)
	}
	return holders[:min(n, len(holders))]
}

func without(ids []catalog.ServiceID, unwanted ...catalog.ServiceID) []catalog.ServiceID {
	return slices.DeleteFunc(slices.Clone(ids), func(id catalog.ServiceID) bool { return slices.Contains(unwanted, id) })
}
