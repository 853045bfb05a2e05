package schema

import (
	"slices"

	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
)

// Bounds limits one key attribute. An absent value is no limit.
type Bounds struct {
	Low, High         item.Value
	LowOpen, HighOpen bool       // the value itself is excluded
	Prefix            item.Value // begins_with
}

// BoundsOf returns the values of its attribute that a term admits.
func BoundsOf(term *expr.Term) Bounds {
	switch v := term.Values[0]; term.Op {
	case expr.Less, expr.LessOrEqual:
		return Bounds{High: v, HighOpen: term.Op == expr.Less}
	case expr.Greater, expr.GreaterOrEqual:
		return Bounds{Low: v, LowOpen: term.Op == expr.Greater}
	case expr.Between:
		return Bounds{Low: v, High: term.Values[1]}
	case expr.BeginsWith:
		return Bounds{Prefix: v}
	default:
		return Bounds{Low: v, High: v}
	}
}

// QuerySpan returns the rows of the table, or of its index x, that have the given hash values, whose
// leading range attributes equal the given values, and whose next range attribute is within bounds.
func (t *Table) QuerySpan(x *Index, hash, equal []item.Value, next Bounds) Span {
	return next.within(appendValues(t.appendPlacement(make(Key, 0, 64), x, hash), equal))
}

// RangedSpan returns the rows of a ranged table whose partition key is within bounds.
func (t *Table) RangedSpan(hash Bounds) Span { return hash.within(t.appendRangedPrefix(nil)) }

func (b Bounds) within(prefix Key) Span {
	prefix = slices.Clip(prefix)
	if len(b.Prefix) > 0 {
		return Prefixed(b.Prefix.AppendKeyPrefix(prefix))
	}
	span := Prefixed(prefix)
	if len(b.Low) > 0 {
		if span.Start = b.Low.AppendKey(prefix); b.LowOpen {
			span.Start = Prefixed(span.Start).End
		}
	}
	if len(b.High) > 0 {
		if span.End = b.High.AppendKey(prefix); !b.HighOpen {
			span.End = Prefixed(span.End).End
		}
	}
	return span
}
