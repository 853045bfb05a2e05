// Package store is Pebble as Millrace uses it: rows in numbered key spaces, a few notes about them,
// and the one range reader behind Query and Scan.
//
// Invariants:
//  1. There is no write-ahead log, because the frames in JetStream are one. A crash loses the latest
//     batches, but what survives is a prefix of whole batches.
//  2. So a consumer writes its position in the same batch as the rows, and nothing is ever ingested
//     or excised: those would break the prefix.
//  3. Everything here can be rebuilt from the log.
package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// formatVersion covers the layout of keys, the notes and the items in rows.
const formatVersion = 1

// ErrNewer refuses a store of a later format.
var ErrNewer = errors.New("run a newer one")

// Config sizes a store.
type Config struct {
	Dir      string
	Cache    *pebble.Cache // shared among a process's stores; memtables are charged to it
	MemTable int64
	FS       vfs.FS // nil for the real one
	Logger   *slog.Logger
}

// DB is one role's rows.
type DB struct {
	Reader
	pebble *pebble.DB
	dir    string
}

// Open opens or creates a store.
func Open(config Config) (*DB, error) {
	options := &pebble.Options{
		Cache:                       config.Cache,
		DisableWAL:                  true,
		EventListener:               &pebble.EventListener{DataCorruption: pebbleLogger{config.Logger}.corruption},
		FS:                          config.FS,
		FormatMajorVersion:          pebble.FormatValueSeparation,
		Logger:                      pebbleLogger{config.Logger},
		MemTableSize:                uint64(config.MemTable),
		MemTableStopWritesThreshold: 3,
		L0CompactionThreshold:       8, // which Pebble reaches at four overlapping flushes
		L0StopWritesThreshold:       40,
		LBaseMaxBytes:               4 * config.MemTable, // which those rewrite
		FlushDelayDeleteRange:       10 * time.Second,    // until then a range deletion slows every read
		FlushSplitBytes:             16 << 20,
	}
	// Every batch has a note. In one file with the rows, that would stretch each flush over all lower
	// keys, and rows that arrive in order would be compacted again and again instead of moved.
	options.Experimental.SpanPolicyFunc = func(start []byte) (_ pebble.SpanPolicy, end []byte, _ error) {
		if rows := address(nil, schema.FirstUserID, nil); bytes.Compare(start, rows) < 0 {
			end = rows
		}
		return pebble.SpanPolicy{}, end, nil
	}
	// Small files keep compactions short. They grow only where there would be too many to keep open.
	options.TargetFileSizes = [...]int64{16 << 20, 16 << 20, 16 << 20, 128 << 20, 256 << 20, 512 << 20, 1 << 30}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // the other levels inherit it
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	if err := checkFormat(config.Dir, options.Clone()); err != nil {
		return nil, err
	}
	opened, err := pebble.Open(config.Dir, options)
	if err != nil {
		return nil, fmt.Errorf("open %s (millrace repair rebuilds a damaged store from the log): %w", config.Dir, err)
	}
	db := &DB{Reader: Reader{opened, newSweeper(opened, config.Logger)}, pebble: opened, dir: config.Dir}
	if _, err := db.Remember("format", strconv.Itoa(formatVersion)); err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return db, nil
}

// checkFormat refuses a store of a later format before Pebble could begin to compact it.
func checkFormat(dir string, options *pebble.Options) error {
	options.ReadOnly = true
	opened, err := pebble.Open(dir, options)
	if err != nil {
		return nil //nolint:nilerr // the store is new, or opening it for good names the cause
	}
	format, err := Reader{source: opened}.Note("format")
	if format != nil && string(format) != strconv.Itoa(formatVersion) {
		err = fmt.Errorf("%s has format %s and this Millrace reads %d: %w", dir, format, formatVersion, ErrNewer)
	}
	return errors.Join(err, opened.Close())
}

// Remember returns the note with the given name, which it first sets to value if there is none.
func (db *DB) Remember(name, value string) (string, error) {
	stored, err := db.Get(notes, schema.Key(name))
	if err != nil || stored != nil {
		return string(stored), err
	}
	batch := db.NewBatch()
	batch.SetNote(name, []byte(value))
	return value, batch.Commit()
}

// BelongTo ties the store to a database, and refuses one that was built from another's log.
func (db *DB) BelongTo(database string) error {
	owner, err := db.Remember("database", database)
	if err == nil && owner != database {
		return fmt.Errorf("%s was built from another log than this one. If the log was lost or replaced, this directory "+
			"may hold the only copy of the data, which millrace repair can recover; if not, delete it to rebuild it", db.dir)
	}
	return err
}

// Flush makes everything committed so far survive a crash.
func (db *DB) Flush() error { return db.pebble.Flush() }

// Close flushes the store, which Pebble's Close does not, and closes it.
func (db *DB) Close() error {
	db.sweeper.close()
	return errors.Join(db.pebble.Flush(), db.pebble.Close())
}

// Size estimates the bytes on disk of a span of a space. It does not see the latest writes.
func (db *DB) Size(space schema.ID, span schema.Span) (uint64, error) {
	return db.pebble.EstimateDiskUsage(address(nil, space, span.Start), address(nil, space, span.End))
}

// Snapshot is the store at one moment.
type Snapshot struct {
	Reader
	snapshot *pebble.Snapshot
}

// Snapshot pins the store's present state until it is closed.
func (db *DB) Snapshot() Snapshot {
	snapshot := db.pebble.NewSnapshot()
	return Snapshot{Reader{snapshot, db.sweeper}, snapshot}
}

// Close releases the snapshot.
func (s Snapshot) Close() { _ = s.snapshot.Close() } // it always returns nil

// Reader reads a store or a snapshot of one.
type Reader struct {
	source  pebble.Reader
	sweeper *sweeper
}

// Get returns a copy of a row, or nil.
func (r Reader) Get(space schema.ID, key schema.Key) ([]byte, error) {
	value, closer, err := r.source.Get(address(make([]byte, 0, spaceLen+len(key)), space, key))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, nameDamage(err)
	}
	return bytes.Clone(value), closer.Close()
}

// nameDamage lets a read that met a bad block go on to another replica.
func nameDamage(err error) error {
	if err != nil && pebble.IsCorruptionError(err) {
		cause, _, _ := strings.Cut(err.Error(), "\n") // the rest is for Pebble
		return op.Errorf(op.Damaged, "A stored copy is damaged, and millrace repair can rebuild it: %s", cause)
	}
	return err
}

const spaceLen = 4

func address(dst []byte, space schema.ID, key schema.Key) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(space)), key...)
}

type pebbleLogger struct{ *slog.Logger }

// corruption replaces Pebble's default, which ends the process. The read that met it fails instead.
func (l pebbleLogger) corruption(info pebble.DataCorruptionInfo) {
	l.Error("a file is damaged", "path", info.Path, "error", info.Details.Error())
}

func (l pebbleLogger) Infof(format string, args ...any)  { l.Debug(fmt.Sprintf(format, args...)) }
func (l pebbleLogger) Errorf(format string, args ...any) { l.Error(fmt.Sprintf(format, args...)) }
func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	os.Exit(1)
}
