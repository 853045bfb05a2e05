package partition_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/partition"
)

// protocol plays the coordinator of a transaction that writes one item in each of three partitions.
type protocol struct {
	*rig
	names    []string
	proposal partition.Proposal
	verdict  partition.Verdict
}

func newProtocol(t *testing.T) *protocol {
	p := &protocol{rig: newRig(t, 3, true)}
	for id := range catalog.PartitionID(3) {
		p.names = append(p.names, p.nameIn(id+1))
		p.put(p.names[id], "before")
	}
	p.proposal.Attempt = partition.Attempt{ID: [16]byte{1}, Home: p.getOf(p.names[0]).Key}
	return p
}

func (p *protocol) part(id catalog.PartitionID) partition.Part {
	return partition.Part{Partition: id, Attempt: p.proposal.Attempt, Writes: []op.Write{p.putOf(p.names[id-1], "after")}}
}

func (p *protocol) prepare(id catalog.PartitionID) {
	vote, err := p.host.Prepare(p.t.Context(), p.part(id))
	require.NoError(p.t, err)
	require.Nil(p.t, vote.Reasons)
	p.proposal.Prepared = append(p.proposal.Prepared, partition.Target{Table: p.table.ID, Key: p.getOf(p.names[id-1]).Key})
	p.proposal.FirstPrepare, p.proposal.LastPrepare = vote.At.Time, vote.At.Time
}

func (p *protocol) decide() {
	var err error
	p.proposal.Part = p.part(1)
	p.verdict, err = p.host.Decide(p.t.Context(), p.proposal)
	require.NoError(p.t, err)
}

func (p *protocol) resolve(id catalog.PartitionID) {
	_, err := p.host.Resolve(p.t.Context(), partition.Resolution{
		Partition: id, Attempt: p.proposal.Attempt, Targets: p.proposal.Prepared[id-2 : id-1], Decided: p.verdict.At.Time,
	})
	require.NoError(p.t, err)
}

func (p *protocol) requireAll(value string) {
	require.Equal(p.t, map[string]string{p.names[0]: value, p.names[1]: value, p.names[2]: value}, p.contents())
}

func TestTransactionIsAllOrNothingWhereverItsCoordinatorDies(t *testing.T) {
	t.Parallel()
	steps := []func(*protocol){
		func(p *protocol) { p.prepare(2) },
		func(p *protocol) { p.prepare(3) },
		(*protocol).decide,
		func(p *protocol) { p.resolve(2) },
		func(p *protocol) { p.resolve(3) },
	}
	aftermaths := map[string]func(*protocol){
		"alone":            func(*protocol) {},
		"with every owner": func(p *protocol) { p.crash(rand.New(rand.NewPCG(1, 2))) },
		"before a merge":   func(p *protocol) { p.plan([]catalog.PartitionID{1, 2}, schema.Span{End: schema.Segment(1, 3).End}) },
	}
	for last := range steps {
		t.Run(fmt.Sprint("after step ", last+1), func(t *testing.T) {
			t.Parallel()
			// Set going together, as each has to wait for its orphans to age.
			var runs []*protocol
			for _, aftermath := range aftermaths {
				p := newProtocol(t)
				for _, step := range steps[:last+1] {
					step(p)
				}
				aftermath(p)
				runs = append(runs, p)
			}
			for _, p := range runs {
				if p.verdict.Committed {
					p.requireAll("after")
					require.Len(t, p.logged(), 6)
				} else {
					p.requireAll("before")
					require.Len(t, p.logged(), 3, "consumers of the log must not see an aborted transaction")
				}
				require.Equal(t, last >= 2, p.verdict.Committed)
				for _, name := range p.names {
					p.put(name, "free")
				}
			}
		})
	}
}

func TestDecisionAfterRecoveryCannotCommit(t *testing.T) {
	t.Parallel()
	p := newProtocol(t)
	p.prepare(2)
	p.prepare(3)
	p.requireAll("before") // waits until recovery has released both
	p.crash(rand.New(rand.NewPCG(1, 2)))
	p.settle()
	p.decide()
	require.False(t, p.verdict.Committed)
	p.requireAll("before")
}

func TestTokenOutlivesCrashesAndSplits(t *testing.T) {
	r := newRig(t, 1, true)
	tx := op.Transaction{Writes: []op.Write{r.putOf("a", "1"), r.putOf("b", "1")}, Token: "token", Digest: [16]byte{1}}
	first, err := r.Transact(t.Context(), tx)
	require.NoError(t, err)
	require.False(t, first.Replayed)
	r.put("a", "later")
	r.plan([]catalog.PartitionID{1}, schema.Segment(0, 2), schema.Segment(1, 2))
	r.crash(rand.New(rand.NewPCG(1, 2)))

	again, err := r.Transact(t.Context(), tx)
	require.NoError(t, err)
	require.True(t, again.Replayed)
	tx.Digest[0]++
	_, err = r.Transact(t.Context(), tx)
	require.Equal(t, op.TokenMismatch, op.AsError(err).Code)
	require.Equal(t, map[string]string{"a": "later", "b": "1"}, r.contents())
}

func TestTokenLastsTenMinutesByTheLogsClockAndThenTakesNoRoom(t *testing.T) {
	r := newRig(t, 1, true)
	began := time.Now()
	replayedAt := func(token string, elapsed time.Duration) bool {
		_, err := r.Sync(t.Context(), began.Add(elapsed).UnixNano())
		require.NoError(t, err)
		result, err := r.Transact(t.Context(), op.Transaction{Writes: []op.Write{r.putOf("a", "1")}, Token: token})
		require.NoError(t, err)
		return result.Replayed
	}
	require.False(t, replayedAt("token", 0))
	require.True(t, replayedAt("token", 9*time.Minute+59*time.Second))
	require.False(t, replayedAt("token", 12*time.Minute))
	for minutes := 20; minutes <= 60; minutes += 10 {
		_, err := r.Sync(t.Context(), began.Add(time.Duration(minutes)*time.Minute).UnixNano())
		require.NoError(t, err)
	}
	spaces, err := r.host.DB.Spaces()
	require.NoError(t, err)
	require.Equal(t, []schema.ID{r.table.ID}, spaces)
}
