package placement

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
)

// The gaps between these thresholds are the hysteresis: nothing that one rule does meets the
// condition of its opposite.
const (
	// A piece with this part of the split size may be split to even out the services.
	divisibleSize = 16
	// Neighbours merge if together they have less than these parts of the split size and rate.
	mergeSize, mergeRate = 64, 8
	// rest is the least age of a piece that is merged for being small.
	rest = 10 * time.Minute
	// A service with this part more than its share is worth a split, and a gap of slack worth a move.
	overload, slack = 0.15, 0.05
)

// A policy returns the next steps towards its goal, which can all be under way at once, or none.
type policy func(*layout) []Step

var policies = map[string]policy{"fixed": fixed, "dynamic": dynamic, "proportional": proportional}

// fixed keeps a set number of partitions, dealt out by weight.
func fixed(l *layout) []Step {
	return first(l, growTo(l.Partitions), shrinkTo(l.Partitions, nil), deal, spreadStandbys)
}

// proportional keeps a set number of partitions for each writer.
func proportional(l *layout) []Step {
	total := 0.0
	for _, m := range l.members {
		total += max(1, math.Round(m.Weight*float64(l.PerWriter)))
	}
	count := int(min(total, MostPartitions))
	// After an operator's split or merge the count is theirs, for as long as its pin lasts.
	l.frozen = l.frozen || slices.ContainsFunc(l.pieces, func(p *piece) bool { return p.pinned[Split] || p.pinned[Merge] })
	return first(l, growTo(count), shrinkTo(count, nil), deal, spreadStandbys)
}

// dynamic follows size and load. Each partition has its own fsync, so it splits only where another
// writer could take a part.
func dynamic(l *layout) []Step {
	fewest := l.Partitions
	for _, pin := range l.Pins {
		if pin.Index == 0 && pin.Against == Merge && pin.Until.After(l.now) {
			fewest++ // or others would merge to make up for an operator's split
		}
	}
	if len(l.members) == 1 {
		return first(l, growTo(l.Partitions), shrinkTo(fewest, l.negligible))
	}
	return first(l, growTo(l.Partitions), splitLargeAndHot, splitOverloaded, balance, shrinkTo(fewest, l.negligible), spreadStandbys)
}

// indexes spreads whole index ranges, and splits one only if that leaves an indexer overloaded.
func indexes(l *layout) []Step {
	if len(l.members) <= copies {
		return shrinkTo(0, l.negligible)(l)
	}
	return first(l, balance, splitOverloaded, shrinkTo(0, l.negligible))
}

// first returns the steps of the first rule that has any.
func first(l *layout, rules ...policy) []Step {
	for _, rule := range rules {
		if steps := rule(l); len(steps) > 0 {
			return steps
		}
	}
	return nil
}

// split adds a step to those of this round, if it is allowed.
func (l *layout) split(steps []Step, p *piece, at schema.Key) []Step {
	full := p.index == 0 && len(l.pieces)+len(steps) >= MostPartitions
	if l.frozen || full || at == nil || !p.span.Divides(at) || !p.may(Split) {
		return steps
	}
	return append(steps, Step{Action: Split, Unit: p.unit, At: at})
}

func merge(host, guest *piece) Step {
	if guest.Bytes > host.Bytes {
		host, guest = guest, host
	}
	return Step{Action: Merge, Unit: host.unit, With: guest.unit}
}

// growTo splits the largest pieces until there are enough, taking from each writer in turn.
func growTo(count int) policy {
	return func(l *layout) (steps []Step) {
		if len(l.pieces) >= count {
			return nil
		}
		const discount = 0.8
		appeal, taken := map[*piece]float64{}, map[catalog.ServiceID]float64{}
		for _, p := range descending(l.pieces, l.bulk) {
			appeal[p] = l.bulk(p) * math.Pow(discount, taken[p.holders[0]])
			taken[p.holders[0]]++
		}
		for _, p := range descending(l.pieces, func(p *piece) float64 { return appeal[p] }) {
			if len(l.pieces)+len(steps) < count {
				steps = l.split(steps, p, p.anyMiddle())
			}
		}
		return steps
	}
}

// shrinkTo merges the smallest neighbours, of those that are fit if that is not nil, down to a count.
func shrinkTo(count int, fit func(a, b *piece) bool) policy {
	return func(l *layout) (steps []Step) {
		var pairs [][2]*piece
		for i := 1; i < len(l.pieces) && len(l.pieces) > count && !l.frozen; i++ {
			a, b := l.pieces[i-1], l.pieces[i]
			// A merge may move either piece.
			if a.index == b.index && a.may(Merge) && b.may(Merge) && a.may(Move) && b.may(Move) && (fit == nil || fit(a, b)) {
				pairs = append(pairs, [2]*piece{a, b})
			}
		}
		used := map[*piece]bool{}
		pairs = descending(pairs, func(pair [2]*piece) float64 { return -l.bulk(pair[0]) - l.bulk(pair[1]) })
		for _, pair := range pairs {
			if a, b := pair[0], pair[1]; !used[a] && !used[b] && len(l.pieces)-len(steps) > count {
				used[a], used[b], steps = true, true, append(steps, merge(a, b))
			}
		}
		return steps
	}
}

// negligible reports whether two pieces have been small and cold for long enough to become one.
func (l *layout) negligible(a, b *piece) bool {
	rested := func(p *piece) bool { return l.now.Sub(p.born) > rest || p.born.Before(l.Urged) }
	return a.Bytes+b.Bytes < l.SplitBytes/mergeSize && a.load.Peak+b.load.Peak < l.SplitRate/mergeRate && rested(a) && rested(b)
}

// hot reports whether a piece has been busy for some seconds, and still is.
func (l *layout) hot(p *piece) bool { return min(p.load.Rate, p.load.Peak) >= l.SplitRate }

// splitLargeAndHot bounds what a move or a rebuild must copy, and gives a hot key a partition of its own.
func splitLargeAndHot(l *layout) (steps []Step) {
	for _, p := range l.pieces {
		if edge := slices.IndexFunc(p.load.Edges, p.span.Divides); edge >= 0 && l.hot(p) {
			steps = l.split(steps, p, p.load.Edges[edge])
		} else if p.Bytes > l.SplitBytes {
			steps = l.split(steps, p, p.Middle)
		}
	}
	return steps
}

// splitOverloaded makes change for each service whose pieces are too big to hand over just its surplus.
func splitOverloaded(l *layout) (steps []Step) {
	chosen := map[*piece]bool{}
	for _, a := range l.accounts(l.cost) {
		small, surplus := 0.0, a.surplus()
		var smallest *piece
		for _, p := range descending(a.pieces, l.cost) {
			if l.cost(p) <= (1+2*overload)*surplus {
				small += l.cost(p)
			} else if l.middle(p) != nil {
				smallest = p
			}
		}
		if surplus > overload*a.share && small < surplus/2 && smallest != nil && !chosen[smallest] {
			chosen[smallest], steps = true, l.split(steps, smallest, l.middle(smallest))
		}
	}
	return steps
}

// middle returns where to divide a piece that is hot or large enough to be worth it, or nil.
func (l *layout) middle(p *piece) schema.Key {
	switch {
	case l.hot(p):
		return p.load.Middle
	case p.Bytes >= l.SplitBytes/divisibleSize && l.cost(p) < 2*l.bulk(p):
		return p.Middle
	}
	return nil
}

func descending[T any](all []T, measure func(T) float64) []T {
	return slices.SortedStableFunc(slices.Values(all), func(a, b T) int { return cmp.Compare(measure(b), measure(a)) })
}
