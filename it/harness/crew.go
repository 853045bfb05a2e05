package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// ErrWrong marks an answer that no fault can excuse. Any other error of a job is only a failed request.
var ErrWrong = errors.New("wrong answer")

// Wrongf returns an ErrWrong.
func Wrongf(format string, args ...any) error {
	return fmt.Errorf("%w at %s: %w", ErrWrong, time.Now().Format("15:04:05.000"), fmt.Errorf(format, args...))
}

// Crew repeats jobs in the background while a test causes faults.
type Crew struct {
	t       testing.TB
	seeds   *rand.Rand
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu          sync.Mutex
	successes   map[string]int
	lastFailure map[string]error
	wrong       []error
}

// NewCrew returns a crew whose workers make seeded choices.
func NewCrew(t testing.TB, seed uint64) *Crew {
	c := &Crew{t: t, seeds: rand.New(rand.NewPCG(seed, 0)), successes: map[string]int{}, lastFailure: map[string]error{}}
	c.ctx, c.cancel = context.WithCancel(t.Context())
	t.Cleanup(c.running.Wait)
	return c
}

// Go adds a worker that repeats a job, with pauses of the given mean. Workers may share a job's name.
func (c *Crew) Go(name string, pause time.Duration, job func(context.Context, *rand.Rand) error) {
	random := rand.New(rand.NewPCG(c.seeds.Uint64(), 0))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.successes[name] += 0
	c.running.Go(func() {
		for c.ctx.Err() == nil {
			c.note(name, job(c.ctx, random))
			time.Sleep(time.Duration(random.Int64N(int64(2 * pause))))
		}
	})
}

func (c *Crew) note(name string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err == nil:
		c.successes[name]++
	case errors.Is(err, ErrWrong):
		c.wrong = append(c.wrong, fmt.Errorf("%s: %w", name, err))
	default:
		c.lastFailure[name] = err
	}
}

// Successes returns how often each job has succeeded.
func (c *Crew) Successes() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.successes)
}

// Advance waits until the named jobs, or else all, have succeeded n more times, and requires that no answer has been wrong.
func (c *Crew) Advance(n int, names ...string) {
	c.t.Helper()
	before := c.Successes()
	maps.DeleteFunc(before, func(name string, _ int) bool { return names != nil && !slices.Contains(names, name) })
	Eventually(c.t, func() (stuck error) {
		c.requireRight()
		c.mu.Lock()
		defer c.mu.Unlock()
		for name, count := range before {
			if c.successes[name] < count+n {
				stuck = errors.Join(stuck, fmt.Errorf("%s makes no progress; last failure: %w", name, c.lastFailure[name]))
			}
		}
		return stuck
	})
}

// Stop abandons the requests in flight, and requires that no answer has been wrong.
func (c *Crew) Stop() {
	c.t.Helper()
	c.cancel()
	c.running.Wait()
	c.requireRight()
}

func (c *Crew) requireRight() {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	require.NoError(c.t, errors.Join(c.wrong[:min(len(c.wrong), 10)]...))
}

// AnyOf returns a random element.
func AnyOf[E any](random *rand.Rand, elements []E) E { return elements[random.IntN(len(elements))] }
