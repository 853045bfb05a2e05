package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/streams/wire"
)

const upkeepEvery = time.Second

// upkeep takes streams through their lives. Each step can be repeated, and done by several at once.
func (r *Relay) upkeep(ctx context.Context) {
	var nudged struct {
		version uint64
		at      time.Time
	}
	for ctx.Err() == nil {
		state, changed := r.Store.catalog.Watch()
		if len(state.Streams) > 0 && r.Mine(0) {
			awaited, err := r.tend(ctx, state)
			// Only a frame can show that a partition has passed a stream's end, and an idle one appends none.
			if awaited > nudged.version || awaited > 0 && time.Since(nudged.at) > upkeepEvery {
				nudging, cancel := context.WithTimeout(ctx, requestTimeout)
				err = errors.Join(err, r.Nudge(nudging))
				cancel()
				nudged.version, nudged.at = awaited, time.Now()
			}
			if err != nil && ctx.Err() == nil {
				r.Logger.Warn("cannot keep up the change streams", "error", err)
			}
		}
		await(ctx, changed, upkeepEvery, len(state.Streams) > 0)
	}
}

// tend takes each stream one step on, and returns the latest end that the feeds have yet to pass.
func (r *Relay) tend(ctx context.Context, state *catalog.State) (awaited uint64, err error) {
	for id, stream := range state.Streams {
		var act func(context.Context, *catalog.Stream) error
		var record func(draft *catalog.State)
		switch {
		case !stream.Made:
			act, record = r.create, func(draft *catalog.State) {
				if s := draft.Streams[id]; s != nil && !s.Made {
					draft.EditStream(id).Made = true
				}
			}
		case r.Store.Expired(stream):
			act, record = r.remove, func(draft *catalog.State) {
				delete(draft.Streams, id)
				healths.Delete(draft, nameOf(stream))
			}
		case stream.Complete() || stream.Until == 0:
			continue
		case state.Drained(stream):
			act, record = r.markEnded, func(draft *catalog.State) { draft.CompleteStream(id) }
		default:
			awaited = max(awaited, stream.Until)
			continue
		}
		acting, cancel := context.WithTimeout(ctx, 5*requestTimeout)
		failure := act(acting, stream)
		if cancel(); failure == nil {
			failure = r.Store.catalog.Amend(ctx, record)
		}
		if failure != nil {
			err = fmt.Errorf("stream %s of table %s: %w", nameOf(stream), stream.TableName, failure)
		}
	}
	return awaited, errors.Join(err, r.forgetFeed(ctx, state))
}

func (r *Relay) config(stream *catalog.Stream) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        nameOf(stream),
		Subjects:    []string{allShards(stream)},
		Storage:     jetstream.FileStorage,
		Replicas:    r.Store.changes.Replicas,
		MaxAge:      r.Store.retention,
		AllowDirect: true,
		Metadata:    map[string]string{wire.ARNKey: r.ARN(stream), wire.ViewKey: string(stream.View)},
	}
}

func (r *Relay) create(ctx context.Context, stream *catalog.Stream) error {
	_, err := r.Store.changes.JetStream.CreateStream(ctx, r.config(stream))
	return err
}

// markEnded tells subscribers, who cannot read the catalog, that nothing more will come, and whether more should have.
func (r *Relay) markEnded(ctx context.Context, stream *catalog.Stream) error {
	config := r.config(stream)
	config.Metadata[wire.EndedKey] = stream.Ended.UTC().Format(time.RFC3339)
	if _, err := r.Store.inspect(ctx, stream, 0); op.Is(err, op.Damaged) {
		config.Metadata[wire.FaultKey] = err.Error()
	} else if err != nil {
		return err
	}
	_, err := r.Store.changes.JetStream.UpdateStream(ctx, config)
	return unlessMissing(err)
}

func (r *Relay) remove(ctx context.Context, stream *catalog.Stream) error {
	return unlessMissing(r.Store.changes.JetStream.DeleteStream(ctx, nameOf(stream)))
}

func unlessMissing(err error) error {
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}

// forgetFeed drops one closed feed, and so its shards, whose records are past their retention.
func (r *Relay) forgetFeed(ctx context.Context, state *catalog.State) error {
	outlived := func(id catalog.PartitionID, feed *catalog.Feed) bool {
		if feed.Closed == 0 || time.Since(feed.At.Committed()) <= r.Store.retention {
			return false
		}
		// Half of a merge still has its lanes to hand down.
		p := state.Partitions[id]
		return p == nil || state.Partitions[p.Children[0]] == nil || !state.AwaitsFeed(state.Partitions[p.Children[0]])
	}
	for id, feed := range state.Feeds {
		if outlived(id, feed) {
			return r.Store.catalog.Amend(ctx, func(draft *catalog.State) { delete(draft.Feeds, id) })
		}
	}
	return nil
}
