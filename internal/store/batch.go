package store

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/millrace-db/millrace/internal/schema"
)

// notes is the space in which a store's users describe its rows: positions, identity, progress.
const notes schema.ID = 0

// Batch is writes that take effect, and survive a crash, together or not at all.
type Batch struct {
	batch *pebble.Batch
	key   []byte
	err   error
}

// NewBatch returns an empty batch.
func (db *DB) NewBatch() *Batch { return &Batch{batch: db.pebble.NewBatch()} }

// Set writes a row, or deletes it if the value is empty.
func (b *Batch) Set(space schema.ID, key schema.Key, value []byte) {
	b.key = address(b.key[:0], space, key)
	if len(value) == 0 {
		b.keep(b.batch.Delete(b.key, nil))
	} else {
		b.keep(b.batch.Set(b.key, value, nil))
	}
}

// SetEntry applies a change to the index in the given space, as far as it falls within span.
func (b *Batch) SetEntry(space schema.ID, span schema.Span, change schema.EntryChange) {
	if change.Remove != nil && span.Contains(change.Remove) {
		b.Set(space, change.Remove, nil)
	}
	if change.Put != nil && span.Contains(change.Put) {
		b.Set(space, change.Put, change.Entry)
	}
}

// SetNote writes a note, or deletes it if the value is empty.
func (b *Batch) SetNote(name string, value []byte) { b.Set(notes, schema.Key(name), value) }

// Clear deletes a span of a space.
func (b *Batch) Clear(space schema.ID, span schema.Span) {
	b.keep(b.batch.DeleteRange(address(nil, space, span.Start), address(nil, space, span.End), nil))
}

// Drop deletes a whole space.
func (b *Batch) Drop(space schema.ID) {
	b.keep(b.batch.DeleteRange(address(nil, space, nil), address(nil, space+1, nil), nil))
}

// Spill commits the batch and begins it again if it has grown large. It is for long jobs that need
// not be atomic.
func (b *Batch) Spill() error {
	const large = 512 << 10
	if b.err == nil && b.batch.Len() >= large {
		b.err = b.batch.Commit(pebble.NoSync)
		b.batch.Reset()
	}
	return b.err
}

// Commit applies the batch and ends its life. It reports the first error of any write to it.
func (b *Batch) Commit() error {
	if b.err == nil {
		b.err = b.batch.Commit(pebble.NoSync)
	}
	return errors.Join(b.err, b.batch.Close())
}

func (b *Batch) keep(err error) {
	if b.err == nil {
		b.err = err
	}
}
