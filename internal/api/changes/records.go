package changes

import (
	"context"
	"time"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/streams"
)

// The limits of one GetRecords.
const (
	maxRecords      = 1000
	maxRecordsBytes = 1 << 20
	maxIterator     = 2048
)

type recordsRequest struct {
	ShardIterator *string
	Limit         *int64
}

func (s *Service) getRecords(ctx context.Context, call *api.Call) error {
	request, err := api.Decode[recordsRequest](call)
	if err != nil {
		return err
	}
	var report validate.Report
	requireText(report.At("shardIterator"), request.ShardIterator, 1, maxIterator)
	limit := limitOf(report.At("limit"), request.Limit, maxRecords)
	if err := report.Err(); err != nil {
		return err
	}
	now := time.Now()
	it, err := parseIterator(*request.ShardIterator, s.catalog.Get().ID, now)
	if err != nil {
		return err
	}
	state, err := s.catalog.AtLeast(ctx, it.Catalog)
	if err != nil {
		return err
	}
	stream := state.Streams[it.Stream]
	if stream == nil || s.store.Expired(stream) {
		return errTrimmed
	}
	shard, exists := state.Shard(stream, it.Shard)
	if !exists {
		return errTrimmed
	}

	w, count := &call.Reply, 0
	w.RawStr(`{"Records":[`)
	cursor, ended, err := s.store.Read(ctx, stream, shard, it.Cursor, func(record streams.Record) bool {
		if count > 0 {
			if count == limit || len(w.Buf)+len(record) > maxRecordsBytes {
				return false
			}
			w.Comma()
		}
		record.WriteForAPI(w, call.Region)
		count++
		return true
	})
	if err != nil && count == 0 { // otherwise the next call meets it
		return explain(err)
	}
	if w.ArrEnd(); !ended {
		it.Cursor, it.Issued = cursor, now.UnixNano()
		w.RawStr(`,"NextShardIterator":`)
		w.Str(it.encode(state.ID))
	}
	w.ObjEnd()
	return nil
}
