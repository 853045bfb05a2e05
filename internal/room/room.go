// Package room refuses writes while a disk is nearly full. A write that really fails is much worse:
// JetStream then takes no more on that stream until it is restarted, and Pebble cannot flush.
//
// Invariants:
//  1. Writes are refused while a writer's own disk, or that of any log node, is within its reserve.
//  2. The reserve is left for what reads and recovery need: leases, the catalog, flushes and trims.
//  3. Writes go on by themselves once there is room.
package room

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"

	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/watch"
)

const (
	// The reserve is an eighth of a disk, up to this. It outlasts a flush of every memtable.
	largestReserve = 1 << 30
	measureEvery   = 100 * time.Millisecond
	// A shortage counts for this long after it was last seen, so that a log node that dies takes its own away.
	shortageLife = 10 * measureEvery
	subject      = "millrace.full"
)

// Guard knows whether any disk that matters is short of room.
type Guard struct {
	Logger *slog.Logger
	latest atomic.Pointer[shortage]
}

type shortage struct {
	err  error
	seen time.Time
}

// Err returns the refusal of a write, or nil.
func (g *Guard) Err() error {
	if s := g.latest.Load(); s != nil && time.Since(s.seen) < shortageLife {
		return s.err
	}
	return nil
}

// Run measures the directories' disks and listens to the log's nodes, until the context ends.
func (g *Guard) Run(ctx context.Context, conn *nats.Conn, owner string, dirs ...string) error {
	subscription, err := conn.Subscribe(subject, func(m *nats.Msg) { g.note(string(m.Data)) })
	if err != nil {
		return err
	}
	defer subscription.Unsubscribe() //nolint:errcheck // the connection is about to close
	return measure(ctx, owner, dirs, g.note)
}

func (g *Guard) note(text string) {
	if g.Err() == nil {
		g.Logger.Error("refusing writes", "cause", text)
	}
	g.latest.Store(&shortage{op.Errorf(op.Unavailable, "Nothing was written, because %s", text), time.Now()})
}

// Announce tells the writers whenever a log node's disk is short of room, until the context ends.
func Announce(ctx context.Context, conn *nats.Conn, owner, dir string) error {
	return measure(ctx, owner, []string{dir}, func(text string) {
		_ = conn.Publish(subject, []byte(text)) // it is said again in a moment
	})
}

func measure(ctx context.Context, owner string, dirs []string, short func(text string)) error {
	for more := true; more; more = watch.Sleep(ctx, measureEvery) {
		for _, dir := range dirs {
			disk, err := vfs.Default.GetDiskUsage(dir) // if it fails, so will the stores, and with a better message
			if reserve := min(disk.TotalBytes/8, largestReserve); err == nil && disk.AvailBytes < reserve {
				short(fmt.Sprintf("the disk of %s is nearly full: %s is free, and writes need %s", owner,
					humanize.IBytes(disk.AvailBytes), humanize.IBytes(reserve)))
			}
		}
	}
	return ctx.Err()
}
