//go:build cgo

package cli

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>

// Left alone, glibc gives each thread a heap that keeps what was freed in it, and Pebble's cache
// grows to over twice its size. This has to run before the runtime starts its threads.
__attribute__((constructor)) static void share_one_heap(void) {
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 1 << 20); // memtables go back to the system
}
#endif
*/
import "C"

// With cgo, Pebble takes its cache and memtables from the C allocator.
const cacheOutsideHeap = true
