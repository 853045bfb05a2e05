package placement

import (
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/partition"
)

// Forecast returns the steps that the policies would take under the given settings, round after
// round, if every split gave equal halves and nothing else changed.
func Forecast(state *catalog.State, view View, settings *Settings) ([]Step, error) {
	partitions := partitionLayout(state, view, settings)
	if partitions == nil {
		return nil, op.Errorf(op.Moved, "There is no plan while a partition is splitting, merging or unavailable")
	}
	partitions.frozen = false
	last := state.NextPartition - 1
	steps := partitions.play(policies[settings.Policy], func() Unit { last++; return Unit{Partition: last} })
	if ranges := rangeLayout(state, view, settings); ranges != nil {
		last := state.NextID - 1
		steps = append(steps, ranges.play(indexes, func() Unit { last++; return Unit{Range: last} })...)
	}
	return steps, nil
}

// play runs a policy on the layout alone until it rests.
func (l *layout) play(next policy, name func() Unit) (all []Step) {
	const mostRounds = 100
	for range mostRounds {
		byUnit := make(map[Unit]*piece, len(l.pieces))
		for _, p := range l.pieces {
			p.busy, byUnit[p.unit] = false, p
		}
		steps := next(l)
		if len(steps) == 0 {
			break
		}
		for _, step := range steps {
			l.pretend(step, byUnit[step.Unit], byUnit[step.With], name)
		}
		all = append(all, steps...)
	}
	return all
}

func (l *layout) pretend(step Step, p, other *piece, name func() Unit) {
	heir := func(span schema.Span, bytes uint64, rate float64) *piece {
		return &piece{
			unit: name(), index: p.index, span: span, holders: p.holders, standby: p.standby, born: l.now,
			Size: partition.Size{Bytes: bytes, Middle: span.Halfway()}, load: partition.Load{Peak: rate},
		}
	}
	switch step.Action {
	case Split:
		i, spans := slices.Index(l.pieces, p), halves(p.span, step.At)
		l.pieces = slices.Replace(l.pieces, i, i+1, heir(spans[0], p.Bytes/2, p.load.Peak/2), heir(spans[1], p.Bytes/2, p.load.Peak/2))
	case Merge:
		i := min(slices.Index(l.pieces, p), slices.Index(l.pieces, other))
		l.pieces = slices.Replace(l.pieces, i, i+2, heir(union(p.span, other.span), p.Bytes+other.Bytes, p.load.Peak+other.load.Peak))
	case Move:
		p.holders, p.standby = append(without(p.holders, step.From), step.To), step.From
	case Relieve:
		p.standby = step.To
	}
}
