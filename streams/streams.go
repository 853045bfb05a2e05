// Package streams turns the log into change streams, and reads them. A change stream is one JetStream
// stream with a subject for each shard; package wire has the format.
//
// Invariants:
//  1. A message is appended only directly after the shard's last, and holds only changes beyond that
//     one's. This alone makes the relay exactly-once: rivals, restarts and lost acks cost time.
//  2. A partition's checkpoint, its feed in the catalog, moves only past changes that are stored.
//     The log is kept from there, and a child is relayed only after its parents' last checkpoints.
//  3. A change older than the retention is not relayed: the message that would prove it a repeat
//     may have expired.
//  4. A reader gets every record of a shard in order, or an error. JetStream steps over expired and
//     lost messages in silence, so each message names the one before it.
//  5. With no stream enabled nothing follows the log, and nothing holds it back.
//  6. A stream that is missing or has lost its end, or a shard's, gets no more records and holds up no other.
//     That is in the catalog before a change is left out, so its readers never take it for a quiet one.
package streams

import (
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/streams/wire"
)

// Retention is how long DynamoDB keeps records, and streams that have ended.
const Retention = 24 * time.Hour

const (
	// requestTimeout bounds one exchange with JetStream, which answers nothing when a leader is lost.
	requestTimeout = 2 * time.Second
	cachedHandles  = 4096
	// tailBytes bounds what all tails fetch ahead. It is apart from the log's bound, since their clients can stall.
	tailBytes = 8 << 20
)

// Store is a database's change streams.
type Store struct {
	catalog   *catalog.Catalog
	changes   *log.Store
	retention time.Duration
	handles   *lru.Cache[schema.ID, jetstream.Stream]
	prefetch  *log.Budget
}

// NewStore returns the streams that a catalog lists. They lie in changes, which subscribers can read.
func NewStore(cat *catalog.Catalog, changes *log.Store, retention time.Duration) *Store {
	handles, _ := lru.New[schema.ID, jetstream.Stream](cachedHandles) // it fails only for a size below one
	return &Store{catalog: cat, changes: changes, retention: retention, handles: handles, prefetch: log.NewBudget(tailBytes)}
}

// Expired reports whether a stream ended so long ago that it is gone, or about to be.
func (s *Store) Expired(stream *catalog.Stream) bool {
	return stream.Complete() && time.Since(stream.Ended) > s.retention
}

// ShardName returns a shard's ShardId, which is also the last token of its subject.
func ShardName(id catalog.ShardID) string {
	return fmt.Sprintf("shardId-%020d-%08x", id.Partition, id.Lane)
}

// ParseShardName undoes ShardName.
func ParseShardName(name string) (id catalog.ShardID, ok bool) {
	_, err := fmt.Sscanf(name, "shardId-%d-%x", &id.Partition, &id.Lane)
	return id, err == nil && ShardName(id) == name
}

func nameOf(stream *catalog.Stream) string { return wire.StreamName(uint32(stream.ID)) }

func subjectOf(stream *catalog.Stream, shard catalog.ShardID) string {
	return wire.Subject(stream.TableName, uint32(stream.ID), ShardName(shard))
}

func allShards(stream *catalog.Stream) string {
	return wire.Subject(stream.TableName, uint32(stream.ID), "*")
}

const remedy = "disable it and enable a new one"

func unavailable(stream *catalog.Stream, err error) error {
	return op.Errorf(op.Unavailable, "The stream %s of table %s cannot be read now: %v", nameOf(stream), stream.TableName, err)
}

func damaged(stream *catalog.Stream, format string, args ...any) error {
	return op.Errorf(op.Damaged, "The stream %s of table %s is damaged: %s", nameOf(stream), stream.TableName, fmt.Sprintf(format, args...))
}
