package harness

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
)

// LoadKey is the key of a table that takes a Load. Its items also have "version" (N), "payload" (S) and,
// most of the time, "team" (S).
const LoadKey = "pk:S sk:N"

// NewLoadTable creates a table for a Load, with indexes of each kind.
func (c *Client) NewLoadTable() *Table {
	c.t.Helper()
	return c.NewTable(LoadKey,
		GSI("by_team", "team:S version:N"),
		GSI("by_version", "version:N", "KEYS_ONLY"),
		LSI("local", "pk:S team:S", "version"),
	)
}

// Load puts, updates, deletes and consistently reads items from several goroutines while a test causes faults.
//
// Each key has one worker, so its right value is always known and every answer is checked against it. A write
// that fails may or may not have happened, even later: its key is never used again, and may end with either value.
type Load struct {
	table    *Table
	workers  []*worker
	stopping atomic.Bool
	running  sync.WaitGroup

	bursty   bool
	advanced atomic.Pointer[time.Time] // when Advance last looked
}

// StartLoad starts a load on an empty table with LoadKey, through the table's client.
func (tb *Table) StartLoad() *Load { return tb.startLoad(false) }

// StartBurstyLoad is StartLoad for a test that often waits for leases and restarts. The load runs at full speed only
// during Advance and for a moment after, when the test causes its fault, and otherwise leaves the machine to others.
func (tb *Table) StartBurstyLoad() *Load { return tb.startLoad(true) }

func (tb *Table) startLoad(bursty bool) *Load {
	const workers = 8
	l := &Load{table: tb, bursty: bursty}
	l.advanced.Store(new(time.Now()))
	for id := range workers {
		w := &worker{id: id, table: tb, random: rand.New(rand.NewPCG(1, uint64(id)))}
		l.workers = append(l.workers, w)
		l.running.Go(func() { w.run(l.next) })
	}
	tb.client.t.Cleanup(l.Stop)
	return l
}

// next waits until a worker's next request is due, and reports whether there is to be one.
func (l *Load) next() bool {
	const burst, pause = 200 * time.Millisecond, 25 * time.Millisecond
	if l.bursty && time.Since(*l.advanced.Load()) > burst {
		time.Sleep(pause)
	}
	return !l.stopping.Load()
}

// Advance waits until every worker has had n more writes acknowledged.
func (l *Load) Advance(n int64) {
	t := l.table.client.t
	t.Helper()
	targets := make([]int64, len(l.workers))
	for i, w := range l.workers {
		targets[i] = w.acknowledged.Load() + n
	}
	Eventually(t, func() error {
		l.advanced.Store(new(time.Now()))
		for i, w := range l.workers {
			if w.acknowledged.Load() < targets[i] {
				return fmt.Errorf("worker %d is not getting its writes through; last failure: %v", i, w.lastFailure.Load())
			}
		}
		return nil
	})
}

// LongestStall returns the longest wait of a worker from one acknowledged write to the next, since the last call.
func (l *Load) LongestStall() time.Duration {
	var longest int64
	for _, w := range l.workers {
		longest = max(longest, w.longestStall.Swap(0))
	}
	return time.Duration(longest).Round(time.Millisecond)
}

// Stop lets the requests in flight finish, and sends no more.
func (l *Load) Stop() {
	l.stopping.Store(true)
	l.running.Wait()
}

// Failures stops the load and returns the errors of all its requests that failed.
func (l *Load) Failures() []error {
	l.Stop()
	var failures []error
	for _, w := range l.workers {
		failures = append(failures, w.failures...)
	}
	return failures
}

// Verify stops the load and requires that no answer was wrong, that the table holds every acknowledged write and
// nothing that was not written, and that its indexes match it. The client must read indexes strongly.
func (l *Load) Verify(client *Client) {
	t := client.t
	t.Helper()
	l.Stop()
	table := l.table.Via(client)
	stored := map[string]Item{}
	for _, item := range table.Items() {
		key := Format(Pick(item, []string{"pk", "sk"}))
		require.NotContains(t, stored, key, "a scan returned one key twice")
		stored[key] = item
	}
	var wrong []error
	for _, w := range l.workers {
		wrong = append(wrong, w.wrongAnswers...)
		for _, r := range w.records {
			got := stored[Format(r.key)]
			delete(stored, Format(r.key))
			if err := r.check("final scan", got); err != nil {
				wrong = append(wrong, err)
			}
		}
	}
	require.NoError(t, errors.Join(wrong...))
	require.Empty(t, stored, "items that no one wrote")
	table.RequireIndexesMatch()
}

// record is what a worker knows of one key.
type record struct {
	key Item
	// values holds the last acknowledged value, nil for none, and then that of an unacknowledged write, if any.
	values []Item
}

func (r *record) check(source string, got Item) error {
	if allowed := FormatAll(r.values); !slices.Contains(allowed, Format(got)) {
		return fmt.Errorf("%s of %s gave %s, want one of %s", source, Format(r.key), Format(got), allowed)
	}
	return nil
}
