package items

import (
	"context"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

func (s *service) scan(ctx context.Context, call *api.Call) error {
	var r request
	if err := r.accept(call.Body, paging|scanFilter|segment|totalSegments); err != nil {
		return err
	}
	span, err := r.segmentSpan()
	if err != nil {
		return err
	}
	items, err := s.view(call)
	if err != nil {
		return err
	}
	from, err := open(ctx, items, &r)
	if err != nil {
		return err
	}
	if r.has(exclusiveStartKey) {
		cursor, err := from.cursor(r.item)
		if err != nil {
			return err
		}
		if !span.Contains(cursor) {
			return item.Invalidf("The provided starting key is invalid: Invalid ExclusiveStartKey. "+
				"Please use ExclusiveStartKey with correct Segment. TotalSegments: %d Segment: %d", r.totalSegments, r.segment)
		}
		span = span.After(cursor, false)
	}
	return s.readPage(ctx, call, items, &r, from, span.Intersect(from.scanSpan(r.condition)))
}

func (r *request) segmentSpan() (span schema.Span, err error) {
	switch {
	case !r.has(segment | totalSegments):
		span = schema.Everything()
	case !r.has(totalSegments):
		err = item.Invalid("The TotalSegments parameter is required but was not present in the request when Segment parameter is present")
	case !r.has(segment):
		err = item.Invalid("The Segment parameter is required but was not present in the request when parameter TotalSegments is present")
	case r.segment >= r.totalSegments:
		err = item.Invalid("The Segment parameter is zero-based and must be less than parameter TotalSegments")
	default:
		span = schema.Segment(int(r.segment), int(r.totalSegments))
	}
	return span, err
}

// scanSpan returns the rows that may pass a filter: all, unless they lie in the order of a
// partition key that the filter bounds.
func (from source) scanSpan(filter *expr.Condition) schema.Span {
	if !from.Ranged || from.index != nil && from.index.Kind != schema.Local {
		return schema.Everything()
	}
	span, hash := from.RangedSpan(schema.Bounds{}), from.Key.Hash[0]
	for _, term := range filter.Terms() {
		if term.Attribute == hash.Name && checkOperands(&term, hash, schema.MaxHashKeySize) == nil {
			span = span.Intersect(from.RangedSpan(schema.BoundsOf(&term)))
		}
	}
	return span
}
