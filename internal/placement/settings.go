package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// MostPartitions bounds a database's partitions, each of which is a JetStream stream.
const MostPartitions = 1024

// Tuning is the cluster-wide choice of policy, with its figures.
type Tuning struct {
	Policy     string
	Partitions int     // fixed keeps this many, and dynamic at least this many
	PerWriter  int     // proportional keeps this many for each unit of weight
	SplitBytes uint64  // dynamic splits a larger partition
	SplitRate  float64 // dynamic counts a partition with more requests a second as hot
}

// With returns the tuning with those fields replaced that the change sets.
func (t Tuning) With(change Tuning) (Tuning, error) {
	t = Tuning{
		cmp.Or(change.Policy, t.Policy), cmp.Or(change.Partitions, t.Partitions), cmp.Or(change.PerWriter, t.PerWriter),
		cmp.Or(change.SplitBytes, t.SplitBytes), cmp.Or(change.SplitRate, t.SplitRate),
	}
	switch {
	case policies[t.Policy] == nil:
		return t, refuse("The policy must be fixed, dynamic or proportional")
	case min(t.Partitions, t.PerWriter) < 1 || max(t.Partitions, t.PerWriter) > MostPartitions:
		return t, refuse("A number of partitions must be from 1 to %d", MostPartitions)
	case t.SplitBytes < 1<<20 || t.SplitRate < 1:
		return t, refuse("The split size must be at least 1MiB, and the split rate at least 1")
	case change.PerWriter != 0 && t.Policy != "proportional", change.Partitions != 0 && t.Policy == "proportional":
		return t, refuse("The proportional policy takes a number for each writer, and the others a number in all")
	case change.SplitRate != 0 && t.Policy != "dynamic":
		return t, refuse("Only the dynamic policy splits by load")
	}
	return t, nil
}

// Settings is what the catalog keeps for placement.
type Settings struct {
	Tuning
	Drained []catalog.ServiceID      `json:",omitempty"`
	Merges  [][2]catalog.PartitionID `json:",omitempty"` // neighbours that are to merge once they lie together
	Pins    []Pin                    `json:",omitempty"`
	Urged   time.Time                `json:",omitzero"` // an operator waived every wait that began before this
}

// Pin keeps the policy from one kind of action in a span for a while.
type Pin struct {
	Index   schema.ID `json:",omitempty"` // zero for partitions
	Span    schema.Span
	Against Action
	Until   time.Time
}

const shelf catalog.Shelf[Settings] = "placement"

const record = "settings"

// Load returns the settings, and whether any were ever saved. Every split and merge saves them, so
// until then the partitions are those that the database began with.
func Load(state *catalog.State) (settings *Settings, saved bool, err error) {
	if settings, err = shelf.Get(state, record); settings != nil || err != nil {
		return settings, true, err
	}
	return &Settings{Tuning: Tuning{"dynamic", len(state.Partitions), 4, 4 << 30, 5000}}, false, nil
}

// Save puts the settings in a draft.
func (s *Settings) Save(draft *catalog.State) error { return shelf.Put(draft, record, s) }

// Urge has the policy act at once, even where that undoes an operator's work.
func (s *Settings) Urge(now time.Time) { s.Pins, s.Urged = nil, now }

// pin replaces any pin on the same keys: the latest order shows what is wanted.
func (s *Settings) pin(pin Pin, now time.Time) {
	s.Pins = append(slices.DeleteFunc(s.Pins, func(old Pin) bool {
		return old.Until.Before(now) || old.Index == pin.Index && old.Span.Equal(pin.Span) && (old.Against == Move) == (pin.Against == Move)
	}), pin)
}

func (s *Settings) merging(id catalog.PartitionID) bool {
	return slices.ContainsFunc(s.Merges, func(pair [2]catalog.PartitionID) bool { return pair[0] == id || pair[1] == id })
}

func refuse(format string, args ...any) error { return op.Errorf(op.Invalid, format, args...) }
