package streams

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/streams/wire"
)

const (
	// A checkpoint only bounds what is replayed and what the log keeps, so it can be rare.
	checkpointBytes = 8 << 20
	checkpointAge   = time.Minute
	// The least time between rounds of appends grows with the changes in the last. The busier a
	// partition, the more of its frames share a message, whose fsync competes with the writers'.
	// A change after a quiet spell does not wait.
	pacePerChange = 60 * time.Microsecond
	slowestPace   = 4 * time.Millisecond
	// queuedFrames and Relay.memory bound what is read ahead while a round is being stored.
	queuedFrames = 1024
	// parallelAppends lets the streams of several tables sync at once.
	parallelAppends = 8
)

// feed relays one partition to all streams.
type feed struct {
	*Relay
	id catalog.PartitionID
	*catalog.Feed

	at, saved log.Head
	checked   uint64 // the catalog version up to which it has looked for the ends of streams
	appenders map[shardKey]*appender
	busy      []*appender // those with changes queued
}

type shardKey struct {
	stream schema.ID
	lane   uint32
}

// relayFeed runs until the feed is closed or gone, the context ends, or the log fails.
func (r *Relay) relayFeed(ctx context.Context, id catalog.PartitionID, begun uint64) error {
	cat := r.Store.catalog
	if _, err := cat.Await(ctx, func(s *catalog.State) bool {
		return s.Partitions[id] == nil || s.Partitions[id].Phase != catalog.Planned
	}); err != nil {
		return err
	}
	source := cat.Logs.Open(id.LogName())
	last, err := source.Last(ctx)
	if err != nil {
		return err
	}
	state, err := cat.AtLeast(ctx, last.Catalog)
	if err != nil {
		return err
	}
	f := &feed{Relay: r, id: id, Feed: state.Feeds[id], appenders: map[shardKey]*appender{}}
	if f.Feed == nil || f.Begun != begun || f.Closed != 0 {
		return nil
	}
	if err := f.findStart(ctx, state, source, last); err != nil {
		return err
	}
	err = f.run(ctx, source.Tail(f.at))
	if errors.Is(err, errRetired) {
		return nil
	}
	return cat.ExplainGap(ctx, id, f.at, err)
}

// findStart skips the frames that no stream holds, without reading them.
func (f *feed) findStart(ctx context.Context, state *catalog.State, source *log.Log, last log.Head) (err error) {
	oldest := uint64(math.MaxUint64)
	for _, stream := range state.Streams {
		if !stream.Complete() {
			oldest = min(oldest, stream.From)
		}
	}
	f.at, f.saved = f.At, f.At
	if kept := state.Partitions[f.id].Kept(); kept.Seq >= f.at.Seq {
		if kept.Seq > f.at.Seq && kept.Catalog >= oldest {
			return fmt.Errorf("%w: partition %d was trimmed to %d before it was relayed", log.ErrDamaged, f.id, kept.Seq)
		}
		f.at = kept
	}
	if f.at.Catalog < oldest && last.Seq > f.at.Seq {
		f.at, err = source.Search(ctx, f.at, last, func(head log.Head) bool { return head.Catalog >= oldest })
	}
	return err
}

var errRetired = errors.New("the feed is no longer in the catalog")

func (f *feed) run(ctx context.Context, tail *log.Tail) error {
	frames := make(chan log.Frame, queuedFrames)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer tail.Close()
		for tail.Head().Mark != log.Final {
			frame, err := tail.Next(ctx)
			if err == nil {
				err = f.memory.Acquire(ctx, weight(frame))
			}
			if err != nil {
				return err
			}
			select {
			case frames <- frame:
			case <-ctx.Done():
				f.memory.Release(weight(frame))
				return ctx.Err()
			}
		}
		return nil
	})
	group.Go(func() error {
		for {
			if err := f.checkpoint(ctx); err != nil || f.at.Mark == log.Final {
				return err
			}
			if err := f.round(ctx, frames); err != nil {
				return err
			}
		}
	})
	err := group.Wait()
	for range len(frames) {
		f.memory.Release(weight(<-frames))
	}
	return err
}

// weight bounds the memory of a frame and its changes. An old image that was logged as a patch is made
// anew, and is no larger than the patch and the new image together.
func weight(frame log.Frame) int64 { return min(2*int64(len(frame.Body)), relayBytes) }

// round waits for a frame, and stores the changes of all that have arrived.
func (f *feed) round(ctx context.Context, frames <-chan log.Frame) error {
	var frame log.Frame
	select {
	case frame = <-frames:
	case <-ctx.Done():
		return ctx.Err()
	}
	began, held := time.Now(), int64(0)
	defer func() { f.memory.Release(held) }()
	for more := len(frames); ; more-- {
		held += weight(frame)
		if err := f.sort(ctx, frame); err != nil {
			return err
		}
		if more == 0 {
			break
		}
		frame = <-frames
	}
	var appends errgroup.Group
	appends.SetLimit(parallelAppends)
	var pace time.Duration
	for _, a := range f.busy {
		pace = min(slowestPace, pace+time.Duration(len(a.queued))*pacePerChange)
		appends.Go(func() error { return a.flush(ctx) })
	}
	if err := appends.Wait(); err != nil {
		return err
	}
	if rest := pace - time.Since(began); rest > 0 {
		watch.Sleep(ctx, rest)
	}
	f.at, f.busy = frame.Head, f.busy[:0]
	return nil
}

// sort queues a frame's changes for their shards.
func (f *feed) sort(ctx context.Context, frame log.Frame) error {
	state, err := f.Store.catalog.Await(ctx, func(s *catalog.State) bool { return s.Version >= frame.Catalog })
	if err != nil {
		return err
	}
	if current := state.Feeds[f.id]; current == nil || current.Begun != f.Begun {
		return errRetired
	}
	at := wire.Position{Time: frame.Time}
	for change := range log.Changes(frame.Body) {
		for _, stream := range state.Filling(change.Space) {
			if stream.Holds(frame.Catalog) {
				a := f.appender(stream, f.LaneOf(change.Key))
				if len(a.queued) == 0 {
					f.busy = append(f.busy, a)
				}
				a.queued = append(a.queued, entry{change, at, frame.Seq})
			}
		}
		at.Index++
	}
	return nil
}

func (f *feed) appender(stream *catalog.Stream, lane uint32) *appender {
	key := shardKey{stream.ID, lane}
	if f.appenders[key] == nil {
		f.appenders[key] = &appender{
			relay: f.Relay, stream: stream.ID, subject: subjectOf(stream, catalog.ShardID{Partition: f.id, Lane: lane}),
			encoder: newEncoder(stream, f.id, f.ARN(stream)),
		}
	}
	return f.appenders[key]
}

// checkpoint records how far the feed has come, if it is time to or something waits for that.
func (f *feed) checkpoint(ctx context.Context) error {
	due := f.at.Mark == log.Final || f.at.Offset >= f.saved.Offset+checkpointBytes || f.at.Committed().Sub(f.saved.Committed()) > checkpointAge
	newVersion, state := f.at.Catalog > f.checked, f.Store.catalog.Get()
	if newVersion {
		f.checked = f.at.Catalog
		for _, stream := range state.Streams {
			due = due || !stream.Complete() && f.saved.Catalog < stream.Until && stream.Until <= f.at.Catalog
		}
	}
	if due {
		f.saved = f.at
		if _, err := f.Store.catalog.Update(ctx, f.record); err != nil {
			return err
		}
	}
	if newVersion {
		maps.DeleteFunc(f.appenders, func(key shardKey, _ *appender) bool {
			stream := state.Streams[key.stream]
			return stream == nil || !stream.Holds(f.at.Catalog)
		})
	}
	return nil
}

// record puts the checkpoint in a draft, with the length of each stream: one that lost its end would look whole.
func (f *feed) record(draft *catalog.State) error {
	draft.AdvanceFeed(f.id, f.Begun, f.at)
	for key, a := range f.appenders {
		if err := editHealth(draft, key.stream, func(h *health) { h.Reached = max(h.Reached, a.seq) }); err != nil {
			return err
		}
	}
	return nil
}
