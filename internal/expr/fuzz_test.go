package expr_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
)

// FuzzExpressions parses its input as each kind of expression, and applies whatever parses.
func FuzzExpressions(f *testing.F) {
	for text := range conditions {
		f.Add(text)
	}
	for text := range updates {
		f.Add(text)
	}
	f.Add("l[2].y, l[0], m.#dotted")
	fresh, it := bindings(f), sample(f)

	f.Fuzz(func(t *testing.T, text string) {
		accepted := func(err error) bool {
			if err != nil {
				require.ErrorAs(t, err, new(item.Invalid))
			}
			return err == nil
		}
		if condition, err := fresh().Condition(text); accepted(err) {
			if negated, err := fresh().Condition("NOT (n = :2 AND " + text + " OR n = :1)"); accepted(err) {
				require.NotEqual(t, condition.Holds(it), negated.Holds(it))
			}
			condition.Holds(nil)
		}
		_, err := fresh().KeyCondition(text)
		accepted(err)
		if projection, err := fresh().Projection(text); accepted(err) {
			requireItem(t, parseItem(t, projection.Apply(it).String()), projection.Apply(it))
		}
		if update, err := fresh().Update(text); accepted(err) {
			if updated, err := update.Apply(it); accepted(err) {
				requireItem(t, parseItem(t, updated.String()), updated)
			}
		}
	})
}
