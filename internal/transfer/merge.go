package transfer

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/millrace-db/millrace/internal/item"
)

const (
	mergeBytes   = 16 << 20 // of buffers, shared among the runs
	maxRunBuffer = 128 << 10
)

// merge puts the latest item of each key in a spool's runs, in key order.
func merge(runs []io.Reader, put func(item.Item) error) error {
	var open cursors
	for order, run := range runs {
		c := &cursor{order: order, run: bufio.NewReaderSize(run, min(mergeBytes/len(runs), maxRunBuffer))}
		if err := c.readKey(); err != nil {
			return unreadableRun(err)
		} else if c.next != nil {
			heap.Push(&open, c)
		}
	}
	for last := []byte(nil); len(open) > 0; {
		c := open[0]
		repeated := bytes.Equal(c.next.key(), last)
		last = append(last[:0], c.next.key()...)
		it, err := c.take()
		if err != nil {
			return unreadableRun(err)
		}
		if c.next == nil {
			heap.Pop(&open)
		} else {
			heap.Fix(&open, 0)
		}
		if repeated {
			continue
		}
		if err := put(it); err != nil {
			return err
		}
	}
	return nil
}

func unreadableRun(err error) error {
	return fmt.Errorf("read the checked items back from %s: %w", os.TempDir(), err)
}

// cursor is a place in a run. It holds a key but not its item, so that thousands can be open at once.
type cursor struct {
	order int // of the run
	run   *bufio.Reader
	next  record // up to the end of its key; nil at the end of the run
}

func (c *cursor) readKey() error {
	header, err := c.run.Peek(recordHeader)
	if len(header) == 0 && errors.Is(err, io.EOF) {
		c.next = nil
		return nil
	} else if err != nil {
		return err
	}
	size := record(header).keyEnd()
	c.next = slices.Grow(c.next[:0], size)[:size]
	_, err = io.ReadFull(c.run, c.next)
	return err
}

// take returns the item of the key in hand, and moves on.
func (c *cursor) take() (item.Item, error) {
	it := make(item.Item, c.next.itemSize())
	if _, err := io.ReadFull(c.run, it); err != nil {
		return nil, err
	}
	return it, c.readKey()
}

// cursors is a heap with the lowest key, and then the latest run, on top.
type cursors []*cursor

func (h cursors) Len() int      { return len(h) }
func (h cursors) Swap(a, b int) { h[a], h[b] = h[b], h[a] }
func (h cursors) Less(a, b int) bool {
	return cmp.Or(bytes.Compare(h[a].next.key(), h[b].next.key()), h[b].order-h[a].order) < 0
}
func (h *cursors) Push(c any) { *h = append(*h, c.(*cursor)) }
func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
