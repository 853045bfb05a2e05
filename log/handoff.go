package log

import (
	"bytes"
	"sync"
)

// handoffBytes is two of JetStream's blocks, so a tail that is further behind reads only finished ones.
const handoffBytes = 16 << 20

// Handoff passes acknowledged frames straight to the tails in the process that appended them. It suits
// a process that is its logs' only author. JetStream would keep each block in memory for ten seconds
// if it were read while being written.
//
// A frame is found by the hash of the one before, so a tail gets only what the log would have given it.
// The zero Handoff is ready to use, and a nil one passes nothing.
type Handoff struct {
	mu       sync.Mutex
	followed map[string]*followedLog
	frames   map[link]Frame
	oldest   []link
	size     int
}

// link is the place after a frame.
type link struct {
	log  string
	hash uint64
}

type followedLog struct {
	tails int
	end   uint64        // the hash of its latest frame
	grown chan struct{} // closed by the next; nil while the end is not known
}

func (h *Handoff) join(log string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.followed == nil {
		h.followed, h.frames = map[string]*followedLog{}, map[link]Frame{}
	}
	if h.followed[log] == nil {
		h.followed[log] = new(followedLog)
	}
	h.followed[log].tails++
}

func (h *Handoff) leave(log string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.followed[log].tails--; h.followed[log].tails == 0 {
		delete(h.followed, log)
	}
}

// offer keeps a copy of a frame if its log is being followed.
func (h *Handoff) offer(after link, frame Frame) {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	log := h.followed[after.log]
	if log == nil {
		return
	}
	frame.Body = bytes.Clone(frame.Body)
	h.size += weigh(frame) - weigh(h.frames[after])
	h.frames[after], h.oldest = frame, append(h.oldest, after)
	for ; h.size > handoffBytes; h.oldest = h.oldest[1:] {
		h.size -= weigh(h.frames[h.oldest[0]])
		delete(h.frames, h.oldest[0])
	}
	log.wake()
	log.end, log.grown = frame.Hash, make(chan struct{})
}

// doubt sends a log's tails to JetStream, where an append that failed may have left a frame.
func (h *Handoff) doubt(log string) {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if followed := h.followed[log]; followed != nil {
		followed.wake()
	}
}

func (l *followedLog) wake() {
	if l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
}

func weigh(frame Frame) int {
	const overhead = 256 // in the map and the queue
	if frame.Seq == 0 {
		return 0
	}
	return overhead + len(frame.Body)
}

// next returns the frame at a place in a log that the caller has joined, or the zero frame. If that
// is because the log ends there, the channel says when to ask again.
func (h *Handoff) next(after link) (Frame, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if log := h.followed[after.log]; log.end == after.hash {
		return Frame{}, log.grown
	}
	return h.frames[after], nil
}
