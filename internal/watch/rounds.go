package watch

import (
	"context"
	"sync"
)

// Rounds shares a costly question among those who ask it at about the same time. Unlike with
// singleflight, a caller only gets an answer whose search began after it asked.
type Rounds[T any] struct {
	ask func() (T, error)

	mu      sync.Mutex
	next    *round[T] // not yet begun
	running bool
}

type round[T any] struct {
	done   chan struct{}
	answer T
	err    error
}

// NewRounds returns Rounds of ask, which must end by itself.
func NewRounds[T any](ask func() (T, error)) *Rounds[T] { return &Rounds[T]{ask: ask} }

// Ask returns the answer of the next round to begin.
func (r *Rounds[T]) Ask(ctx context.Context) (answer T, err error) {
	r.mu.Lock()
	if r.next == nil {
		r.next = &round[T]{done: make(chan struct{})}
	}
	mine := r.next
	if !r.running {
		r.running = true
		go r.run()
	}
	r.mu.Unlock()

	select {
	case <-mine.done:
		return mine.answer, mine.err
	case <-ctx.Done():
		return answer, context.Cause(ctx)
	}
}

func (r *Rounds[T]) run() {
	for {
		r.mu.Lock()
		current := r.next
		r.next, r.running = nil, current != nil
		r.mu.Unlock()
		if current == nil {
			return
		}
		current.answer, current.err = r.ask()
		close(current.done)
	}
}
