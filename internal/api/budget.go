package api

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
)

// budgetWait is how long a request queues for memory. SDKs retry only a few times and at once,
// so a burst is better absorbed here.
const budgetWait = time.Second

var errNoMemory = op.Errorf(op.Overloaded, "Too many large requests are in flight. Try again more slowly.")

// budget is the memory that exchanges share.
type budget struct {
	total int64
	free  *semaphore.Weighted
}

func newBudget(total int64) *budget { return &budget{total, semaphore.NewWeighted(total)} }

func (b *budget) release(bytes int64) {
	if bytes > 0 {
		b.free.Release(bytes)
	}
}

// shortfall returns how much more the exchange must draw to hold so many bytes. One that needs
// more than the whole budget runs alone.
func (x *exchange) shortfall(bytes int64) int64 {
	return min(bytes-lightBytes, x.server.budget.total) - x.held
}

// reserve makes room for a body of the given size, its decoded copy and the reply.
func (x *exchange) reserve(body int) error {
	need := 2*int64(body) + x.expected
	if int64(x.capacity()) > 2*(need+lightBytes) {
		x.dropIdleBuffers() // they would be memory that nobody counts
	}
	more, free := x.shortfall(need), x.server.budget.free
	if more <= 0 {
		return nil
	}
	if !free.TryAcquire(more) {
		// Waiting with memory in hand could leave everyone waiting for each other.
		x.dropIdleBuffers()
		x.server.budget.release(x.held)
		more, x.held = more+x.held, 0
		ctx, cancel := context.WithTimeout(x.server.ctx, budgetWait)
		defer cancel()
		if free.Acquire(ctx, more) != nil {
			return errNoMemory
		}
	}
	x.held += more
	return nil
}

// ExpectItems makes room for a reply of items that have just been read, before it is built. A burst
// of huge replies would otherwise all be built before the first had shown their size.
func (c *Call) ExpectItems(items []item.Item) error {
	const large = 1 << 20
	bytes := 0
	for _, it := range items {
		bytes += len(it)
	}
	x, reply := c.exchange, bytes/2*3 // base64 and JSON
	if x == nil || bytes < large {
		return nil
	}
	cost := int64(bytes + reply)
	x.target.usualReply.Store(max(cost, x.target.usualReply.Load()))
	if more := x.shortfall(int64(len(c.Body)) + cost); more > 0 {
		if !x.server.budget.free.TryAcquire(more) {
			return errNoMemory // waiting would keep the items in memory
		}
		x.held += more
	}
	c.Reply.Buf = slices.Grow(c.Reply.Buf, reply)
	return nil
}

// accountForReply corrects the reservation to the finished reply, which a slow client can pin for
// a while, and reports whether there is room for it. Up to twice the reservation always passes,
// so that work done under load is not thrown away for being a little above average.
func (x *exchange) accountForReply() bool {
	more := x.shortfall(int64(len(x.Body) + len(x.Reply.Buf)))
	switch {
	case more <= 0:
		x.server.budget.release(min(-more, x.held))
		x.held = max(x.held+more, 0)
	case x.server.budget.free.TryAcquire(more):
		x.held += more
	default:
		return more <= x.held+lightBytes
	}
	return true
}
