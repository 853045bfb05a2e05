package node

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/peer"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/internal/verify"
	"github.com/millrace-db/millrace/internal/watch"
)

const tallyMethod peer.Method[struct{}, []verify.Tally] = "tally"

func (n *Node) addVerify(context.Context) error {
	tallyMethod.Handle(n.mux, n.tally)
	var running sync.Mutex
	n.routes = append(n.routes, api.PostBytes("verify", func(ctx context.Context, _ []byte) (*verify.Report, error) {
		if !running.TryLock() {
			return nil, op.Errorf(op.InUse, "This service is already verifying the database")
		}
		defer running.Unlock()
		ctx, cancel := n.untilStopping(ctx)
		defer cancel()
		report, err := verify.Check(ctx, n.catalog, n.gatherTallies)
		if err == nil {
			report.Add(verify.Stream, n.streams.Check(ctx))
			report.Add(verify.Backup, n.jobs.Check(ctx))
		}
		return report, err
	}))
	return nil
}

// untilStopping keeps a long request from holding up the drain.
func (n *Node) untilStopping(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for watch.Sleep(ctx, 100*time.Millisecond) && !n.stopping.Load() {
			continue
		}
	}()
	return ctx, cancel
}

// tally counts this service's stores.
func (n *Node) tally(ctx context.Context, _ struct{}) (tallies []verify.Tally, err error) {
	ctx, cancel := n.untilStopping(ctx)
	defer cancel()
	count := func(kind verify.Subject, db *store.DB) {
		var tally verify.Tally
		tally, err = verify.Count(ctx, n.catalog, n.id, kind, db)
		tallies = append(tallies, tally)
	}
	if n.host != nil {
		count(verify.Tables, n.host.DB)
	}
	if n.indexer != nil {
		count(verify.Indexes, n.indexer.DB)
	}
	return tallies, err
}

// gatherTallies asks every service that is alive or holds something.
func (n *Node) gatherTallies(ctx context.Context) (tallies []verify.Tally, unchecked []string) {
	for _, answer := range n.router.AskAll(ctx, tallyMethod, struct{}{}) {
		if answer.Err != nil {
			unchecked = append(unchecked, fmt.Sprintf("%s could not be asked. %v.", answer.Service, answer.Err))
		} else {
			tallies = append(tallies, answer.Reply...)
		}
	}
	return tallies, unchecked
}
