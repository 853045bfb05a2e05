package partition

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
)

// Imports and restores put items in key order, with few or no other rows between them. A stretch of
// such puts is one edit, and one walk finds all its old images: a lookup for each would cost more than
// the rest of its write.
const (
	// leastStretch is above the size of a BatchWriteItem, whose keys are seldom neighbors.
	leastStretch = 32
	// A stretch holds nearly all the key locks, so it is kept short.
	mostStretch      = 128
	mostStretchBytes = 128 << 10
)

var errNoStretch = errors.New("the puts have to be made one by one")

// putStretches enqueues as many of the leading writes as form stretches, and returns a ticket for
// each. It reports no failure: the write that meets one is left for the caller, to meet it again.
func (o *owner) putStretches(ctx context.Context, writes []op.Write) (tickets []ticket) {
	for {
		puts := leadingStretch(writes[len(tickets):])
		if len(puts) < leastStretch {
			return tickets
		}
		claim, err := o.putStretch(ctx, puts)
		if err != nil {
			return tickets
		}
		tickets = slices.Grow(tickets, len(writes)-len(tickets))
		for i := range puts {
			o.load.record(puts[i].Table.ID, puts[i].Key)
			tickets = append(tickets, claim)
		}
	}
}

// leadingStretch returns the first writes that are plain puts to one table, in rising key order.
func leadingStretch(writes []op.Write) []op.Write {
	size := 0
	for i := range writes {
		w := &writes[i]
		if size += len(w.Item); i == mostStretch || size > mostStretchBytes || w.Action != op.Put || w.Condition != nil || w.WantImages ||
			i > 0 && (w.Table != writes[0].Table || bytes.Compare(writes[i-1].Key, w.Key) >= 0) {
			return writes[:i]
		}
	}
	return writes
}

func (o *owner) putStretch(ctx context.Context, puts []op.Write) (ticket, error) {
	table, err := o.host.Catalog.Resolve(ctx, puts[0].Table)
	if err == nil {
		err = o.host.admitWrite(&puts[0])
	}
	if err != nil {
		return ticket{}, err
	}
	var keys lockSet
	for i := range puts {
		keys |= lockFor(puts[i].Key)
	}
	return o.submit(keys, func(e *edit) error {
		olds, err := o.oldImages(table.ID, puts)
		if err != nil {
			return err
		}
		e.changes = make([]log.Change, 0, len(puts))
		for i := range puts {
			after, err := puts[i].Decide(table, olds[i])
			if err != nil {
				return err
			}
			e.put(log.Change{Space: table.ID, Key: puts[i].Key, Old: olds[i], New: after})
		}
		return nil
	})
}

// oldImages reads the locked rows of a stretch from Pebble, which is right only if none is pending.
// It gives up once it has passed more rows that are not the stretch's than the stretch has, or if they are large.
func (o *owner) oldImages(table schema.ID, puts []op.Write) ([]item.Item, error) {
	if o.anyBusy(table, puts) {
		return nil, errNoStretch
	}
	olds, next, strangers, size := make([]item.Item, len(puts)), 0, 0, 0
	span := schema.Span{Start: puts[0].Key, End: puts[len(puts)-1].Key.Next()}
	return olds, o.host.DB.Rows(table, span, func(key schema.Key, row []byte) error {
		if size += len(row); size > 2*mostStretchBytes {
			return errNoStretch
		}
		for bytes.Compare(puts[next].Key, key) < 0 {
			next++
		}
		if bytes.Equal(puts[next].Key, key) {
			olds[next] = bytes.Clone(row)
		} else if strangers++; strangers > len(puts) {
			return errNoStretch
		}
		return nil
	})
}

// anyBusy reports whether a transaction or a pending change has one of the rows.
func (o *owner) anyBusy(table schema.ID, puts []op.Write) bool {
	if slices.ContainsFunc(puts, func(w op.Write) bool { return o.holderOf(table, w.Key, true) != nil }) {
		return true
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.ContainsFunc(puts, func(w op.Write) bool {
		_, pending := o.pending[rowID{table, string(w.Key)}]
		return pending
	})
}
