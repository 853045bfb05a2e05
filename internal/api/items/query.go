package items

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

func (s *service) query(ctx context.Context, call *api.Call) error {
	var r request
	if err := r.accept(call.Body, paging|keyConditionExpression|keyConditions|queryFilter|scanIndexForward); err != nil {
		return err
	}
	if !r.has(keyConditionExpression | keyConditions) {
		return item.Invalid("Either the KeyConditions or KeyConditionExpression parameter must be specified in the request.")
	}
	items, err := s.view(call)
	if err != nil {
		return err
	}
	from, err := open(ctx, items, &r)
	if err != nil {
		return err
	}
	span, err := from.querySpan(r.terms)
	if err == nil && r.condition != nil {
		err = cmp.Or(r.checkFilterAvoids(from.KeyOf(from.index)), from.checkHolds(r.condition))
	}
	if err == nil && r.has(exclusiveStartKey) {
		span, err = r.resumeQuery(from, span)
	}
	if err != nil {
		return err
	}
	return s.readPage(ctx, call, items, &r, from, span)
}

func (r *request) checkFilterAvoids(key schema.KeySchema) error {
	filter := "Filter Expression"
	if r.has(queryFilter) {
		filter = "QueryFilter"
	}
	for name := range r.condition.Attributes() {
		for a := range key.Attributes {
			if a.Name == name {
				return item.Invalid(filter + " can only contain non-primary key attributes: Primary key attribute: " + name)
			}
		}
	}
	return nil
}

// checkHolds refuses a Query's filter on attributes that its index lacks. To a Scan's they are absent.
func (from source) checkHolds(filter *expr.Condition) error {
	if !from.partial() {
		return nil
	}
	if lacking := from.lacks(filter.Attributes()); len(lacking) > 0 {
		return item.Invalidf(item.BadParameter+"Secondary index %s does not project one or more filter attributes: [%s]",
			from.index.Name, strings.Join(lacking, ", "))
	}
	return nil
}

func (r *request) resumeQuery(from source, span schema.Span) (schema.Span, error) {
	cursor, err := from.cursor(r.item)
	if err != nil {
		return span, err
	}
	if span.Contains(cursor) {
		return span.After(cursor, r.reverse), nil
	}
	for _, a := range from.KeyOf(from.index).Hash {
		if !item.Equal(r.item.Get(a.Name), termOn(r.terms, a).Values[0]) {
			return span, item.Invalid("The provided starting key is outside query boundaries based on provided conditions")
		}
	}
	return span, item.Invalid("The provided starting key does not match the range key predicate")
}

// querySpan returns the rows that a key condition selects. It must fix every hash attribute, and may
// go on to fix leading range attributes and to bound the next.
func (from source) querySpan(terms []expr.Term) (schema.Span, error) {
	key := from.KeyOf(from.index)
	if err := checkTerms(key, terms); err != nil {
		return schema.Span{}, err
	}
	var room [2 * schema.MaxKeyAttributes]item.Value
	fixed, next := room[:0], schema.Bounds{}
	for a := range key.Attributes {
		if term := termOn(terms, a); term != nil && term.Op == expr.Equal {
			fixed = append(fixed, term.Values[0])
		} else if term != nil {
			next = schema.BoundsOf(term)
		}
	}
	return from.QuerySpan(from.index, fixed[:len(key.Hash)], fixed[len(key.Hash):], next), nil
}

func checkTerms(key schema.KeySchema, terms []expr.Term) error {
	if n := len(key.Hash) + len(key.Range); len(terms) > n {
		return item.Invalidf("The number of query conditions (%d) exceeds the number of key attributes defined in the schema (%d)", len(terms), n)
	}
	for _, a := range key.Hash {
		term := termOn(terms, a)
		if term == nil {
			return missedKey(a.Name)
		}
		if err := checkOperands(term, a, schema.MaxHashKeySize); err != nil {
			return err
		}
		if term.Op != expr.Equal {
			return item.Invalid("Query key condition not supported")
		}
	}
	return checkRangeTerms(key.Range, terms, len(terms)-len(key.Hash))
}

// checkRangeTerms checks the n terms that are not on hash attributes.
func checkRangeTerms(attributes []schema.KeyAttribute, terms []expr.Term, n int) error {
	var unfixed []string
	for _, a := range attributes {
		if n == 0 {
			return nil
		}
		term := termOn(terms, a)
		if term != nil {
			if len(unfixed) > 0 {
				return item.Invalidf("RANGE key attributes %s must have equality conditions specified in the query "+
					"because a condition is present on key attribute %s", strings.Join(unfixed, ", "), a.Name)
			}
			if err := checkOperands(term, a, schema.MaxRangeKeySize); err != nil {
				return err
			}
			n--
		}
		if n > 0 && (term == nil || term.Op != expr.Equal) {
			unfixed = append(unfixed, a.Name)
		}
	}
	if n > 0 { // some term is not on a key attribute, so some key attribute has none
		return missedKey(attributes[slices.IndexFunc(attributes, func(a schema.KeyAttribute) bool { return termOn(terms, a) == nil })].Name)
	}
	return nil
}

func missedKey(name string) error {
	return item.Invalid("Query condition missed key schema element: " + name)
}

func checkOperands(term *expr.Term, a schema.KeyAttribute, maxSize int) error {
	for _, v := range term.Values {
		if v.Type() == item.List && a.Type != item.List && term.Op != expr.Equal {
			return item.Invalidf("Invalid KeyConditionExpression: Incorrect operand type for operator or function; operator or function: %v, operand type: L", term.Op)
		}
		if err := a.Check(v, maxSize); errors.Is(err, schema.ErrKeyMismatch) {
			return item.Invalid(item.BadParameter + "Condition parameter type does not match schema type")
		} else if err != nil {
			return err
		}
	}
	return nil
}

func termOn(terms []expr.Term, a schema.KeyAttribute) *expr.Term {
	for i := range terms {
		if terms[i].Attribute == a.Name {
			return &terms[i]
		}
	}
	return nil
}
