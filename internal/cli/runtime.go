package cli

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/millrace-db/millrace/internal/node"
	"github.com/millrace-db/millrace/internal/placement"
)

// tuneRuntime fits the Go runtime to a service, wherever the user has not tuned it.
func tuneRuntime(config node.Config) {
	limit := config.Memory - node.ProgramBytes - config.Memory/10 // the runtime's limit is soft
	if cacheOutsideHeap {
		limit -= node.CacheBytes(config.Memory) * 9 / 8 // with the allocator's waste
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // garbage may use what memory is free
	}
	if os.Getenv("GOMAXPROCS") == "" && config.Role == placement.All {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1) // JetStream's fsync keeps one occupied
	}
}
