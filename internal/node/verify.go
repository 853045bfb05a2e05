package node

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/peer"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/internal/verify"
	"github.com/millrace-db/millrace/internal/watch"
)

const tallyMethod peer.Method[struct{}, []verify.Tally] = "tally"

func (n *Node) addVerify(ctx context.Context) error {
	tallyMethod.Handle(n.mux, n.tally)
	var running sync.Mutex
	n.addJSON(fasthttp.MethodPost, "verify", func(ctx context.Context, _ []byte) (any, error) {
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
	})
	return n.addGuards(ctx)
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

// gatherTallies asks every service that is alive or holds something, all at once.
func (n *Node) gatherTallies(ctx context.Context) (tallies []verify.Tally, unchecked []string) {
	var services []catalog.ServiceID
	for _, member := range n.members.Alive() {
		services = append(services, member.ID)
	}
	state := n.catalog.Get()
	for _, p := range state.Active() {
		services = append(append(services, p.Owner), p.Standbys...)
	}
	for _, r := range state.IndexRanges {
		services = append(services, r.Holders...)
	}
	slices.Sort(services)
	services = slices.DeleteFunc(slices.Compact(services), func(id catalog.ServiceID) bool { return id == "" })

	replies, errs := make([][]verify.Tally, len(services)), make([]error, len(services))
	var calls sync.WaitGroup
	for i, service := range services {
		if target, known := n.members.Target(service); known && n.members.IsAlive(service) {
			calls.Go(func() { replies[i], errs[i] = tallyMethod.Call(ctx, target, struct{}{}) })
		} else {
			errs[i] = op.Errorf(op.Unavailable, "It is down")
		}
	}
	calls.Wait()
	for i, err := range errs {
		if err != nil {
			unchecked = append(unchecked, fmt.Sprintf("%s could not be asked. %v.", services[i], err))
		} else {
			tallies = append(tallies, replies[i]...)
		}
	}
	return tallies, unchecked
}
