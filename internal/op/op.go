// Package op defines validated operations and their results, free of any wire format.
//
// Invariants:
//  1. Operations are plain data, so that a service can hand one to a peer.
//  2. Whatever can be checked without reading an item was checked by whoever built the operation.
//  3. An error's code says whether anything may have happened.
package op

import (
	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// Get reads one item.
type Get struct {
	Table      schema.Ref
	Key        schema.Key
	Consistent bool
}

// MaxPageBytes ends a page of a Query or Scan, by DynamoDB's count of the items read.
const MaxPageBytes = 1 << 20

// Read is one page of a Query or Scan of a table or an index.
type Read struct {
	Table      schema.Ref
	Index      schema.ID // zero for the table itself
	Span       schema.Span
	Reverse    bool
	Limit      int // rows to read, before the filter; zero for no limit
	MaxBytes   int // zero for MaxPageBytes
	Filter     *expr.Condition
	Projection *expr.Projection
	CountOnly  bool
	// Fetch makes a local index read the whole item behind each entry, for the filter and the result.
	Fetch bool
	// Consistent reads see every write acknowledged before they began. On a global index this is
	// Millrace's strong index read.
	Consistent bool
}

// Page is the result of a Read.
type Page struct {
	Items   []item.Item
	Count   int // rows that passed the filter
	Scanned int
	Bytes   int // size of the rows scanned
	// FetchedUnits counts the items read by Fetch, each rounded up to ReadUnitBytes.
	FetchedUnits int
	// LastKey holds the key attributes of the last row scanned, if a limit ended the page.
	LastKey item.Item
}

// ReadUnitBytes is the size that one read capacity unit pays for.
const ReadUnitBytes = 4 << 10

// Stats counts the rows of a table or an index.
type Stats struct {
	Items, Bytes int64
}
