package schema

import "github.com/millrace-db/millrace/internal/expr"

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
