package broker

import (
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// fillTime sets the rate: that at which appends would take this long to fill what is left of the heap.
	fillTime = 4 * time.Second
	// mostSharers keeps a small append from waiting out the debt of large ones in other logs.
	mostSharers = 16
	// shortestPause lets small debts add up, since a sleep can overrun by a millisecond.
	shortestPause = 5 * time.Millisecond
	// longestPause is below the time for which a write waits before it is throttled.
	longestPause = time.Second
)

// Pacer keeps a JetStream in this process within the process's memory limit.
//
// JetStream holds a block for ten seconds if it was read while being written, as a change stream's
// is by any reader that keeps up. No setting shortens that, so only slower appends hold less.
// The zero Pacer is ready to use, and is shared by all logs.
type Pacer struct {
	mu        sync.Mutex
	paidUntil time.Time
}

// Pause returns how long a log should rest after an append of so many bytes.
func (p *Pacer) Pause(bytes int) time.Duration {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/gomemlimit:bytes"}}
	metrics.Read(heap)
	return p.pause(time.Now(), float64(bytes), float64(heap[0].Value.Uint64()), float64(heap[1].Value.Uint64()))
}

func (p *Pacer) pause(now time.Time, bytes, live, limit float64) time.Duration {
	if live <= limit/2 {
		return 0
	}
	left := max(limit*0.85-live, limit/50) // garbage needs some room, and small writes must go on
	p.mu.Lock()
	defer p.mu.Unlock()
	cost := time.Duration(float64(fillTime) * bytes / left)
	owed := min(max(0, p.paidUntil.Sub(now))+cost, longestPause)
	p.paidUntil = now.Add(owed)
	pause := min(owed, mostSharers*cost)
	if pause < shortestPause {
		return 0
	}
	return pause
}
