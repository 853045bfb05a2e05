package catalog

import (
	"encoding/json"
	"fmt"
)

const formatVersion = 1

// delta is the body of a catalog frame: the entries that changed, with null for those deleted.
type delta struct {
	Format int
	// Whole makes the frame a checkpoint: it holds every entry, and needs no frame before it.
	Whole   bool `json:",omitempty"`
	Version uint64
	Changes State
}

func diff(from, to *State) delta {
	return delta{Format: formatVersion, Version: to.Version, Changes: State{
		Database:    to.Database,
		Tables:      diffMaps(from.Tables, to.Tables),
		Partitions:  diffMaps(from.Partitions, to.Partitions),
		IndexRanges: diffMaps(from.IndexRanges, to.IndexRanges),
		Streams:     diffMaps(from.Streams, to.Streams),
		Feeds:       diffMaps(from.Feeds, to.Feeds),
		Records:     diffMaps(from.Records, to.Records),
	}}
}

func checkpoint(state *State) delta {
	whole := diff(NewState(), state)
	whole.Whole = true
	return whole
}

func (d delta) changes(from *State) bool {
	c := d.Changes
	return c.Database != from.Database || len(c.Tables)+len(c.Partitions)+len(c.IndexRanges)+len(c.Streams)+len(c.Feeds)+len(c.Records) > 0
}

func parseDelta(body []byte) (delta, error) {
	var d delta
	err := json.Unmarshal(body, &d)
	if d.Format > formatVersion {
		return d, fmt.Errorf("the catalog has format %d and this Millrace reads %d: run a newer one", d.Format, formatVersion)
	}
	return d, err
}

// Encode returns the state as a checkpoint.
func (s *State) Encode() ([]byte, error) { return json.Marshal(checkpoint(s)) }

// Decode reads what Encode wrote.
func Decode(encoded []byte) (*State, error) {
	d, err := parseDelta(encoded)
	if err != nil {
		return nil, err
	}
	return d.applyTo(NewState()), nil
}

func (d delta) applyTo(state *State) *State {
	if d.Whole {
		state = NewState()
	}
	next := state.Clone()
	next.Version, next.Database = d.Version, d.Changes.Database
	patch(next.Tables, d.Changes.Tables)
	patch(next.Partitions, d.Changes.Partitions)
	patch(next.IndexRanges, d.Changes.IndexRanges)
	patch(next.Streams, d.Changes.Streams)
	patch(next.Feeds, d.Changes.Feeds)
	patch(next.Records, d.Changes.Records)
	return next.Seal()
}

// diffMaps compares pointers: entries are immutable, so one that changed has been replaced.
func diffMaps[K comparable, V any](from, to map[K]*V) map[K]*V {
	changed := map[K]*V{}
	for key, value := range to {
		if from[key] != value {
			changed[key] = value
		}
	}
	for key := range from {
		if to[key] == nil {
			changed[key] = nil
		}
	}
	return changed
}

func patch[K comparable, V any](m, changed map[K]*V) {
	for key, value := range changed {
		if m[key] = value; value == nil {
			delete(m, key)
		}
	}
}
