package store

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// Stop ends a walk over rows early, and without error.
var Stop = errors.New("stop") //nolint:revive,staticcheck // a signal, like fs.SkipAll

// Visitor is given each row of a walk. Its arguments are only valid during the call.
type Visitor func(key schema.Key, value []byte) error

// Rows visits a span of a space in key order, as it was when the walk began.
func (r Reader) Rows(space schema.ID, span schema.Span, visit Visitor) error {
	return r.Walk(space, span, false, visit)
}

// Notes visits the notes whose names begin with prefix, and gives the rest of each name.
func (r Reader) Notes(prefix string, visit func(name string, value []byte) error) error {
	return r.Rows(notes, schema.Prefixed(schema.Key(prefix)), func(key schema.Key, value []byte) error {
		return visit(string(key[len(prefix):]), value)
	})
}

// Note returns a note, or nil.
func (r Reader) Note(name string) ([]byte, error) { return r.Get(notes, schema.Key(name)) }

// Walk is Rows in either direction.
func (r Reader) Walk(space schema.ID, span schema.Span, reverse bool, visit Visitor) error {
	if span.Empty() {
		return nil
	}
	start := address(make([]byte, 0, 2*spaceLen+len(span.Start)+len(span.End)), space, span.Start)
	bounds := &pebble.IterOptions{LowerBound: start, UpperBound: address(start[len(start):], space, span.End)}
	rows, err := r.source.NewIter(bounds)
	if err != nil {
		return err
	}
	first, next := (*pebble.Iterator).First, (*pebble.Iterator).Next
	if reverse {
		first, next = (*pebble.Iterator).Last, (*pebble.Iterator).Prev
	}
	for more := first(rows); more; more = err == nil && next(rows) {
		var value []byte
		if value, err = rows.ValueAndErr(); err == nil {
			err = visit(rows.Key()[spaceLen:], value)
		}
	}
	if errors.Is(err, Stop) {
		err = nil
	}
	r.sweeper.observe(rows, bounds, reverse)
	return nameDamage(errors.Join(err, rows.Close()))
}

// Spaces returns the spaces that have rows.
func (r Reader) Spaces() ([]schema.ID, error) {
	rows, err := r.source.NewIter(nil)
	if err != nil {
		return nil, err
	}
	var spaces []schema.ID
	for space := notes; rows.SeekGE(address(nil, space+1, nil)); {
		space = schema.ID(binary.BigEndian.Uint32(rows.Key()))
		spaces = append(spaces, space)
	}
	return spaces, nameDamage(rows.Close())
}

// Page reads one page of a Query or Scan from the given space. If counts is not nil, the rows that
// it rejects are passed over as if they were not there.
func (db *DB) Page(space schema.ID, table *schema.Table, read *op.Read, counts func(row item.Item) bool) (op.Page, error) {
	source := db.Reader
	if read.Fetch {
		snapshot := db.Snapshot()
		defer snapshot.Close()
		source = snapshot.Reader
	}
	pager := op.NewPager(table, read)
	err := source.Walk(space, read.Span, read.Reverse, func(_ schema.Key, row []byte) (err error) {
		if counts != nil && !counts(row) {
			return nil
		}
		var whole item.Item
		if read.Fetch {
			if whole, err = source.Get(table.ID, table.ItemKey(row)); err != nil {
				return err
			} else if !whole.Exists() {
				return fmt.Errorf("an index of table %s holds an item that the table lacks", table.Name)
			}
		}
		if !pager.Add(row, whole) {
			return Stop
		}
		return nil
	})
	return pager.Page, err
}
