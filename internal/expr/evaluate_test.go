package expr_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
)

var conditions = map[string]bool{
	"n = :2": true, "n <> :2": false, "n < :10": true, ":3 >= #n": true, "(n) = (:2)": true,
	"n < :a": false, "n >= :a": false, "n <> :a": true, "ss = :setBA": true, "yes = :yes": true,
	"gone = :1": false, "gone <> :1": true, "gone < :1": false, "gone = lost": false, "ss <= ns": false,
	"m.x = l[2].x": true, "m.#dotted = l[0]": true, "m[0] = :1": false, "l.x = :1": false, "l[3] = :1": false,
	"n between :2 and :3": true, "n BETWEEN :3 AND :10": false, "n IN (:a, :1, :2)": true, "gone IN (lost)": false,
	"attribute_exists(nul)": true, "attribute_not_exists(m.l[0])": true, "attribute_exists(s.x)": false,
	"attribute_type(ss, :SS)": true, "attribute_type(s, :SS)": false,
	"begins_with(s, :a)": true, "begins_with(s, :bc)": false, "begins_with(b, :b12)": true, "begins_with(b, :a)": false,
	"contains(s, :bc)": true, "contains(ss, :a)": true, "contains(ns, :2)": true, "contains(l, :1)": true,
	"contains(ss, :setA)": false, "contains(m, :1)": false, "contains(n, :2)": false,
	"size(s) = :3": true, "size(wide) = :3": true, "size(b) = size(l)": true, "size(m) = :3": true, "size(ss) = n": true,
	"size(n) >= :1": false, "size(gone) < :1": false, "size(s) BETWEEN size(ss) AND size(l)": true,
	"n = :2 OR n = :1 AND n = :3": true, "(n = :2 OR n = :1) AND n = :3": false,
	"NOT n = :1 AND n = :1": false, "NOT (n = :1 AND n = :1)": true, "((n = :2) AND (s > :a))": true,
}

func TestConditionsHoldWithoutAllocating(t *testing.T) {
	fresh, it := bindings(t), sample(t)
	for text, want := range conditions {
		condition, err := fresh().Condition(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, condition.Holds(it), text)
		assert.Zero(t, testing.AllocsPerRun(1, func() { condition.Holds(it) }), text)
	}
}

func TestNilTreesAndAbsentItems(t *testing.T) {
	it := sample(t)
	require.True(t, (*expr.Condition)(nil).Holds(nil))
	requireItem(t, it, (*expr.Projection)(nil).Apply(it))
	same, err := (*expr.Update)(nil).Apply(it)
	require.NoError(t, err)
	requireItem(t, it, same)

	condition, err := bindings(t)().Condition("attribute_not_exists(n) AND n <> :1")
	require.NoError(t, err)
	require.True(t, condition.Holds(nil))
	require.Equal(t, []string{"n", "n"}, slices.Collect(condition.Attributes()))
	projection, err := bindings(t)().Projection("n")
	require.NoError(t, err)
	require.False(t, projection.Apply(nil).Exists())
}

// updates maps an update of the sample to what becomes of the attributes that it names.
var updates = map[string]string{
	"SET n = s, s = n": `{"n": {"S": "abc"}, "s": {"N": "2"}}`,
	"SET n = (n - :10), z = if_not_exists(z, n) + :1":       `{"n": {"N": "-8"}, "z": {"N": "3"}}`,
	"SET z = list_append(if_not_exists(z, m.l), :list)":     `{"z": {"L": [{"S": "z"}]}}`,
	"SET l[9] = :2, l[7] = :3 REMOVE l[2], l[0], l[8]":      `{"l": {"L": [{"N": "1"}, {"N": "3"}, {"N": "2"}]}}`,
	"REMOVE m.x, m.#dotted, m.gone, gone set m.l[0] = :yes": `{"m": {"M": {"l": {"L": [{"BOOL": true}]}}}}`,
	"ADD n :1, z :1, ss :setC":                              `{"n": {"N": "3"}, "z": {"N": "1"}, "ss": {"SS": ["a", "b", "c"]}}`,
	"DELETE ss :setA, gone :setA":                           `{"ss": {"SS": ["b"]}}`,
	"DELETE ss :setBA":                                      `{}`,
}

func TestUpdates(t *testing.T) {
	for text, want := range updates {
		update, err := bindings(t)().Update(text)
		require.NoError(t, err, text)
		updated, err := update.Apply(sample(t))
		require.NoError(t, err, text)
		requireItem(t, parseItem(t, want), updated.Pick(slices.Collect(update.Attributes())), text)
	}
}

func TestUpdatesThatTheItemRefuses(t *testing.T) {
	for text, message := range map[string]string{
		"SET gone.x = :1":               "document path provided in the update expression is invalid",
		"REMOVE s[0]":                   "document path provided in the update expression is invalid",
		"SET l[5].x = :1":               "document path provided in the update expression is invalid",
		"SET gone.x = gone.x + :1":      "refers to an attribute that does not exist",
		"SET a = list_append(l, gone)":  "refers to an attribute that does not exist",
		"SET a = s + :1":                "incorrect data type",
		"SET a = list_append(ss,:list)": "incorrect data type",
		"ADD ns :setA":                  "incorrect data type",
		"DELETE s :setA":                "incorrect data type",
		"SET a = :huge + :huge":         "Number overflow",
		"ADD n :huge":                   "38 significant digits",
	} {
		update, err := bindings(t)().Update(text)
		require.NoError(t, err, text)
		_, err = update.Apply(sample(t))
		assert.ErrorContains(t, err, message, text)
		assert.ErrorAs(t, err, new(item.Invalid), text)
	}
}

func TestUpdatesAreBounded(t *testing.T) {
	apply := func(text string, v item.Value) error {
		var b expr.Bindings
		update, err := b.Update(text)
		require.NoError(t, err)
		_, err = update.Apply(item.New(item.Attribute{Name: "v", Value: v}, item.Attribute{Name: "m", Value: item.Value(item.New())}))
		return err
	}
	deep := item.NewNull()
	for deep.Depth() < item.MaxDepth {
		deep = item.NewList([]item.Value{deep})
	}
	require.NoError(t, apply("SET w = v", deep))
	require.ErrorIs(t, apply("SET m.w = v", deep), item.ErrTooDeep)

	large := item.NewList([]item.Value{item.NewString(strings.Repeat("x", 300<<10))})
	copies := "SET w = v"
	for i := range 200 {
		copies += ", w" + strconv.Itoa(i) + " = v"
	}
	require.ErrorContains(t, apply(copies, large), "Item size to update has exceeded")
	require.ErrorContains(t, apply("SET w = "+strings.Repeat("list_append(v,", 200)+"v"+strings.Repeat(")", 200), large), "Item size to update has exceeded")
}

func TestTouched(t *testing.T) {
	update, err := bindings(t)().Update("SET m.x = :10, z = :1 REMOVE s")
	require.NoError(t, err)
	updated, err := update.Apply(sample(t))
	require.NoError(t, err)
	requireItem(t, parseItem(t, `{"m": {"M": {"x": {"N": "1"}}}, "s": {"S": "abc"}}`), update.Touched(sample(t)))
	requireItem(t, parseItem(t, `{"m": {"M": {"x": {"N": "10"}}}, "z": {"N": "1"}}`), update.Touched(updated))
	require.False(t, update.Touched(item.New()).Exists())
	require.False(t, update.Touched(nil).Exists())
}

func TestProjections(t *testing.T) {
	for text, want := range map[string]string{
		"s, #n, gone":            `{"n": {"N": "2"}, "s": {"S": "abc"}}`,
		"l[2].y, l[0], l[7]":     `{"l": {"L": [{"S": "a"}, {"M": {"y": {"N": "2"}}}]}}`,
		"m.l, m.#dotted":         `{"m": {"M": {"l": {"L": []}, "a.b": {"S": "a"}}}}`,
		"m.gone, l[2].gone, s.x": `{}`,
	} {
		projection, err := bindings(t)().Projection(text)
		require.NoError(t, err, text)
		requireItem(t, parseItem(t, want), projection.Apply(sample(t)), text)
	}
}

func BenchmarkConditionalUpdate(b *testing.B) {
	it, one := sample(b), item.NewInt(1)
	b.ReportAllocs()
	for b.Loop() {
		var bound expr.Bindings
		bound.AddName("#n", "n")
		bound.AddValue(":one", one)
		update, err := bound.Update("SET m.x = :one, z = :one")
		if err != nil {
			b.Fatal(err)
		}
		condition, err := bound.Condition("attribute_exists(s) AND #n >= :one")
		if err != nil || !condition.Holds(it) {
			b.Fatal(err)
		}
		if _, err := update.Apply(it); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkFilter(b *testing.B) {
	it := sample(b)
	filter, err := bindings(b)().Filter("n > :1 AND begins_with(s, :a) AND m.x = :1")
	require.NoError(b, err)
	b.ReportAllocs()
	for b.Loop() {
		filter.Holds(it)
	}
}
