package items

import (
	"math"

	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
)

const legacyMembers = attributesToGet | attributeUpdates | expected | queryFilter | scanFilter | conditionalOperator | keyConditions

// legacy holds the parameters that came before expressions. Package expr lowers them.
type legacy struct {
	attributesToGet []string
	updates         []expr.AttributeUpdate
	conditions      []expr.Comparison // Expected, QueryFilter or ScanFilter
	operator        string
	keyConditions   []expr.Comparison
}

func (r *request) readLegacy(d *decoder, m members) {
	if r.legacy == nil {
		r.legacy = new(legacy)
	}
	switch l := r.legacy; m {
	case attributesToGet:
		l.attributesToGet = nil
		for i := range d.elements {
			if d.admit(i, &r.invalid) {
				l.attributesToGet = append(l.attributesToGet, d.text())
			}
		}
	case attributeUpdates:
		l.updates = readByAttribute(d, &r.invalid, readAttributeUpdate)
	case conditionalOperator:
		l.operator = d.text()
	case keyConditions:
		l.keyConditions = readByAttribute(d, &r.invalid, readComparison)
	default:
		l.conditions = readByAttribute(d, &r.invalid, readComparison)
	}
}

func readByAttribute[T any](d *decoder, invalid *error, read func(*decoder, string) (T, error)) []T {
	var entries []T
	for name := range d.fields {
		if d.admit(len(entries), invalid) {
			inner := *d // a copy, so that only legacy requests move a decoder to the heap
			entry, err := read(&inner, d.own(name))
			d.fail(inner.err)
			d.note(err, invalid)
			entries = append(entries, entry)
		}
	}
	return entries
}

func readAttributeUpdate(d *decoder, attribute string) (u expr.AttributeUpdate, invalid error) {
	u.Attribute = attribute
	for name := range d.fields {
		switch string(name) {
		case "Action":
			u.Action = d.text()
		case "Value":
			u.Value = d.value(&invalid)
		default:
			d.skip()
		}
	}
	return u, invalid
}

func readComparison(d *decoder, attribute string) (c expr.Comparison, invalid error) {
	c.Attribute = attribute
	for name := range d.fields {
		switch string(name) {
		case "ComparisonOperator":
			c.Operator = d.text()
		case "Value":
			c.Value = d.value(&invalid)
		case "Exists":
			c.Exists = new(d.boolean())
		case "AttributeValueList":
			c.Values = []item.Value{}
			for i := range d.elements {
				if d.admit(i, &invalid) {
					c.Values = append(c.Values, d.value(&invalid))
				}
			}
		default:
			d.skip()
		}
	}
	return c, invalid
}

func (r *request) constrainLegacy(at validate.Field) {
	l := r.legacy
	if r.has(attributesToGet) {
		at.At("attributesToGet").Count(len(l.attributesToGet), 1, math.MaxInt, nil)
	}
	for _, u := range l.updates {
		if u.Action != "" {
			at.At("attributeUpdates").At(u.Attribute).At("member.action").Enum(u.Action, "ADD", "PUT", "DELETE")
		}
	}
	switch {
	case r.has(expected):
		constrainComparisons(at.At("expected"), l.conditions, false)
	case r.has(queryFilter):
		constrainComparisons(at.At("queryFilter"), l.conditions, true)
	case r.has(scanFilter):
		constrainComparisons(at.At("scanFilter"), l.conditions, true)
	}
	if r.has(conditionalOperator) {
		at.At("conditionalOperator").Enum(l.operator, "OR", "AND")
	}
	constrainComparisons(at.At("keyConditions"), l.keyConditions, true)
}

func constrainComparisons(at validate.Field, comparisons []expr.Comparison, needOperator bool) {
	for _, c := range comparisons {
		if operator := at.At(c.Attribute).At("member.comparisonOperator"); c.Operator != "" {
			operator.Enum(c.Operator, expr.ComparisonOperators...)
		} else if needOperator {
			operator.Required(false)
		}
	}
}

func (r *request) compileLegacy() (err error) {
	l := r.legacy
	if r.has(attributesToGet) {
		r.projection, err = expr.AttributesToGet(l.attributesToGet)
	}
	if err == nil && r.has(attributeUpdates) {
		r.update, err = expr.AttributeUpdates(l.updates)
	}
	if err == nil && r.has(queryFilter|scanFilter) {
		r.condition, err = expr.LegacyFilter(l.conditions, l.operator)
	} else if err == nil && r.has(expected|conditionalOperator) {
		r.condition, err = expr.Expected(l.conditions, l.operator)
	}
	if err == nil && r.has(keyConditions) {
		r.terms, err = expr.KeyConditions(l.keyConditions)
	}
	return err
}
