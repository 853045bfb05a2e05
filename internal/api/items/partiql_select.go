package items

import (
	"context"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/partiql"
	"github.com/millrace-db/millrace/internal/schema"
)

// selection reads one page of a SELECT, range by range.
type selection struct {
	items op.Items
	from  source
	plan  partiql.Plan
	read  op.Read // its limits count down as the page fills
}

func (s *service) runSelect(ctx context.Context, call *api.Call, st *statement, meter *meter) (rows, error) {
	sel, err := s.planSelect(ctx, call, st)
	if err != nil {
		return rows{}, err
	}
	var cursor partiql.Cursor
	if st.nextToken != nil {
		if cursor, err = st.parsed.Resume(sel.from.Table, &sel.plan, *st.nextToken); err != nil {
			return rows{}, err
		}
	}
	if len(sel.plan.Ranges) == 0 {
		meter.page(sel.from.target, sel.from.index, op.Page{}, st.consistent)
	}
	var result rows
	for full := false; cursor.Finished < len(sel.plan.Ranges); {
		if full {
			result.nextToken = st.parsed.Token(sel.from.Table, cursor)
			break
		}
		page, err := sel.next(ctx, &cursor)
		if err != nil {
			return rows{}, err
		}
		meter.page(sel.from.target, sel.from.index, page, st.consistent)
		for _, it := range page.Items {
			result.items = append(result.items, st.parsed.Row(it))
		}
		sel.read.Limit -= page.Scanned
		sel.read.MaxBytes -= page.Bytes + page.FetchedUnits*op.ReadUnitBytes
		full = page.LastKey.Exists() || sel.read.Limit <= 0 || sel.read.MaxBytes <= 0
	}
	return result, nil
}

// next reads on from the cursor, within one range, and advances it.
func (sel *selection) next(ctx context.Context, cursor *partiql.Cursor) (page op.Page, err error) {
	read := sel.read
	switch read.Span = sel.plan.Remainder(*cursor); {
	case read.Span.Empty():
	case sel.plan.Ranges[cursor.Finished].Single:
		page, err = sel.get(ctx, read.Span.Start)
	default:
		page, err = sel.items.Read(ctx, read)
	}
	if page.LastKey.Exists() {
		cursor.After = sel.from.RowKey(sel.from.index, page.LastKey)
	}
	if !page.LastKey.Exists() || sel.plan.Remainder(*cursor).Empty() {
		*cursor = partiql.Cursor{Finished: cursor.Finished + 1}
	}
	return page, err
}

func (sel *selection) get(ctx context.Context, key schema.Key) (op.Page, error) {
	it, err := sel.items.Get(ctx, op.Get{Table: sel.read.Table, Key: key, Consistent: sel.read.Consistent})
	if err != nil || !it.Exists() {
		return op.Page{}, err
	}
	page := op.Page{Scanned: 1, Bytes: it.Size()}
	if sel.plan.Filter.Holds(it) {
		page.Items = []item.Item{it}
	}
	return page, nil
}

func (s *service) planSelect(ctx context.Context, call *api.Call, st *statement) (sel selection, err error) {
	sel.items = s.db
	if err := st.resolve(ctx, sel.items); err != nil {
		return sel, err
	}
	if sel.from, err = st.source(); err != nil {
		return sel, err
	}
	if sel.plan, err = st.parsed.Plan(sel.from.Table, sel.from.index); err != nil {
		return sel, err
	}
	if sel.read, err = s.newRead(call, sel.from, schema.Span{}, st.consistent); err != nil {
		return sel, err
	}
	sel.read.Filter, sel.read.Reverse = sel.plan.Filter, sel.plan.Reverse
	if sel.read.Limit, sel.read.MaxBytes = math.MaxInt32, op.MaxPageBytes; st.pageLimit != nil {
		sel.read.Limit = *st.pageLimit
	}
	if sel.read.Projection, err = expr.AttributesToGet(slices.Compact(slices.Sorted(st.parsed.Columns()))); err != nil {
		return sel, err
	}
	if sel.from.partial() {
		err = sel.reachPastIndex(st.parsed.Columns())
	}
	return sel, err
}

// source finds the table or the index that a SELECT reads.
func (st *statement) source() (source, error) {
	if st.parsed.Index == "" {
		return source{target: st.target}, nil
	}
	x := st.target.Index(st.parsed.Index)
	err := partiql.CheckIndex(x)
	switch {
	case err != nil:
	case x.Kind != schema.Local && st.consistent:
		err = item.Invalid("Strongly consistent read is not supported on Global Secondary Indexes")
	case x.Backfilling:
		err = item.Invalid("Cannot read from backfilling global secondary index: " + x.Name)
	}
	return source{st.target, x}, err
}

// reachPastIndex deals with the attributes that an index does not hold. A local index fetches such
// columns from the table. Nothing is fetched for a filter.
func (sel *selection) reachPastIndex(columns iter.Seq[string]) error {
	x, unprojected := sel.from.index, sel.from.lacks(columns)
	if sel.read.Fetch = len(unprojected) > 0; sel.read.Fetch && x.Kind != schema.Local {
		return item.Invalidf(item.BadParameter+"Global secondary index %s does not project [%s]", x.Name, strings.Join(unprojected, ", "))
	}
	if !sel.plan.Keyed {
		return nil
	}
	if unprojected = sel.from.lacks(sel.plan.Filter.Attributes()); len(unprojected) > 0 {
		slices.Sort(unprojected)
		return item.Invalidf(item.BadParameter+"Secondary index %s does not project one or more filter attributes: [%s]",
			x.Name, strings.Join(slices.Compact(unprojected), ", "))
	}
	return nil
}
