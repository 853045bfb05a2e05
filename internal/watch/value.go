// Package watch lets goroutines wait for one another's progress.
//
// Invariants:
//  1. A waiter may skip values, but never misses the latest.
//  2. Every wait ends with its context, and whoever sets a value never waits for those who watch it.
package watch

import (
	"context"
	"sync/atomic"
	"time"
)

// Value is a variable whose changes can be awaited. Reading it takes no
// lock, so what it holds must not be modified once set.
type Value[T any] struct {
	current atomic.Pointer[version[T]]
}

type version[T any] struct {
	value    T
	replaced chan struct{}
}

// NewValue returns a Value that holds initial.
func NewValue[T any](initial T) *Value[T] {
	v := new(Value[T])
	v.current.Store(&version[T]{initial, make(chan struct{})})
	return v
}

// Get returns the current value.
func (v *Value[T]) Get() T { return v.current.Load().value }

// Set replaces the value and wakes all who wait.
func (v *Value[T]) Set(value T) {
	close(v.current.Swap(&version[T]{value, make(chan struct{})}).replaced)
}

// Watch returns the current value and a channel that is closed when it is replaced.
func (v *Value[T]) Watch() (T, <-chan struct{}) {
	current := v.current.Load()
	return current.value, current.replaced
}

// Await returns the first value that it sees to meet the condition.
func (v *Value[T]) Await(ctx context.Context, met func(T) bool) (T, error) {
	for {
		value, replaced := v.Watch()
		if met(value) {
			return value, nil
		}
		select {
		case <-replaced:
		case <-ctx.Done():
			return value, context.Cause(ctx)
		}
	}
}

// AwaitFor is Await with a time limit, and reports whether the condition was met. It costs no
// timer if the condition is met already.
func (v *Value[T]) AwaitFor(ctx context.Context, limit time.Duration, met func(T) bool) (T, bool) {
	if value := v.Get(); met(value) {
		return value, true
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	value, err := v.Await(ctx, met)
	return value, err == nil
}

// Until returns a context that ends once the value meets the condition.
func (v *Value[T]) Until(ctx context.Context, met func(T) bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = v.Await(ctx, met) // either outcome ends the context
	}()
	return ctx, cancel
}
