package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/broker"
	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/partition"
	"github.com/millrace-db/millrace/streams/subscribe"
	"github.com/millrace-db/millrace/streams/wire"
)

// world is a real log and catalog, in which the test plays the partitions' owners.
type world struct {
	*testing.T
	*Store
	table *schema.Table

	mu      sync.Mutex
	written int
}

var silent = slog.New(slog.DiscardHandler)

func newWorld(t *testing.T, retention time.Duration) *world {
	t.Parallel()
	server, err := broker.Start(broker.ServerConfig{Dir: t.TempDir(), Logger: silent})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	logs, err := server.Connect(silent)
	require.NoError(t, err)
	t.Cleanup(logs.JetStream.Conn().Close)
	cat, err := catalog.Open(t.Context(), catalog.Config{Logs: logs, Partitions: 1, Exclusive: true, Logger: silent})
	require.NoError(t, err)
	w := &world{T: t, Store: NewStore(cat, logs, retention)}
	w.start(cat.Run)
	require.NoError(t, cat.OpenRoots(t.Context()))
	w.table = &schema.Table{Name: "things", Key: schema.KeySchema{Hash: []schema.KeyAttribute{{Name: "pk", Type: item.Number}}}}
	w.change(func(draft *catalog.State) { draft.PutTable(w.table) })
	return w
}

func (w *world) start(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	w.Cleanup(stop)
	return stop
}

// relay starts one that takes every job, whoever else does.
func (w *world) relay() (stop func()) {
	return w.start(NewRelay(RelayConfig{
		Store: w.Store, Mine: func(uint32) bool { return true }, ARN: func(s *catalog.Stream) string { return s.Label }, Logger: silent,
		Nudge: func(ctx context.Context) (err error) {
			for _, p := range w.catalog.Get().Active() {
				_, err = w.append(ctx, p.ID, log.Frame{})
			}
			return err
		},
	}).Run)
}

func (w *world) change(edit func(*catalog.State)) {
	_, err := w.catalog.Update(w.Context(), func(draft *catalog.State) error {
		edit(draft)
		return nil
	})
	require.NoError(w, err)
}

func (w *world) await(met func(*catalog.State) bool) *catalog.State {
	state, ok := w.catalog.AwaitFor(w.Context(), time.Minute, met)
	require.True(w, ok)
	return state
}

func (w *world) enable() schema.ID {
	w.table = w.table.Clone()
	w.table.Stream = &schema.Stream{Label: time.Now().String(), View: schema.NewImageView, Enabled: true}
	w.change(func(draft *catalog.State) { draft.PutTable(w.table) })
	return w.table.Stream.ID
}

func (w *world) disable() {
	w.table = w.table.Clone()
	w.table.Stream.Enabled = false
	w.change(func(draft *catalog.State) { draft.PutTable(w.table) })
}

func (w *world) complete(id schema.ID) *catalog.Stream {
	return w.await(func(s *catalog.State) bool { return s.Streams[id].Complete() }).Streams[id]
}

func (w *world) append(ctx context.Context, id catalog.PartitionID, frame log.Frame) (log.Head, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	state, partition := w.catalog.Get(), w.catalog.Logs.Open(id.LogName())
	last, err := partition.Last(ctx)
	if err != nil {
		return last, err
	} else if last.Seq == 0 {
		last = state.Partitions[id].Origin
	}
	frame.Catalog = state.Version
	return partition.Append(ctx, last, frame)
}

const keys = 16

// write changes n items, and returns the numbers that it gave the changes. Change i is to item i%keys.
func (w *world) write(n int) (numbers []int) {
	bodies := map[catalog.PartitionID][]byte{}
	for range n {
		it := item.New(item.Attribute{Name: "pk", Value: item.NewInt(int64(w.written % keys))}, item.Attribute{Name: "n", Value: item.NewInt(int64(w.written))})
		key := w.table.ItemKey(it)
		id := w.catalog.Get().Locate(key).ID
		bodies[id] = log.Change{Space: w.table.ID, Key: key, New: it}.Append(bodies[id])
		numbers = append(numbers, w.written)
		w.written++
	}
	for id, body := range bodies {
		_, err := w.append(w.Context(), id, log.Frame{Body: body})
		require.NoError(w, err)
	}
	return numbers
}

// reshape replaces partitions by children with the given spans.
func (w *world) reshape(parents []catalog.PartitionID, spans ...schema.Span) {
	state, err := w.catalog.Update(w.Context(), func(draft *catalog.State) error {
		for _, span := range spans {
			draft.Plan(span, parents...)
		}
		return nil
	})
	require.NoError(w, err)
	for _, child := range state.Partitions[parents[0]].Children {
		require.NoError(w, w.catalog.Logs.Open(child.LogName()).Create(w.Context()))
	}
	for _, id := range parents {
		end, err := w.append(w.Context(), id, log.Frame{Mark: log.Final})
		require.NoError(w, err)
		w.change(func(draft *catalog.State) { draft.Close(id, end) })
	}
}

// splitOrMerge changes the partitions at random.
func (w *world) splitOrMerge(random *rand.Rand) {
	active := w.catalog.Get().Active()
	i, middle := random.IntN(len(active)), schema.HashBoundary(random.Uint64())
	if i > 0 {
		w.reshape([]catalog.PartitionID{active[i-1].ID, active[i].ID}, schema.Span{Start: active[i-1].Span.Start, End: active[i].Span.End})
		return
	}
	p := w.catalog.Get().Locate(middle)
	w.reshape([]catalog.PartitionID{p.ID}, schema.Span{Start: p.Span.Start, End: middle}, schema.Span{Start: middle, End: p.Span.End})
}

func (w *world) read(stream *catalog.Stream, shard catalog.Shard, at Cursor) (numbers []int, ended bool, err error) {
	_, ended, err = w.Read(w.Context(), stream, shard, at, func(record Record) bool {
		var parsed struct {
			DynamoDB struct {
				NewImage struct {
					N struct {
						N int `json:",string"`
					}
				}
			}
		}
		require.NoError(w, json.Unmarshal(record, &parsed))
		numbers = append(numbers, parsed.DynamoDB.NewImage.N.N)
		return true
	})
	return numbers, ended, err
}

// requireHolds reads a complete stream depth first, which only its lineage keeps in order for each item.
func (w *world) requireHolds(stream *catalog.Stream, want []int) {
	byKey := func(numbers []int) (grouped [keys][]int) {
		for _, n := range numbers {
			grouped[n%keys] = append(grouped[n%keys], n)
		}
		return grouped
	}
	var got []int
	var descend func(catalog.ShardID)
	descend = func(parent catalog.ShardID) {
		for _, shard := range stream.Shards {
			if shard.Parent == parent {
				numbers, ended, err := w.read(stream, shard, Cursor{})
				require.NoError(w, err)
				require.True(w, ended)
				got = append(got, numbers...)
				descend(shard.ID)
			}
		}
	}
	descend(catalog.ShardID{})
	require.Equal(w, byKey(want), byKey(got))
}

func TestRivalRelaysStoreEachChangeOnceInOrder(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w, random := newWorld(t, Retention), rand.New(rand.NewPCG(seed, 0))
			want := map[schema.ID][]int{}
			var enabled schema.ID
			var relays []func()
			for range 100 {
				switch choice := random.IntN(16); {
				case choice == 0 && enabled != 0:
					w.disable()
					enabled = 0
				case choice < 4 && enabled == 0:
					enabled = w.enable()
					want[enabled] = nil
				case choice < 3 && len(relays) < 3:
					relays = append(relays, w.relay())
				case choice < 5 && len(relays) > 0:
					relays[0]()
					relays = relays[1:]
				case choice < 7:
					w.splitOrMerge(random)
				default:
					want[enabled] = append(want[enabled], w.write(1+random.IntN(2*keys))...)
				}
			}
			if enabled != 0 {
				w.disable()
			}
			w.relay()
			delete(want, 0)
			require.NotEmpty(t, want)
			for id, numbers := range want {
				w.requireHolds(w.complete(id), numbers)
			}
			require.Empty(t, w.catalog.Get().Feeds)
		})
	}
}

func TestHoldKeepsOnlyWhatIsNotRelayed(t *testing.T) {
	w := newWorld(t, Retention)
	needed := func(id catalog.PartitionID) partition.Needed {
		needed, err := w.Hold(t.Context(), catalog.NewState(), id)
		require.NoError(t, err)
		return needed
	}
	w.write(1)
	require.Zero(t, needed(1))
	id := w.enable()
	w.write(1)
	w.reshape([]catalog.PartitionID{1}, schema.Segment(0, 2), schema.Segment(1, 2))
	require.Equal(t, []partition.Needed{{Seq: 1}, {Seq: 1}}, []partition.Needed{needed(1), needed(2)})

	w.relay()
	w.await(func(s *catalog.State) bool { return s.Feeds[2] != nil })
	require.Zero(t, needed(1))
	// Frames that no stream holds move the checkpoint too.
	head, err := w.append(t.Context(), 2, log.Frame{Body: log.Change{Space: 1, New: make([]byte, checkpointBytes)}.Append(nil)})
	require.NoError(t, err)
	w.await(func(s *catalog.State) bool { return s.Feeds[2].At == head })
	require.Equal(t, head.Seq+1, needed(2).Seq)

	w.disable()
	w.complete(id)
	require.Zero(t, needed(2))
}

var firstShard = catalog.Shard{ID: catalog.ShardID{Partition: 1}}

// awaitExtent waits until the stream holds exactly those messages.
func (w *world) awaitExtent(id schema.ID, first, last uint64) *catalog.Stream {
	stream := w.await(func(s *catalog.State) bool { return s.Streams[id].Made }).Streams[id]
	require.Eventually(w, func() bool {
		gotFirst, gotLast, err := w.extent(w.Context(), stream)
		return err == nil && gotFirst == first && gotLast == last
	}, time.Minute, 5*time.Millisecond)
	return stream
}

func TestALostMessageIsNamed(t *testing.T) {
	w := newWorld(t, Retention)
	w.relay()
	id := w.enable()
	var stream *catalog.Stream
	for n := range uint64(3) {
		w.write(1)
		stream = w.awaitExtent(id, 1, n+1)
	}
	handle, err := w.lookUp(t.Context(), stream)
	require.NoError(t, err)
	require.NoError(t, handle.DeleteMsg(t.Context(), 2))

	numbers, _, err := w.read(stream, firstShard, Cursor{})
	require.Equal(t, []int{0}, numbers)
	require.True(t, op.Is(err, op.Damaged), err)
	tail := w.Tail(id, Bookmark{Seq: 1})
	defer tail.Close()
	var places []Bookmark
	records, err := tail.Next(t.Context())
	for ; err == nil; records, err = tail.Next(t.Context()) {
		for after := range records {
			places = append(places, after)
		}
	}
	require.Equal(t, []Bookmark{{Seq: 2}}, places)
	require.ErrorContains(t, err, "message 2 is missing")

	subscription := subscribe.Subscription{NATS: w.changes.JetStream.Conn(), Table: w.table.Name, Name: "s", Start: subscribe.FromOldest}
	err = subscription.Run(t.Context(), func(context.Context, []subscribe.Change) error { return nil })
	require.ErrorIs(t, err, subscribe.ErrMissed)
	require.ErrorContains(t, err, "message 2 of")
}

func TestShardWhoseEndIsLostAndReplacedIsGivenUp(t *testing.T) {
	w := newWorld(t, Retention)
	w.relay()
	id := w.enable()
	w.write(1)
	w.awaitExtent(id, 1, 1)
	w.write(1)
	stream := w.awaitExtent(id, 1, 2)

	// The stream is cut back to its first message, and another shard takes the second's number.
	js := w.changes.JetStream
	handle, err := w.lookUp(t.Context(), stream)
	require.NoError(t, err)
	first, err := handle.GetMsg(t.Context(), 1)
	require.NoError(t, err)
	require.NoError(t, js.DeleteStream(t.Context(), nameOf(stream)))
	_, err = js.CreateStream(t.Context(), handle.CachedInfo().Config)
	require.NoError(t, err)
	for _, shard := range []catalog.ShardID{firstShard.ID, {Partition: 2}} {
		_, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: subjectOf(stream, shard), Data: first.Data, Header: nats.Header{
			wire.PreviousHeader: {"0"}, wire.LastHeader: first.Header[wire.LastHeader],
		}})
		require.NoError(t, err)
	}

	subscription := subscribe.Subscription{NATS: js.Conn(), Table: w.table.Name, Name: "s", Start: subscribe.FromOldest}
	var once sync.Once
	err = subscription.Run(t.Context(), func(context.Context, []subscribe.Change) error {
		once.Do(func() {
			w.write(1)
			w.disable()
			w.complete(id)
		})
		return nil
	})
	require.ErrorContains(t, w.givenUp(stream), "message 2 is missing")
	require.ErrorIs(t, err, subscribe.ErrMissed)
	require.ErrorContains(t, err, "message 2 is missing")
}

func TestWeightCoversOldImagesThatWereLoggedAsPatches(t *testing.T) {
	version := func(n int64) item.Item {
		return item.New(item.Attribute{Name: "n", Value: item.NewInt(n)}, item.Attribute{Name: "text", Value: item.NewString(strings.Repeat("x", 100_000))})
	}
	change := log.Change{Old: version(1), New: version(2)}
	require.GreaterOrEqual(t, weight(log.Frame{Body: change.Append(nil)}), int64(len(change.Old)+len(change.New)))
}

func TestRetention(t *testing.T) {
	w := newWorld(t, 2*time.Second)
	stop := w.relay()
	id := w.enable()
	w.write(1)
	stream := w.awaitExtent(id, 1, 1)
	oldest, err := w.Oldest(t.Context(), stream, firstShard.ID)
	require.NoError(t, err)
	subscription := subscribe.Subscription{NATS: w.changes.JetStream.Conn(), Table: w.table.Name, Name: "slow", Start: subscribe.FromOldest}
	errRefused := errors.New("refused")
	refuse := func(context.Context, []subscribe.Change) error { return errRefused }
	require.ErrorIs(t, subscription.Run(t.Context(), refuse), errRefused)
	prompt := subscription
	prompt.Name = "prompt"
	once, stopPrompt := context.WithCancel(t.Context())
	require.ErrorIs(t, prompt.Run(once, func(context.Context, []subscribe.Change) error {
		stopPrompt()
		return nil
	}), context.Canceled)

	w.awaitExtent(id, 2, 1)
	_, _, err = w.read(stream, firstShard, oldest)
	require.ErrorIs(t, err, ErrTrimmed)
	_, err = w.SeekExactly(t.Context(), stream, firstShard.ID, wire.Position{Time: stream.Created.UnixNano()})
	require.ErrorIs(t, err, ErrTrimmed)

	// A new relay replays the first change from its checkpoint, and has no message to tell it that that was stored.
	stop()
	w.relay()
	second := w.write(1)
	w.awaitExtent(id, 2, 2)
	numbers, _, err := w.read(stream, firstShard, Cursor{})
	require.NoError(t, err)
	require.Equal(t, second, numbers)
	require.ErrorIs(t, subscription.Run(t.Context(), refuse), subscribe.ErrMissed)
	require.ErrorIs(t, prompt.Run(t.Context(), refuse), errRefused)

	w.disable()
	w.await(func(s *catalog.State) bool { return len(s.Streams) == 0 })
	_, err = w.lookUp(t.Context(), stream)
	require.ErrorContains(t, err, "not in JetStream")
}
