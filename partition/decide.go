package partition

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// attemptLife bounds the time from a prepare to its decision. It is far below tokenLife, so a
// decision that comes late still meets the abort that recovery has logged.
const attemptLife = int64(2 * time.Minute)

// Proposal asks an attempt's home partition to commit it. The home's own writes need no intents:
// they are judged and made in the frame that holds the decision. With nothing prepared elsewhere,
// that one frame is the whole transaction.
type Proposal struct {
	Part
	Prepared []Target // held in other partitions
	// FirstPrepare and LastPrepare are the commit times of their intents.
	FirstPrepare, LastPrepare int64
	// Doomed is set if another partition voted no. The home only adds its reasons and checks the token.
	Doomed   bool
	HasToken bool // the attempt's home is a client's token
	Digest   [16]byte
}

// Verdict is the answer to a Proposal.
type Verdict struct {
	Vote
	Committed bool
	// Earlier is set if another attempt with this token has committed. It may not be resolved yet.
	Earlier *Attempt
}

// Decide commits an attempt, unless a write fails, its token has been used or recovery has aborted it.
func (h *Host) Decide(ctx context.Context, proposal Proposal) (verdict Verdict, err error) {
	o, tables, keys, err := h.admitPart(ctx, proposal.Part)
	if err != nil {
		return verdict, err
	}
	attempt, alone := proposal.Attempt, len(proposal.Prepared) == 0
	at, err := o.run(keys|lockFor(attempt.Home), func(e *edit) (err error) {
		if proposal.HasToken {
			if verdict.Earlier, err = e.checkToken(proposal); err != nil || verdict.Earlier != nil {
				return err
			}
		}
		changes, err := e.judge(proposal.Part, tables, &verdict.Vote, alone && !proposal.Doomed)
		if err != nil || proposal.Doomed || verdict.Reasons != nil {
			return err
		}
		if !alone {
			if _, aborted, err := e.recall(attempt.key()); err != nil || aborted || o.now()-proposal.FirstPrepare > attemptLife {
				return err
			}
			e.notBefore = proposal.LastPrepare + 1
			e.set(decisionSpace, attempt.key(), encodeDecision(proposal.Prepared))
			e.enqueued = func(*group) { o.decisions[string(attempt.key())] = time.Now() }
		}
		for _, change := range changes {
			e.put(change)
		}
		if proposal.HasToken {
			e.remember(attempt.Home, memo{digest: proposal.Digest, attempt: attempt.ID})
		}
		verdict.Committed = true
		return nil
	})
	verdict.At = at
	return verdict, err
}

func (e *edit) checkToken(proposal Proposal) (*Attempt, error) {
	used, found, err := e.recall(proposal.Attempt.Home)
	if !found {
		return nil, err
	}
	if used.digest != proposal.Digest {
		return nil, op.Errorf(op.TokenMismatch, "The request uses the same client token as a previous, but non-identical request")
	}
	return &Attempt{ID: used.attempt, Home: proposal.Attempt.Home}, nil
}

// Inquiry asks an attempt's home about it.
type Inquiry struct {
	Partition catalog.PartitionID
	Attempt   Attempt
}

// Decision is a committed attempt that may still hold items. It is zero for any other attempt.
type Decision struct {
	Decided  int64
	Prepared []Target
}

// Settle returns an attempt's decision. If it has none, Settle makes sure that it never gets one.
func (h *Host) Settle(_ context.Context, inquiry Inquiry) (Decision, error) {
	o, err := h.owning(inquiry.Partition)
	if err != nil {
		return Decision{}, err
	}
	key := inquiry.Attempt.key()
	if _, err := o.run(lockFor(inquiry.Attempt.Home), func(e *edit) error {
		row, err := e.get(decisionSpace, key)
		if !row.Exists() {
			e.remember(key, memo{})
		}
		return err
	}); err != nil {
		return Decision{}, err
	}
	// Read again, because the row gets its time as it is applied. If it has gone meanwhile, every
	// intent has been resolved, unless this replica's rows have gone altogether.
	row, err := h.DB.Get(decisionSpace, key)
	if err != nil {
		return Decision{}, err
	}
	return parseDecision(row), o.confirm()
}

// Forget deletes the decision of an attempt whose intents have all been resolved. It does not wait
// for the log: if the deletion is lost, recovery repeats it.
func (h *Host) Forget(_ context.Context, inquiry Inquiry) (struct{}, error) {
	o, err := h.owning(inquiry.Partition)
	if err != nil {
		return struct{}{}, err
	}
	key := inquiry.Attempt.key()
	_, err = o.attempt(lockFor(inquiry.Attempt.Home), func(e *edit) error {
		e.set(decisionSpace, key, nil)
		e.enqueued = func(*group) { delete(o.decisions, string(key)) }
		return nil
	})
	return struct{}{}, err
}

func encodeDecision(prepared []Target) item.Item {
	targets := make([]item.Value, len(prepared))
	for i, target := range prepared {
		targets[i] = item.NewBinary(append(binary.BigEndian.AppendUint32(nil, uint32(target.Table)), target.Key...))
	}
	return item.New(item.Attribute{Name: "prepared", Value: item.NewList(targets)})
}

// stampDecision adds its frame's commit time, which was not known when the row was enqueued.
func stampDecision(row item.Item, decided int64) item.Item {
	return item.New(
		item.Attribute{Name: "decided", Value: item.NewBinary(binary.BigEndian.AppendUint64(nil, uint64(decided)))},
		item.Attribute{Name: "prepared", Value: row.Get("prepared")},
	)
}

func parseDecision(row item.Item) (d Decision) {
	if !row.Exists() {
		return d
	}
	d.Decided = int64(binary.BigEndian.Uint64(row.Get("decided").Bytes()))
	for target := range row.Get("prepared").Elements() {
		d.Prepared = append(d.Prepared, Target{schema.ID(binary.BigEndian.Uint32(target.Bytes())), target.Bytes()[4:]})
	}
	return d
}
