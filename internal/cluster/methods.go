package cluster

import (
	"context"

	"github.com/millrace-db/millrace/gsi"
	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/peer"
	"github.com/millrace-db/millrace/internal/placement"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/partition"
)

// What services ask of one another.
const (
	getMethod     peer.Method[partition.GetRequest, []item.Item]            = "get"
	readMethod    peer.Method[partition.ReadRequest, op.Page]               = "read"
	dumpMethod    peer.Method[partition.DumpRequest, partition.DumpReply]   = "dump"
	writeMethod   peer.Method[partition.WriteRequest, partition.WriteReply] = "write"
	syncMethod    peer.Method[partition.SyncRequest, log.Head]              = "sync"
	prepareMethod peer.Method[partition.Part, partition.Vote]               = "prepare"
	decideMethod  peer.Method[partition.Proposal, partition.Verdict]        = "decide"
	resolveMethod peer.Method[partition.Resolution, log.Head]               = "resolve"
	settleMethod  peer.Method[partition.Inquiry, partition.Decision]        = "settle"
	forgetMethod  peer.Method[partition.Inquiry, struct{}]                  = "forget"
	indexMethod   peer.Method[gsi.ReadRequest, op.Page]                     = "index"
	reportMethod  peer.Method[struct{}, placement.Report]                   = "report"
	catalogMethod peer.Method[uint64, struct{}]                             = "catalog"
)

// Serve has the mux answer for what this process holds. Either host or indexer may be nil.
func Serve(mux *peer.Mux, cat *catalog.Catalog, host *partition.Host, indexer *gsi.Indexer) {
	if host != nil {
		getMethod.Handle(mux, host.Get)
		readMethod.Handle(mux, host.Read)
		dumpMethod.Handle(mux, host.Dump)
		writeMethod.Handle(mux, host.Write)
		syncMethod.Handle(mux, host.Sync)
		prepareMethod.Handle(mux, host.Prepare)
		decideMethod.Handle(mux, host.Decide)
		resolveMethod.Handle(mux, host.Resolve)
		settleMethod.Handle(mux, host.Settle)
		forgetMethod.Handle(mux, host.Forget)
	}
	if indexer != nil {
		indexMethod.Handle(mux, indexer.Read)
	}
	catalogMethod.Handle(mux, func(ctx context.Context, version uint64) (struct{}, error) {
		_, err := cat.AtLeast(ctx, version)
		return struct{}{}, err
	})
	reportMethod.Handle(mux, func(context.Context, struct{}) (report placement.Report, _ error) {
		if host != nil {
			report.Replicas = host.Status()
		}
		if indexer != nil {
			report.Indexer, report.Sizes = indexer.Status(), indexer.Sizes()
		}
		return report, nil
	})
}
