//go:build cgo

package cli

// With cgo, Pebble takes its cache and memtables from the C allocator.
const cacheOutsideHeap = true
