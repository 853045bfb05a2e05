package changes

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/tables"
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/streams"
	"github.com/millrace-db/millrace/streams/wire"
)

type listRequest struct {
	TableName, ExclusiveStartStreamArn *string
	Limit                              *int64
}

type streamSummary struct{ StreamArn, StreamLabel, TableName string }

type listReply struct {
	Streams                []streamSummary
	LastEvaluatedStreamArn string `json:",omitempty"`
}

func summarize(region string, stream *catalog.Stream) streamSummary {
	return streamSummary{ARN(region, stream), stream.Label, stream.TableName}
}

func (a streamSummary) compare(b streamSummary) int {
	return cmp.Or(strings.Compare(a.TableName, b.TableName), strings.Compare(a.StreamLabel, b.StreamLabel))
}

// pageSize checks the Limit of a listing, which may ask for more than a page holds.
func pageSize(field validate.Field, limit *int64) int {
	return min(limitOf(field, limit, math.MaxInt32), maxListed)
}

func (s *Service) listStreams(ctx context.Context, call *api.Call, request *listRequest) (*listReply, error) {
	var report validate.Report
	var table string
	if request.TableName != nil {
		table = validate.TableName(*request.TableName)
		report.At("tableName").Name(table)
	}
	limit := pageSize(report.At("limit"), request.Limit)
	constrainText(report.At("exclusiveStartStreamArn"), request.ExclusiveStartStreamArn, minARN, maxARN)
	if err := report.Err(); err != nil {
		return nil, err
	}
	var after streamSummary
	if arn := request.ExclusiveStartStreamArn; arn != nil {
		var ok bool
		if after.TableName, after.StreamLabel, ok = tables.SplitARN(*arn, "stream"); !ok {
			return nil, item.Invalid("Invalid ExclusiveStartStreamArn")
		}
	}
	state, err := s.catalog.Sync(ctx)
	if err != nil {
		return nil, err
	}
	reply, known := &listReply{Streams: []streamSummary{}}, table == "" || state.Table(table) != nil
	for _, stream := range state.Streams {
		if (table == "" || stream.TableName == table) && !s.store.Expired(stream) {
			known = true
			if summary := summarize(call.Region, stream); summary.compare(after) > 0 {
				reply.Streams = append(reply.Streams, summary)
			}
		}
	}
	if !known {
		return nil, op.Errorf(op.NotFound, "Requested resource not found: Table: %s not found", table)
	}
	if slices.SortFunc(reply.Streams, streamSummary.compare); len(reply.Streams) > limit {
		reply.Streams, reply.LastEvaluatedStreamArn = reply.Streams[:limit], reply.Streams[limit-1].StreamArn
	}
	return reply, nil
}

type describeRequest struct {
	StreamArn, ExclusiveStartShardID *string
	Limit                            *int64
	ShardFilter                      *struct{ Type, ShardID *string }
}

type describeReply struct{ StreamDescription streamDescription }

type streamDescription struct {
	streamSummary
	StreamStatus            string
	StreamViewType          string
	CreationRequestDateTime float64
	KeySchema               []keyElement
	Shards                  []shardDescription
	LastEvaluatedShardID    string `json:"LastEvaluatedShardId,omitempty"`
}

type keyElement struct{ AttributeName, KeyType string }

type shardDescription struct {
	ShardID             string `json:"ShardId"`
	ParentShardID       string `json:"ParentShardId,omitempty"`
	SequenceNumberRange struct {
		StartingSequenceNumber string
		EndingSequenceNumber   string `json:",omitempty"`
	}
}

func (r *describeRequest) check() (limit int, err error) {
	var report validate.Report
	requireText(report.At("streamArn"), r.StreamArn, minARN, maxARN)
	limit = pageSize(report.At("limit"), r.Limit)
	constrainText(report.At("exclusiveStartShardId"), r.ExclusiveStartShardID, minShardID, maxShardID)
	if filter, field := r.ShardFilter, report.At("shardFilter"); filter != nil {
		if field.At("type").Required(filter.Type != nil) {
			field.At("type").Enum(*filter.Type, "CHILD_SHARDS")
		}
		requireText(field.At("shardId"), filter.ShardID, minShardID, maxShardID)
	}
	return limit, report.Err()
}

func (s *Service) describeStream(ctx context.Context, call *api.Call, request *describeRequest) (*describeReply, error) {
	limit, err := request.check()
	if err != nil {
		return nil, err
	}
	stream, state, err := s.find(ctx, *request.StreamArn)
	if err != nil {
		return nil, err
	}
	d := streamDescription{
		streamSummary: summarize(call.Region, stream), StreamStatus: status(stream), StreamViewType: string(stream.View),
		CreationRequestDateTime: epochSeconds(stream.Created), Shards: []shardDescription{},
		KeySchema: []keyElement{{stream.Key.Hash[0].Name, "HASH"}},
	}
	for _, attribute := range stream.Key.Range {
		d.KeySchema = append(d.KeySchema, keyElement{attribute.Name, "RANGE"})
	}
	for _, shard := range state.ShardsOf(stream) {
		described := describeShard(shard)
		if request.ExclusiveStartShardID != nil && described.ShardID <= *request.ExclusiveStartShardID ||
			request.ShardFilter != nil && described.ParentShardID != *request.ShardFilter.ShardID {
			continue
		}
		if len(d.Shards) == limit {
			d.LastEvaluatedShardID = d.Shards[limit-1].ShardID
			break
		}
		d.Shards = append(d.Shards, described)
	}
	return &describeReply{d}, nil
}

func status(stream *catalog.Stream) string {
	switch {
	case stream.Complete():
		return "DISABLED"
	case stream.Until != 0:
		return "DISABLING"
	}
	return "ENABLED"
}

func describeShard(shard catalog.Shard) shardDescription {
	d := shardDescription{ShardID: streams.ShardName(shard.ID)}
	if shard.Parent != (catalog.ShardID{}) {
		d.ParentShardID = streams.ShardName(shard.Parent)
	}
	first, last := bounds(shard)
	if d.SequenceNumberRange.StartingSequenceNumber = first.String(); shard.Closed {
		d.SequenceNumberRange.EndingSequenceNumber = last.String()
	}
	return d
}

// bounds returns the range of a shard's sequence numbers. The last is known once it is closed.
func bounds(shard catalog.Shard) (first, last wire.Position) {
	return wire.EndOf(shard.After).Next(), wire.EndOf(max(shard.Last, shard.After+1))
}
