//go:build !cgo

package cli

const cacheOutsideHeap = false
