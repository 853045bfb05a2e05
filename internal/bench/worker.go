package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
)

const (
	fullCheckEvery = 256 // replies; the first is always one of them
	watchedItems   = 100 // the lowest ids, whose updates are counted
)

// worker is one client: a connection, and the buffers from which it builds requests.
type worker struct {
	ctx   context.Context
	table *table
	data  *dataset
	conn  *conn
	sdk   *sdkClient // if set, it makes the point operations
	key   func() int

	body    []byte
	scratch []byte
	ids     []int
	cursor  []byte // where this worker's scan has got to
	replies int

	lastWrite int // an id, or -1
	updates   [watchedItems]int64
}

// newWorkers connects n clients, until ctx ends.
func (t *table) newWorkers(ctx context.Context, n int) ([]*worker, error) {
	workers := make([]*worker, n)
	for i := range workers {
		conn, err := dial(ctx, t.Server, t.config.Interface != RawHTTP)
		if err != nil {
			return nil, err
		}
		w := &worker{ctx: ctx, table: t, data: t.data, conn: conn, lastWrite: -1}
		random := rand.New(rand.NewPCG(rand.Uint64(), 0))
		w.key = func() int { return random.IntN(t.config.Items) }
		if t.config.Keys == Skewed {
			zipf := rand.NewZipf(random, 1.1, 1, uint64(t.config.Items-1))
			w.key = func() int { return int(zipf.Uint64()) }
		}
		if t.config.Interface == SDK {
			if w.sdk, err = newSDKClient(w); err != nil {
				return nil, err
			}
		}
		workers[i] = w
	}
	return workers, nil
}

// distinctKeys picks n ids, valid until the next call.
func (w *worker) distinctKeys(n int) []int {
	for w.ids = w.ids[:0]; len(w.ids) < n; {
		if id := w.key(); !slices.Contains(w.ids, id) {
			w.ids = append(w.ids, id)
		}
	}
	return w.ids
}

// begin starts a request whose text opens with before, the table's name, and after.
func (w *worker) begin(before, after string) []byte {
	return append(append(append(w.body[:0], before...), w.table.name...), after...)
}

// send completes a request and returns its reply.
func (w *worker) send(operation string, body []byte, end string) ([]byte, error) {
	w.body = append(body, end...)
	return w.conn.call(operation, w.body)
}

// sampled reports whether the reply in hand is due a full check.
func (w *worker) sampled() bool {
	w.replies++
	return w.replies%fullCheckEvery == 1
}

// check makes sure that a reply is long enough for count items. On a sample it also makes sure
// that it holds just that many, each intact, distinct and wanted.
func (w *worker) check(reply []byte, count int, wanted func(id int) bool) error {
	if len(reply) < count*w.data.size {
		return wrongReply(reply, "%d items", count)
	}
	if !w.sampled() {
		return nil
	}
	rows, err := w.data.readRows(reply)
	if err != nil {
		return err
	}
	seen := make(map[int]bool, count)
	for _, r := range rows {
		if seen[r.id] || !wanted(r.id) {
			return fmt.Errorf("got the item %s, which the request did not call for", appendKey(nil, r.id))
		}
		seen[r.id] = true
	}
	if len(rows) != count {
		return wrongReply(reply, "%d items", count)
	}
	return nil
}

func wrongReply(reply []byte, format string, args ...any) error {
	return fmt.Errorf("wanted %s, got %.300s", fmt.Sprintf(format, args...), string(reply))
}
