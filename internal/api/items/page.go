package items

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// The values of Select.
const (
	selectAll       = "ALL_ATTRIBUTES"
	selectProjected = "ALL_PROJECTED_ATTRIBUTES"
	selectSpecific  = "SPECIFIC_ATTRIBUTES"
	selectCount     = "COUNT"
)

// Where a user chooses between strong and eventual reads of a global index.
const (
	indexReadsTag   = "millrace:index-reads"
	indexReadHeader = "X-Millrace-Index-Read"
)

// source is the table, or the index of it, that a Query or Scan reads.
type source struct {
	target
	index *schema.Index // nil for the table itself
}

// open checks what Query and Scan have in common, and finds what they read.
func open(ctx context.Context, items Reader, r *request) (source, error) {
	if err := r.checkSelect(); err != nil {
		return source{}, enveloped(err)
	}
	if err := r.compile(); err != nil {
		return source{}, err
	}
	table, err := resolve(ctx, items, r.table)
	if err != nil || !r.has(indexName) {
		return source{target: table}, err
	}
	switch x := table.Index(r.index); {
	case x == nil:
		err = item.Invalid("The table does not have the specified index: " + r.index)
	case x.Kind != schema.Local && r.consistent:
		err = item.Invalid("Consistent reads are not supported on global secondary indexes")
	case x.Backfilling:
		err = item.Invalid("Cannot read from backfilling global secondary index: " + r.index)
	default:
		return source{table, x}, nil
	}
	return source{}, err
}

func (r *request) checkSelect() error {
	switch projection := r.given & (projectionExpression | attributesToGet); {
	case r.selection == selectSpecific && projection == 0:
		return item.Invalid("Must specify the AttributesToGet or ProjectionExpression when choosing to get SPECIFIC_ATTRIBUTES")
	case r.selection == selectCount && projection != 0:
		return item.Invalidf("Cannot specify the %s when choosing to get only the Count", projection)
	case r.has(selectMember) && r.selection != selectSpecific && projection != 0:
		return item.Invalidf("Cannot specify the %s when choosing to get %s", projection, r.selection)
	case r.selection == selectProjected && !r.has(indexName):
		return item.Invalid("ALL_PROJECTED_ATTRIBUTES can be used only when Querying using an IndexName")
	}
	return nil
}

// newRead returns the operation that reads a span of the source, as strongly as the call asks.
func (s *service) newRead(call *api.Call, from source, span schema.Span, consistent bool) (op.Read, error) {
	read := op.Read{Table: from.Ref(), Span: span, Consistent: consistent}
	strong := s.options.StrongIndexReads
	if tag := from.Tags[indexReadsTag]; tag == "strong" || tag == "eventual" {
		strong = tag == "strong"
	}
	if header := call.Header.Peek(indexReadHeader); len(header) > 0 {
		if strong = string(header) == "strong"; !strong && string(header) != "eventual" {
			return read, item.Invalid(indexReadHeader + " must be strong or eventual")
		}
	}
	if x := from.index; x != nil {
		read.Index = x.ID
		if x.Kind == schema.Global {
			read.Consistent = strong
		}
	}
	return read, nil
}

// cursor returns the key of the row that an ExclusiveStartKey names.
func (from source) cursor(start item.Item) (schema.Key, error) {
	if start.Len() != len(from.KeyNames(from.index)) || from.Key.Check(start) != nil || from.KeyOf(from.index).Check(start) != nil {
		return nil, item.Invalid("The provided starting key is invalid")
	}
	return from.RowKey(from.index, start), nil
}

// partial reports whether the source holds only some attributes of its items.
func (from source) partial() bool {
	return from.index != nil && from.index.Projection != schema.ProjectAll
}

// lacks lists those of the attributes that a partial source does not hold.
func (from source) lacks(attributes iter.Seq[string]) []string {
	held := append(from.KeyNames(from.index), from.index.Included...)
	return slices.DeleteFunc(slices.Collect(attributes), func(name string) bool { return slices.Contains(held, name) })
}

// mustFetch reports whether a read wants attributes that its source does not hold. A local index
// fetches them from the table, and a global one cannot.
func (from source) mustFetch(all bool, projection *expr.Projection) (bool, error) {
	if !from.partial() || !all && projection == nil {
		return false, nil
	}
	switch x, lacking := from.index, from.lacks(projection.Attributes()); {
	case x.Kind == schema.Local:
		return all || len(lacking) > 0, nil
	case all:
		return false, item.Invalidf(item.BadParameter+"Select type ALL_ATTRIBUTES is not supported for global secondary index %s "+
			"because its projection type is not ALL", x.Name)
	case len(lacking) > 0:
		return false, item.Invalidf(item.BadParameter+"Global secondary index %s does not project [%s]", x.Name, strings.Join(lacking, ", "))
	}
	return false, nil
}

// readPage reads one page of a span, and writes the reply to a Query or Scan.
func (s *service) readPage(ctx context.Context, call *api.Call, items Reader, r *request, from source, span schema.Span) error {
	read, err := s.newRead(call, from, span, r.consistent)
	if err != nil {
		return err
	}
	read.Reverse, read.Limit, read.CountOnly = r.reverse, int(r.limit), r.selection == selectCount
	read.Filter, read.Projection = r.condition, r.projection
	if read.Fetch, err = from.mustFetch(r.selection == selectAll, r.projection); err != nil {
		return err
	}
	if from.index != nil && items != Reader(s.db) {
		return item.Invalid(api.AsOfHeader + " applies only to a table, not to its indexes")
	}
	var page op.Page
	if !span.Empty() {
		if page, err = items.Read(ctx, read); err != nil {
			return err
		}
	}
	meter := newMeter(r.returnCapacity)
	meter.page(from.target, from.index, page, r.consistent)

	w := &call.Reply
	w.ObjStart()
	if !read.CountOnly {
		itemsField(w, "Items", page.Items)
	}
	field(w, "Count")
	w.Int(page.Count)
	field(w, "ScannedCount")
	w.Int(page.Scanned)
	itemField(w, "LastEvaluatedKey", page.LastKey)
	meter.writeOne(w)
	w.ObjEnd()
	return nil
}
