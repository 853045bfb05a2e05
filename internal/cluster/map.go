package cluster

import (
	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
)

// Map is what a client needs to send a request to its owner, as GET /millrace/map gives it.
type Map struct {
	Version    uint64
	Partitions []MapPartition // in key order
	Tables     map[string]MapTable
}

// MapPartition is the placements from Start up to the next partition's.
type MapPartition struct {
	ID    catalog.PartitionID
	Start schema.Key
	URL   string // of its owner; empty while it has none that is alive
}

// MapTable is what decides where a table's items lie.
type MapTable struct {
	ID     schema.ID
	Key    string // the partition key's attribute
	Ranged bool
}

// Map returns the partition map.
func (r *Router) Map() Map {
	state, urls := r.catalog.Get(), map[catalog.ServiceID]string{}
	for _, m := range r.members.Alive() {
		urls[m.ID] = m.URL
	}
	published := Map{Version: state.Version, Tables: map[string]MapTable{}}
	for _, p := range state.Active() {
		published.Partitions = append(published.Partitions, MapPartition{p.ID, append(schema.Key{}, p.Span.Start...), urls[p.Owner]})
	}
	for _, table := range state.Tables {
		published.Tables[table.Name] = MapTable{table.ID, table.Key.Hash[0].Name, table.Ranged}
	}
	return published
}
