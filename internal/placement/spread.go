package placement

import (
	"cmp"
	"math"
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
)

// account is what one service holds, by some measure, against its fair share.
type account struct {
	Member
	pieces       []*piece
	total, share float64
	bulk         float64
}

func (a *account) surplus() float64 { return a.total - a.share }

func (l *layout) accounts(measure func(*piece) float64) []*account {
	accounts, byID := make([]*account, len(l.members)), map[catalog.ServiceID]*account{}
	var total, weight float64
	for i, m := range l.members {
		accounts[i] = &account{Member: m}
		byID[m.ID], weight = accounts[i], weight+m.Weight
	}
	for _, p := range l.pieces {
		for _, id := range p.holders {
			if a := byID[id]; a != nil {
				a.pieces, a.total, a.bulk, total = append(a.pieces, p), a.total+measure(p), a.bulk+l.bulk(p), total+measure(p)
			}
		}
	}
	for _, a := range accounts {
		a.share = total * a.Weight / weight
	}
	return accounts
}

// balance evens out the cost.
func balance(l *layout) []Step {
	return l.spread(l.cost, slack, func(from, to *account, p *piece) float64 {
		return math.Abs(l.cost(p) - min(from.surplus(), -to.surplus()))
	})
}

// deal evens out the number of pieces, and picks them so as to even out the bulk too.
func deal(l *layout) []Step {
	var mean float64
	for _, p := range l.pieces {
		mean += l.bulk(p) / float64(len(l.pieces))
	}
	return l.spread(one, 0, func(_, to *account, p *piece) float64 {
		return math.Abs(l.bulk(p) - (to.share*mean-to.bulk)/max(1, -to.surplus()))
	})
}

func one(*piece) float64 { return 1 }

// spreadStandbys keeps one writer from standing by for far more than its share, as the first to
// start would. Short of that, a standby is not worth copying.
func spreadStandbys(l *layout) []Step {
	const tolerated = 1.5
	standbys := layout{Settings: l.Settings, members: l.members}
	for _, p := range l.pieces {
		if p.busy {
			return nil
		}
		standbys.pieces = append(standbys.pieces, &piece{unit: p.unit, holders: []catalog.ServiceID{p.standby}, standby: p.holders[0]})
	}
	if !slices.ContainsFunc(standbys.accounts(one), func(a *account) bool { return a.total > tolerated*a.share+1 }) {
		return nil
	}
	steps := standbys.spread(one, 0, func(_, to *account, p *piece) float64 {
		if p.standby == to.ID { // its owner
			return math.Inf(1)
		}
		return 0
	})
	for i := range steps {
		steps[i].Action = Relieve
	}
	return steps
}

// misfit says how poorly a piece suits a move between two services. Infinity rules it out.
type misfit func(from, to *account, p *piece) float64

// spread fills each service that is below its share from those that are furthest above theirs. A
// piece moves at most once, and only if its new holder then has clearly less than its old one had.
func (l *layout) spread(measure func(*piece) float64, leastGap float64, misfit misfit) (steps []Step) {
	accounts := l.accounts(measure)
	m := market{measure, misfit, map[[2]*account][]*piece{}, map[*piece]bool{}}
	for _, a := range accounts {
		a.pieces = descending(a.pieces, measure)
	}
	pick := func(to *account) (*account, *piece) {
		// The tiny term settles ties in favour of the service with the most data.
		for _, from := range descending(accounts, func(a *account) float64 { return (a.total + a.bulk*1e-9) / a.Weight }) {
			if from.surplus() <= 0 || from.total/from.share-to.total/to.share <= leastGap {
				break
			}
			if p := m.take(from, to); p != nil {
				return from, p
			}
		}
		return nil, nil
	}
	for needy := slices.Clone(accounts); len(needy) > 0; {
		to := slices.MinFunc(needy, func(a, b *account) int { return cmp.Compare(a.surplus(), b.surplus()) })
		if to.surplus() >= 0 {
			break
		}
		from, p := pick(to)
		if p == nil {
			needy = slices.DeleteFunc(needy, func(a *account) bool { return a == to })
			continue
		}
		steps = append(steps, Step{Action: Move, Unit: p.unit, From: from.ID, To: to.ID})
		from.total, from.bulk = from.total-measure(p), from.bulk-l.bulk(p)
		to.total, to.bulk = to.total+measure(p), to.bulk+l.bulk(p)
	}
	return steps
}

// market chooses the pieces of one round of moves. A piece that is unfit for a pair of services is
// never offered between them again, so a round costs about as much as its pieces and its moves.
type market struct {
	measure func(*piece) float64
	misfit  misfit
	offers  map[[2]*account][]*piece // roughly largest first
	taken   map[*piece]bool
}

// take returns the piece with the least misfit among the largest that could move, or nil.
func (m market) take(from, to *account) (best *piece) {
	const margin, mostCompared = 1.25, 256
	offers, opened := m.offers[[2]*account{from, to}]
	if !opened {
		offers = slices.Clone(from.pieces)
	}
	least, unfit := math.Inf(1), 0
	for i := 0; i < len(offers) && i-unfit < mostCompared; i++ {
		p := offers[i]
		switch misfit := m.misfit(from, to, p); {
		case m.taken[p] || !p.may(Move) || slices.Contains(p.holders, to.ID) || math.IsInf(misfit, 1),
			(to.total+margin*m.measure(p))/to.Weight >= from.total/from.Weight:
			offers[i], unfit = offers[unfit], unfit+1
		case misfit < least, misfit == least && p.standby == to.ID: // a standby has the rows already
			best, least = p, misfit
		}
	}
	m.offers[[2]*account{from, to}], m.taken[best] = offers[unfit:], true
	return best
}
