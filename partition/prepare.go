package partition

import (
	"bytes"
	"context"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
)

// Part is the writes of a transaction that fall in one partition.
type Part struct {
	Partition catalog.PartitionID
	Attempt   Attempt
	Writes    []op.Write
}

// Vote is a partition's judgment of its Part.
type Vote struct {
	Outcomes []op.Outcome
	Reasons  []op.Reason // one for each write if any failed, else none
	// Rival is set if an item is held by another attempt with the same home, and so the same token.
	Rival bool
	At    log.Head
}

// Prepare judges a part and, if it can go ahead, holds its items until Resolve. It never waits for
// another transaction, so none can deadlock.
func (h *Host) Prepare(ctx context.Context, part Part) (vote Vote, err error) {
	o, tables, keys, err := h.admitPart(ctx, part)
	if err != nil {
		return vote, err
	}
	at, err := o.run(keys, func(e *edit) error {
		changes, err := e.judge(part, tables, &vote, false)
		if err != nil || vote.Reasons != nil {
			return err
		}
		intents := make([]*intent, len(changes))
		for i, change := range changes {
			held := &intent{row: rowID{change.Space, string(change.Key)}, attempt: part.Attempt, since: time.Now(), released: make(chan struct{})}
			if held.changes = !bytes.Equal(change.Old, change.New); held.changes {
				held.image = change.New
			}
			intents[i] = held
			e.set(intentSpace, held.key(), held.encode())
		}
		e.enqueued = func(*group) {
			for _, held := range intents {
				o.hold(held)
			}
		}
		return nil
	})
	vote.At = at
	return vote, err
}

// admitPart finds a part's owner, the table of each write, and the locks that cover them.
func (h *Host) admitPart(ctx context.Context, part Part) (o *owner, tables []*schema.Table, keys lockSet, err error) {
	if o, err = h.owning(part.Partition); err != nil {
		return nil, nil, 0, err
	}
	tables = make([]*schema.Table, len(part.Writes))
	for i, write := range part.Writes {
		if tables[i], err = h.Catalog.Resolve(ctx, write.Table); err != nil {
			return nil, nil, 0, err
		}
		if err := h.admitWrite(&part.Writes[i]); err != nil {
			return nil, nil, 0, err
		}
		keys |= lockFor(write.Key)
		o.load.record(write.Table.ID, write.Key)
	}
	return o, tables, keys, nil
}

// judge decides each write of a part into the vote, and returns the changes that they would make.
// A part that holds nothing elsewhere may wait for other transactions.
func (e *edit) judge(part Part, tables []*schema.Table, vote *Vote, mayWait bool) ([]log.Change, error) {
	*vote = Vote{Outcomes: make([]op.Outcome, len(part.Writes))}
	refuse := func(i int, cause *op.Error) {
		if vote.Reasons == nil {
			vote.Reasons = make([]op.Reason, len(part.Writes))
		}
		vote.Reasons[i] = op.Reason{Failed: true, Code: cause.Code, Message: cause.Message, Item: cause.Item}
	}
	changes := make([]log.Change, len(part.Writes))
	for i := range part.Writes {
		write := &part.Writes[i]
		if holder := e.owner.holderOf(write.Table.ID, write.Key, write.Action != op.Check); holder != nil {
			if mayWait {
				return nil, blocked{holder}
			}
			vote.Rival = vote.Rival || bytes.Equal(holder.attempt.Home, part.Attempt.Home)
			refuse(i, &op.Error{Code: op.Conflict, Message: conflictMessage})
			continue
		}
		before, err := e.get(write.Table.ID, write.Key)
		if err != nil {
			return nil, err
		}
		after, err := write.Decide(tables[i], before)
		if err != nil {
			refuse(i, op.AsError(err))
		} else if write.WantImages {
			vote.Outcomes[i] = op.Outcome{Old: before, New: after}
		}
		changes[i] = log.Change{Space: write.Table.ID, Key: write.Key, Old: before, New: after}
	}
	return changes, nil
}

// Resolution tells a partition the fate of an attempt that may hold some of its items.
type Resolution struct {
	Partition catalog.PartitionID
	Attempt   Attempt
	Targets   []Target
	Decided   int64 // when the attempt committed, or zero if it never will
}

// Resolve releases an attempt's intents, and makes their changes if it committed. Repeating it is harmless.
func (h *Host) Resolve(_ context.Context, resolution Resolution) (log.Head, error) {
	o, err := h.owning(resolution.Partition)
	if err != nil {
		return log.Head{}, err
	}
	var keys lockSet
	for _, target := range resolution.Targets {
		keys |= lockFor(target.Key)
	}
	return o.run(keys, func(e *edit) error {
		var resolved []*intent
		for _, target := range resolution.Targets {
			held := o.findIntent(target.Table, target.Key, func(i *intent) bool { return i.attempt.ID == resolution.Attempt.ID })
			if held == nil {
				continue
			}
			if done, err := e.resolve(held, resolution.Decided); err != nil {
				return err
			} else if done {
				resolved = append(resolved, held)
			}
		}
		// Reads see only applied rows, so they are held off until the frame is.
		e.enqueued = func(g *group) {
			for _, held := range resolved {
				g.applied = append(g.applied, func() { o.release(held) })
			}
		}
		return nil
	})
}

// resolve reports false if the intent's resolution is already on its way to the log.
func (e *edit) resolve(held *intent, decided int64) (bool, error) {
	if row, err := e.get(intentSpace, held.key()); err != nil || !row.Exists() {
		return false, err
	}
	e.set(intentSpace, held.key(), nil)
	e.notBefore = decided + 1
	if decided == 0 || !held.changes {
		return true, nil
	}
	target := held.target()
	before, err := e.get(target.Table, target.Key)
	e.put(log.Change{Space: target.Table, Decided: decided, Key: target.Key, Old: before, New: held.image})
	return true, err
}
