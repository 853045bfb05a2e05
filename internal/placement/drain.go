package placement

import (
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
)

// Drain records in a draft that a service is to be emptied and given nothing more, or with undo
// that it may have work again.
func Drain(draft *catalog.State, view View, service catalog.ServiceID, undo bool) error {
	settings, _, err := Load(draft)
	if err != nil {
		return err
	}
	wasDrained := slices.Contains(settings.Drained, service)
	if settings.Drained = without(settings.Drained, service); undo {
		if !wasDrained {
			return refuse("%.60q is not drained", service)
		}
		return settings.Save(draft)
	}
	settings.Drained = append(settings.Drained, service)
	known := wasDrained
	for _, job := range []Role{Writer, Indexer} {
		held := holds(draft, service, job)
		if held && len(view.willing(job, settings)) == 0 {
			return refuse("No other %s is running that could take over from %s", job, service)
		}
		known = known || held || slices.ContainsFunc(view.Able(job), func(m Member) bool { return m.ID == service })
	}
	if !known {
		return refuse("%.60q is not a writer or an indexer; `millrace status` lists them. A reader can simply be stopped", service)
	}
	return settings.Save(draft)
}

// Emptied reports whether a service can be stopped without anyone noticing.
func Emptied(state *catalog.State, view View, service catalog.ServiceID) bool {
	return !holds(state, service, Writer) && !holds(state, service, Indexer) &&
		!slices.ContainsFunc(view.Reports[service].Replicas, owning)
}

func holds(state *catalog.State, service catalog.ServiceID, job Role) bool {
	if job == Writer {
		return slices.ContainsFunc(state.Active(), func(p *catalog.Partition) bool { return p.HeldBy(service) })
	}
	for _, r := range state.IndexRanges {
		if r.HeldBy(service) {
			return true
		}
	}
	return false
}
