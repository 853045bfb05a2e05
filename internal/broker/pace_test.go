package broker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The model is a heap that keeps each append for ten seconds, under logs that would append without rest.
func TestPacedAppendsFitTheHeap(t *testing.T) {
	const limit, others, frame, kept = 480e6, 80e6, 1e6, 10 * time.Second
	for _, logs := range []int{1, 4} {
		var pacer Pacer
		var held []time.Time
		start, appended := time.Now(), 0.0
		due := make([]time.Time, logs)
		for now := start; now.Sub(start) < time.Minute; now = now.Add(time.Millisecond) {
			for len(held) > 0 && now.Sub(held[0]) > kept {
				held = held[1:]
			}
			for i := range due {
				if now.Before(due[i]) {
					continue
				}
				held, appended = append(held, now), appended+frame
				live := others + frame*float64(len(held))
				require.Less(t, live, limit)
				due[i] = now.Add(pacer.pause(now, frame, live, limit))
			}
		}
		most := (limit - others) / kept.Seconds() * time.Minute.Seconds()
		require.Greater(t, appended, most/2)
	}
}

func TestARoomyHeapDelaysNothing(t *testing.T) {
	require.Zero(t, new(Pacer).Pause(16<<20)) // tests have no memory limit
}

func TestSmallWritesGoOnInAFullHeap(t *testing.T) {
	pacer, now := new(Pacer), time.Now()
	require.Equal(t, longestPause, pacer.pause(now, 4e6, 500e6, 480e6))
	require.Zero(t, pacer.pause(now, 500, 500e6, 480e6))
}
