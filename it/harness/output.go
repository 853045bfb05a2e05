package harness

import (
	"strings"
	"sync"
)

// output collects what a process prints while tests read it.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) size() int { return len(o.since(0)) }

func (o *output) since(offset int) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()[offset:]
}

// tail is since, cut to a size that leaves the failure itself readable.
func (o *output) tail(offset int) string {
	const limit = 64 << 10
	text := o.since(offset)
	if len(text) > limit {
		return "[...]" + text[len(text)-limit:]
	}
	return text
}
