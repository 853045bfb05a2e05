package cli

import (
	"os"
	"runtime/debug"

	"github.com/millrace-db/millrace/internal/node"
)

// tuneCollector lets garbage use what memory is free, unless the user has tuned the runtime.
func tuneCollector(memory int64) {
	limit := memory * 7 / 8 // the rest is the program itself and what the runtime does not count
	if cacheOutsideHeap {
		limit -= node.CacheBytes(memory)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
}
