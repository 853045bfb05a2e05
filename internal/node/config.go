package node

import (
	"log/slog"
	"time"

	"github.com/millrace-db/millrace/internal/placement"
)

// Config describes one process. The commands' flags explain the fields.
type Config struct {
	Role   placement.Role
	Data   string
	Memory int64
	Logger *slog.Logger

	Network    Network
	Partitions int
	Weight     float64
	Policy     string // of a new database; empty for the default

	StrongIndexReads bool
	IndexLag         time.Duration
	History          time.Duration
	HistoryBytes     uint64
	BucketRoot       string // a location for backup.OpenStore, or empty
}

// ProgramBytes is the part of a process's memory that its code takes.
const ProgramBytes = 56 << 20

// logBytes is what reading and writing logs takes in any process: whole blocks in JetStream, and prefetched messages.
const logBytes = 104 << 20

// CacheBytes is the part of a process's memory that goes to Pebble's block cache and memtables.
func CacheBytes(memory int64) int64 { return (memory - ProgramBytes - logBytes) * 2 / 5 }

// The other shares of Memory. What is left is for connections and garbage.
func (c *Config) memTableBytes() int64 { return min(c.Memory/32, 128<<20) }
func (c *Config) requestBytes() int64  { return c.Memory / 8 }
func (c *Config) fileBytes() uint64    { return uint64(c.Memory / 16) }
func (c *Config) recentBytes() int     { return int(c.Memory / 32) }
func (c *Config) queueBytes() int      { return int(min(c.Memory/256, 16<<20)) }
