package log

import "context"

// Last returns the head of the last whole frame, or the zero Head if the log holds none. The answer
// may be stale.
func (l *Log) Last(ctx context.Context) (Head, error) {
	extent, err := l.Extent(ctx)
	if err != nil {
		return Head{}, err
	}
	for seq := extent.Last; seq >= extent.First; {
		m, err := l.message(ctx, seq)
		if err != nil || m.isLast() {
			return m.Head, err
		}
		seq -= uint64(m.part) + 1
	}
	return Head{}, nil
}
