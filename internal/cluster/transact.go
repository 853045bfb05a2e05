package cluster

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
	"uuid"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/peer"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/partition"
)

// A transaction is two-phase commit through the logs. Every partition but its home prepares; the home
// then makes its own writes and the decision in one frame; the others resolve. The coordinator keeps
// nothing that matters: if it dies, the owners finish from what is in their logs (see Recover).
//
// Partitions refuse to wait for a rival, so a conflict is retried here a few times before it is reported.
const (
	conflictTries = 8
	conflictPause = 2 * time.Millisecond
)

// Transact runs writes that all happen, or none.
func (r *Router) Transact(ctx context.Context, tx op.Transaction) (op.Committed, error) {
	home := tx.Writes[0].Key
	if tx.Token != "" {
		home = schema.HashedKey([]byte(tx.Token))
	}
	for try := 1; ; try++ {
		c := &coordinator{
			Router:   r,
			tx:       tx,
			attempt:  partition.Attempt{ID: uuid.NewV4(), Home: home},
			outcomes: make([]op.Outcome, len(tx.Writes)),
			asked:    make([]bool, len(tx.Writes)),
		}
		committed, err := c.run(ctx)
		if !c.worthRepeating || try == conflictTries || !watch.Sleep(ctx, rand.N(conflictPause<<try)) {
			return committed, err
		}
	}
}

// TransactGet reads items as they all were at one moment, by a transaction that only checks them.
func (r *Router) TransactGet(ctx context.Context, gets []op.Get) ([]item.Item, error) {
	checks := make([]op.Write, len(gets))
	for i, get := range gets {
		checks[i] = op.Write{Table: get.Table, Key: get.Key, Action: op.Check, WantImages: true}
	}
	committed, err := r.Transact(ctx, op.Transaction{Writes: checks})
	items := make([]item.Item, len(committed.Outcomes))
	for i, outcome := range committed.Outcomes {
		items[i] = outcome.Old
	}
	return items, err
}

// coordinator is one attempt at a transaction.
type coordinator struct {
	*Router
	tx             op.Transaction
	attempt        partition.Attempt
	worthRepeating bool

	mu       sync.Mutex // partitions vote concurrently
	asked    []bool     // by write: a partition other than the home has had it
	proposal partition.Proposal
	outcomes []op.Outcome
	reasons  []op.Reason
	rival    bool
}

func (c *coordinator) run(ctx context.Context) (op.Committed, error) {
	verdict, proposed, err := c.propose(ctx)
	held := c.proposal.Prepared
	switch {
	case proposed && op.Is(err, op.Internal):
		return op.Committed{}, err // the decision is unknown, so only recovery may release anything
	case err == nil && verdict.Committed:
		if err := c.finish(ctx, c.attempt, partition.Decision{Decided: verdict.At.Time, Prepared: held}); err != nil {
			return op.Committed{}, op.Errorf(op.Internal, "The transaction has committed, but not every partition has confirmed it: %v", err)
		}
		return op.Committed{Outcomes: c.outcomes}, nil
	}
	// The home has not committed this attempt and will not be asked again. Recovery covers a failure here.
	_ = c.resolve(ctx, c.attempt, held, 0)
	switch {
	case err != nil:
		c.worthRepeating = errors.Is(err, peer.ErrLost)
		return op.Committed{}, err
	case verdict.Earlier != nil:
		return op.Committed{Replayed: true}, c.Recover(ctx, *verdict.Earlier, nil)
	}
	return op.Committed{}, c.cancellation()
}

// propose prepares the writes that lie outside the home, and then asks the home to decide.
func (c *coordinator) propose(ctx context.Context) (verdict partition.Verdict, proposed bool, err error) {
	err = c.atKey(ctx, c.attempt.Home, func(home *catalog.Partition) (err error) {
		var own, others []int
		for i, write := range c.tx.Writes {
			if !c.asked[i] && home.Span.Contains(write.Key) {
				own = append(own, i)
			} else if !c.asked[i] {
				others = append(others, i)
			}
		}
		if err := c.prepare(ctx, others); err != nil {
			return err
		}
		proposal := c.proposal
		proposal.Part = partition.Part{Partition: home.ID, Attempt: c.attempt, Writes: pick(c.tx.Writes, own)}
		proposal.Doomed, proposal.HasToken, proposal.Digest = c.reasons != nil, c.tx.Token != "", c.tx.Digest
		verdict, err = c.call(ctx, home.Owner, decideMethod, proposal)
		if proposed = !op.Is(err, op.Moved); err == nil {
			c.acknowledge(home.ID, verdict.At.Seq)
			c.count(own, verdict.Vote)
		}
		return err
	})
	return verdict, proposed, err
}

func (c *coordinator) prepare(ctx context.Context, writes []int) error {
	if len(writes) == 0 {
		return nil
	}
	key := func(i int) schema.Key { return c.tx.Writes[writes[i]].Key }
	return c.scatter(ctx, len(writes), key, func(p *catalog.Partition, share []int) error {
		share = pick(writes, share)
		part := partition.Part{Partition: p.ID, Attempt: c.attempt, Writes: pick(c.tx.Writes, share)}
		vote, err := c.call(ctx, p.Owner, prepareMethod, part)
		if op.Is(err, op.Moved) {
			return err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.count(share, vote)
		for n, i := range share {
			if c.asked[i] = true; vote.Reasons == nil {
				c.proposal.Prepared = append(c.proposal.Prepared, partition.Target{Table: part.Writes[n].Table.ID, Key: part.Writes[n].Key})
			}
		}
		c.proposal.FirstPrepare = min(cmp.Or(c.proposal.FirstPrepare, vote.At.Time), vote.At.Time)
		c.proposal.LastPrepare = max(c.proposal.LastPrepare, vote.At.Time)
		return err
	})
}

// count takes in a partition's vote on its share of the writes.
func (c *coordinator) count(share []int, vote partition.Vote) {
	for n, outcome := range vote.Outcomes {
		c.outcomes[share[n]] = outcome
	}
	for n, reason := range vote.Reasons {
		if c.reasons == nil {
			c.reasons = make([]op.Reason, len(c.tx.Writes))
		}
		c.reasons[share[n]] = reason
	}
	c.rival = c.rival || vote.Rival
}

// cancellation explains an attempt that was refused.
func (c *coordinator) cancellation() error {
	c.worthRepeating = !slices.ContainsFunc(c.reasons, func(reason op.Reason) bool { return reason.Failed && reason.Code != op.Conflict })
	switch {
	case c.reasons == nil:
		return op.Errorf(op.Unavailable, "The transaction took too long and was rolled back")
	case c.rival && c.tx.Token != "":
		c.worthRepeating = true
		return op.Errorf(op.TokenInProgress, "The transaction with the given request token is already in progress")
	}
	return &op.Error{Code: op.Canceled, Message: "Transaction cancelled", Reasons: c.reasons}
}
