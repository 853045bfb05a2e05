package partiql

import (
	"cmp"
	"slices"

	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// maxProduct bounds the branches that AND makes of two disjunctions. Beyond it, one is left to the filter.
const maxProduct = 4 * maxKeyedReads

// branch is what one disjunct of a WHERE clause says of the keys. An item that meets the clause
// meets all the terms of some branch.
type branch struct {
	hash, sort []expr.Term
	// irregular marks a branch that DynamoDB would not read by key, such as one that negates a term.
	irregular bool
	// filtered is a key attribute that the branch has in an OR of which no side is a term.
	filtered string
}

// partition returns the value that the branch gives the hash attribute, if any.
func (b branch) partition() item.Value {
	for _, term := range b.hash {
		if term.Op == expr.Equal {
			return term.Values[0]
		}
	}
	return nil
}

func (b branch) hasTerms() bool    { return len(b.hash)+len(b.sort) > 0 }
func (b branch) hasNoHash() bool   { return len(b.hash) == 0 }
func (b branch) isUnkeyed() bool   { return b.partition() == nil }
func (b branch) isIrregular() bool { return b.irregular || len(b.hash) > 1 || len(b.sort) > 1 }

// keyNames is the key of what is read. Sort is empty if it has no sort key.
type keyNames struct{ hash, sort string }

func namesOf(key schema.KeySchema) keyNames {
	names := keyNames{hash: key.Hash[0].Name}
	if len(key.Range) > 0 {
		names.sort = key.Range[0].Name
	}
	return names
}

// mentionedIn returns a key attribute that the predicate reads, if any.
func (k keyNames) mentionedIn(n *expr.Node) string {
	for name := range (&expr.Condition{Root: *n}).Attributes() {
		if name == k.hash || name == k.sort {
			return name
		}
	}
	return ""
}

// branches puts a predicate in disjunctive normal form, as far as it concerns the keys.
func (k keyNames) branches(n *expr.Node) []branch {
	if n.Op == expr.And {
		return product(k.branches(&n.Args[0]), k.branches(&n.Args[1]))
	}
	if n.Op == expr.Or {
		either := append(k.branches(&n.Args[0]), k.branches(&n.Args[1])...)
		if slices.ContainsFunc(either, branch.hasTerms) {
			return either
		}
		return []branch{{filtered: k.mentionedIn(n)}}
	}
	if k.mentionedIn(n) == "" {
		return []branch{{}}
	}
	terms := alternatives(n)
	if len(terms) == 0 {
		return []branch{{irregular: true}}
	}
	branches := make([]branch, len(terms))
	for i, term := range terms {
		if term.Attribute == k.hash {
			branches[i].hash = terms[i : i+1]
		} else {
			branches[i].sort = terms[i : i+1]
		}
	}
	return branches
}

// product returns the branches of a conjunction. It may reuse its arguments.
func product(left, right []branch) []branch {
	if len(left) > 1 && len(right) > 1 && len(left)*len(right) > maxProduct {
		if slices.ContainsFunc(left, branch.isUnkeyed) {
			left = right
		}
		right = []branch{{irregular: true}}
	}
	if len(left) == 1 {
		left, right = right, left
	}
	both := left[:0]
	if len(right) > 1 {
		both = make([]branch, 0, len(left)*len(right))
	}
	for _, a := range left {
		for _, b := range right {
			both = append(both, branch{
				join(a.hash, b.hash), join(a.sort, b.sort), a.irregular || b.irregular, cmp.Or(a.filtered, b.filtered),
			})
		}
	}
	return both
}

// join returns the distinct terms on one attribute. It keeps two, enough for a lower and an upper
// bound, and leaves any more to the filter.
func join(terms, more []expr.Term) []expr.Term {
	if len(terms) == 0 {
		return more
	}
	for _, term := range more {
		if len(terms) < 2 && (term.Op != terms[0].Op || !slices.EqualFunc(term.Values, terms[0].Values, item.Equal)) {
			terms = []expr.Term{terms[0], term}
		}
	}
	return terms
}
