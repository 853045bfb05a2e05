package schema

import "time"

// TableSettings is the part of a definition that only the API reads. None of it throttles, bills
// or encrypts: it is kept so that tools read back what they wrote.
type TableSettings struct {
	UUID       string
	Attributes []string `json:",omitempty"` // the key attributes' names, in the order declared
	Protected  bool     `json:",omitempty"` // from deletion
	Capacity   Capacity `json:",omitzero"`

	OnDemand      bool      `json:",omitempty"`
	OnDemandSince time.Time `json:",omitzero"` // the last switch to it, even if since undone
	Class         string    `json:",omitempty"`

	Restored *Restored `json:",omitempty"`
	Archive  string    `json:",omitempty"` // the whole-database backup that the table came from
}

// Restored says what a table was restored from.
type Restored struct {
	Table  string
	Backup string `json:",omitempty"` // its ID, unless the source was the table's own past
	At     time.Time
}

// IndexSettings is the part of an index's definition that only the API reads.
type IndexSettings struct {
	Capacity Capacity `json:",omitzero"`
}

// Capacity is the throughput declared for a table or a global index.
type Capacity struct {
	Provisioned Units     `json:",omitzero"`
	Increased   time.Time `json:",omitzero"`
	Decreased   time.Time `json:",omitzero"`
	Decreases   int       `json:",omitempty"` // on the day of Decreased
	Maximum     Units     `json:",omitzero"`  // on demand; -1 is a limit that was lifted
	Warm        Units     `json:",omitzero"`
}

// Units is a rate of reads and one of writes. Zero is unset.
type Units struct{ Read, Write int64 }
