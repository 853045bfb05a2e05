package partiql

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// maxKeyedReads is DynamoDB's limit on the keys and key ranges of one SELECT.
const maxKeyedReads = 50

// Plan is how a SELECT reads its table or index.
type Plan struct {
	Ranges  []Range // disjoint, in the order in which they are read
	Reverse bool    // each range is read backwards
	Filter  *expr.Condition
	// Keyed is set if the WHERE clause as a whole, not just branch by branch, fixes the partition key.
	// DynamoDB then refuses to filter on what an index does not hold.
	Keyed bool
}

// Range is a run of rows.
type Range struct {
	schema.Span
	Single bool // Start is the key of a table's item, so a get reads the range

	partition item.Value
}

// Columns yields the top-level attributes in the SELECT list, in order. There are none for *.
func (s *Statement) Columns() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, c := range s.columns {
			if !yield(c.path[0].Name) {
				return
			}
		}
	}
}

// CheckIndex refuses an index that PartiQL cannot read.
func CheckIndex(x *schema.Index) error {
	switch {
	case x == nil:
		return item.Invalid("The table does not have the specified index")
	case len(x.Key.Hash) > 1 || len(x.Key.Range) > 1:
		return item.Invalid("PartiQL statements cannot be executed on tables with multi-attribute HASH keys or multi-attribute RANGE keys.")
	default:
		return nil
	}
}

// planner plans one SELECT.
type planner struct {
	table    *schema.Table
	index    *schema.Index
	key      schema.KeySchema
	names    keyNames
	branches []branch
}

// Plan plans a SELECT of the table, or of its index x, which has passed CheckIndex.
//
// DynamoDB reads by key only if every branch has one equality on the partition key and at most one
// term on the sort key, and has refusals for such statements alone. It scans for the others, where
// Millrace still reads no more than their terms allow.
func (s *Statement) Plan(table *schema.Table, x *schema.Index) (Plan, error) {
	if s.badColumn != nil {
		return Plan{}, s.badColumn
	}
	key := table.KeyOf(x)
	p := planner{table, x, key, namesOf(key), nil}
	if p.branches = []branch{{}}; s.where != nil {
		p.branches = p.names.branches(&s.where.Root)
	}
	keyed := !slices.ContainsFunc(p.branches, branch.isUnkeyed)
	regular := keyed && !slices.ContainsFunc(p.branches, branch.isIrregular)
	if regular {
		if err := p.checkValues(func(a schema.KeyAttribute, v item.Value, _ int) error { return checkKeyType(a, v) }); err != nil {
			return Plan{}, err
		}
	}
	descending, reverse, err := p.order(s, keyed)
	if err != nil {
		return Plan{}, err
	}
	ranges, overlapped := disjoin(p.ranges(keyed))
	if regular {
		if err := p.checkReads(overlapped); err != nil {
			return Plan{}, err
		}
	}
	slices.SortFunc(ranges, func(a, b Range) int {
		return cmp.Or(direct(item.Compare(a.partition, b.partition), descending), direct(bytes.Compare(a.Start, b.Start), reverse))
	})
	return Plan{ranges, reverse, s.where, regular && x != nil && p.fixesPartition(s.where)}, nil
}

func direct(comparison int, descending bool) int {
	if descending {
		return -comparison
	}
	return comparison
}

func (p *planner) fixesPartition(where *expr.Condition) bool {
	return slices.ContainsFunc(where.Conjuncts(), func(n *expr.Node) bool {
		terms := alternatives(n)
		return len(terms) > 0 && terms[0].Attribute == p.names.hash
	})
}

// checkValues applies a check to every value that a branch compares with a key attribute.
func (p *planner) checkValues(check func(a schema.KeyAttribute, v item.Value, maxSize int) error) error {
	for _, b := range p.branches {
		err := check(p.key.Hash[0], b.partition(), schema.MaxHashKeySize)
		for _, term := range b.sort {
			for _, v := range term.Values {
				err = cmp.Or(err, check(p.key.Range[0], v, schema.MaxRangeKeySize))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) checkReads(overlapped bool) error {
	if overlapped {
		return item.Invalid("Overlapping conditions with range keys are not supported in where clause")
	}
	if len(p.branches) > maxKeyedReads {
		return item.Invalid("Too many decomposed read operations for a given query.")
	}
	for _, b := range p.branches {
		if b.filtered != "" {
			return item.Invalid("Filter Expression can only contain non-primary key attributes: Primary key attribute: " + b.filtered)
		}
	}
	return p.checkValues(schema.KeyAttribute.Check)
}

// order returns the directions of the partitions, and of the rows within each.
func (p *planner) order(s *Statement, keyed bool) (descending, reverse bool, err error) {
	if len(s.order) == 0 {
		return false, false, nil
	}
	if s.where == nil {
		return false, false, item.Invalid("Must have WHERE clause in the statement when using ORDER BY clause.")
	}
	if !keyed {
		return false, false, item.Invalid("Must have at least one non-optional hash key condition in WHERE clause when using ORDER BY clause.")
	}
	for _, o := range slices.Backward(s.order) { // of two orderings by one attribute, the first decides
		switch name := o.path[0].Name; {
		case len(o.path) == 1 && name == p.names.hash:
			descending = o.descending
		case len(o.path) == 1 && name == p.names.sort:
			reverse = o.descending
		default:
			err = item.Invalidf("Attribute %s in ORDER BY clause must be part of the primary key", name)
		}
	}
	elsewhere := func(b branch) bool { return !item.Equal(b.partition(), p.branches[0].partition()) }
	if err == nil && s.order[0].path[0].Name != p.names.hash && slices.ContainsFunc(p.branches, elsewhere) {
		err = item.Invalid("Must have hash key in ORDER BY clause when more than one hash key condition specified in WHERE clause.")
	}
	return descending, reverse, err
}

// ranges returns the rows that each branch may select.
func (p *planner) ranges(keyed bool) []Range {
	inKeyOrder := p.table.Ranged && (p.index == nil || p.index.Kind == schema.Local)
	if !keyed && (!inKeyOrder || slices.ContainsFunc(p.branches, branch.hasNoHash)) {
		return []Range{{Span: schema.Everything()}}
	}
	ranges := make([]Range, 0, len(p.branches))
	for _, b := range p.branches {
		switch {
		case !fit(b.hash, p.key.Hash) || !fit(b.sort, p.key.Range): // no key has the type
		case keyed:
			ranges = append(ranges, p.partitionRange(b))
		default:
			ranges = append(ranges, Range{Span: narrow(schema.Everything(), b.hash, p.table.RangedSpan)})
		}
	}
	return slices.DeleteFunc(ranges, Range.Empty)
}

func (p *planner) partitionRange(b branch) Range {
	hash := []item.Value{b.partition()}
	within := func(bounds schema.Bounds) schema.Span { return p.table.QuerySpan(p.index, hash, nil, bounds) }
	wholeKey := len(p.key.Range) == 0 || len(b.sort) == 1 && b.sort[0].Op == expr.Equal
	return Range{narrow(within(schema.Bounds{}), b.sort, within), p.index == nil && wholeKey, hash[0]}
}

func narrow(span schema.Span, terms []expr.Term, spanOf func(schema.Bounds) schema.Span) schema.Span {
	for i := range terms {
		span = span.Intersect(spanOf(schema.BoundsOf(&terms[i])))
	}
	return span
}

// fit reports whether the terms' values are of the type of the key's one attribute.
func fit(terms []expr.Term, key []schema.KeyAttribute) bool {
	return !slices.ContainsFunc(terms, func(term expr.Term) bool { return term.Values[0].Type() != key[0].Type })
}

// disjoin merges the ranges that overlap, and reports whether any did.
func disjoin(ranges []Range) (merged []Range, overlapped bool) {
	slices.SortFunc(ranges, func(a, b Range) int { return bytes.Compare(a.Start, b.Start) })
	merged = ranges[:0]
	for _, r := range ranges {
		if len(merged) == 0 || !merged[len(merged)-1].Overlaps(r.Span) {
			merged = append(merged, r)
			continue
		}
		last := &merged[len(merged)-1]
		if last.Single = last.Single && r.Single; bytes.Compare(r.End, last.End) > 0 {
			last.End = r.End
		}
	}
	return merged, len(merged) < len(ranges)
}
