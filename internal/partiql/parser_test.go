package partiql_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/partiql"
	"github.com/millrace-db/millrace/internal/schema"
)

// numbered has the keys p and s, both numbers.
func numbered(ranged bool) *schema.Table {
	return &schema.Table{ID: 64, Ranged: ranged, Key: schema.KeySchema{
		Hash:  []schema.KeyAttribute{{Name: "p", Type: item.Number}},
		Range: []schema.KeyAttribute{{Name: "s", Type: item.Number}},
	}}
}

func parseItem(t testing.TB, json string) item.Item {
	t.Helper()
	var it item.Item
	require.NoError(t, it.UnmarshalJSON([]byte(json)))
	return it
}

func parse(t testing.TB, text string, parameters ...item.Value) *partiql.Statement {
	t.Helper()
	s, err := partiql.Parse(text, parameters)
	require.NoError(t, err, text)
	return s
}

func sample(t testing.TB) item.Item {
	return parseItem(t, `{"p": {"N": "1"}, "s": {"N": "2"}, "a": {"S": "it's"}, "z": {"NULL": true}, "ss": {"SS": ["a", "b"]},
		"m": {"M": {"l": {"L": [{"N": "5"}, {"BOOL": true}]}, "x y": {"N": "-0.5"}}}}`)
}

const malformed = "Statement wasn't well formed, can't be processed: "

var refusals = map[string]string{
	`SLECT * FROM t`:                                   malformed + "Expected data manipulation",
	`SELECT * FROM`:                                    malformed + "Unexpected term",
	`DELETE FROM WHERE p = 1`:                          malformed + "Expected identifier for simple path",
	`SELECT * FROM t WHERE;`:                           malformed + "Unexpected term",
	`SELECT * FROM t WHERE p = 1 AND`:                  malformed + "Missing right-hand side expression of infix operator",
	`SELECT * FROM t WHERE ORDER BY p`:                 malformed + "Unexpected keyword",
	`SELECT * FROM t WHERE p = LIKE`:                   malformed + "Unexpected operator",
	`SELECT * FROM t WHERE p IS odd`:                   malformed + "Expected type name",
	`SELECT * FROM t WHERE m.inner = 1`:                malformed + "Invalid path dot component",
	`SELECT * FROM t WHERE p = 1 e5`:                   malformed + "Unexpected token after expression",
	`DELETE FROM t WHERE p = 1; DELETE FROM t`:         malformed + "Unexpected token after expression",
	`FROM t SET a = 1 WHERE p = 1`:                     malformed + "Unexpected token after expression",
	`SELECT * FROM t WHERE p = 1 /* open`:              malformed,
	`SELECT * FROM t WHERE p = 'open`:                  malformed,
	`SELECT * FROM t WHERE p = 1 # note`:               malformed,
	`SELECT * FROM t WHERE p = 1.5e-2147483647`:        malformed,
	`x IS DOUBLE PRECISION`:                            "Unsupported operation: IsType",
	`SELECT * FROM t u WHERE p = 1`:                    "Aliasing is not supported",
	`SELECT * FROM t.""`:                               "Path component cannot be an empty string",
	`SELECT * FROM t.x.y`:                              "A path may contain at most 2 components in the FROM clause",
	`SELECT a, m.a FROM t`:                             "Duplicate identifiers in select clause: a",
	`SELECT * FROM t LIMIT 1`:                          "Unsupported clause: LIMIT at 1:17:5",
	`SELECT * FROM t WHERE p = ?`:                      "Number of parameters in request and statement don't match.",
	"SELECT * FROM t\nWHERE EXISTS(a)":                 "Unrecognized function: exists at 2:7:6",
	`SELECT * FROM t WHERE a = p + 1`:                  "Unsupported operator in Condition Expression. Operator: +",
	`SELECT * FROM t WHERE a < true`:                   "Incorrect operand type for operator or function; operator or function: <, operand type: BOOL",
	`UPDATE t SET a = p * 2`:                           "Unsupported operator in Update Expression. Operator: *",
	`UPDATE t.x SET a = 1`:                             "This operation is not supported on an index",
	`UPDATE t SET a = set_add(b, <<1>>)`:               "The first argument to SET_ADD must equal the assignment value at 1:18:7",
	`UPDATE t SET a = set_delete(a, [1])`:              "The second argument to SET_DELETE must be a value with type SET at 1:29:1",
	`UPDATE t SET a = <<>>`:                            "Empty bags are not supported",
	`UPDATE t SET a = <<1, 1.0>>`:                      "One or more parameter values were invalid: Input collection [1, 1] contains duplicates.",
	`INSERT INTO t VALUE {'a': size(b)}`:               "Unsupported data type: size under key root at 1:27:4",
	`INSERT INTO t VALUE {'m': {'l': [1, 1e126]}}`:     "Number overflow. Attempting to store a number with magnitude larger than supported range under root.l[1]",
	`DELETE FROM t WHERE p = 1 RETURNING ALL NEW *`:    "Invalid returning clause: RETURNING ALL NEW *. Only RETURNING ALL OLD * is allowed in DELETE statements.",
	`INSERT INTO t VALUE {'p': 1} RETURNING ALL OLD *`: "RETURNING is not supported in INSERT",
}

func TestRefusals(t *testing.T) {
	for text, message := range refusals {
		_, err := partiql.Parse(text, nil)
		assert.Equal(t, item.Invalid(message), err, text)
	}
}

func TestNestingIsBounded(t *testing.T) {
	nested := func(n int, inner string) string {
		return "INSERT INTO t VALUE {'a': " + strings.Repeat("[", n) + inner + strings.Repeat("]", n) + "}"
	}
	parse(t, nested(31, "1"))
	_, err := partiql.Parse(nested(32, "1"), nil)
	require.ErrorIs(t, err, item.ErrTooDeep)
	_, err = partiql.Parse(nested(31, "?"), []item.Value{item.NewList([]item.Value{item.NewNull()})})
	require.ErrorIs(t, err, item.ErrTooDeep)

	parse(t, "SELECT * FROM t WHERE "+strings.Repeat("NOT (", 299)+"p = 1"+strings.Repeat(")", 299))
	for _, where := range []string{strings.Repeat("NOT ", 300) + "p = 1", strings.Repeat("(", 8000)} {
		_, err = partiql.Parse("SELECT * FROM t WHERE "+where, nil)
		require.ErrorContains(t, err, "too many operators")
	}
}

var predicates = map[string]bool{
	`a = 'it''s'`: true, `"a" != 'it''s'`: false, `m."x y" = -.5 AND m['x y'] = -5E-1`: true, `m.l[1] = TRUE`: true,
	`m.l = [5, true]`: true, `ss = <<'b', 'a'>>`: true, `s IN [1, 2]`: true, `s NOT IN (1, 2)`: false, `s IN <<2>>`: true,
	`s between 1 and 2 and p < s`: true, `s NOT BETWEEN 1 AND 2`: false, `p = 1 OR p = 2 AND p = 3`: true,
	`gone IS MISSING`: true, `z IS NOT MISSING`: true, `z IS NULL`: true, `a IS NOT NULL`: true, `m IS TUPLE`: true, `a IS BOOL`: false,
	`Begins_With(a, 'it')`: true, `contains(ss, 'c') = false`: true, `true <> attribute_exists(a)`: false,
	`size(ss) = s -- note`: true, `/* note */ attribute_type(ss, 'SS');`: true,
}

func TestPredicates(t *testing.T) {
	for where, want := range predicates {
		plan, err := parse(t, "select * from t where "+where).Plan(numbered(false), nil)
		require.NoError(t, err, where)
		assert.Equal(t, want, plan.Filter.Holds(sample(t)), where)
	}
}

func TestColumns(t *testing.T) {
	row := parse(t, `SELECT p, m."x y", m.l[1], gone FROM t`).Row(sample(t))
	require.JSONEq(t, `{"p": {"N": "1"}, "x y": {"N": "-0.5"}, "l[1]": {"BOOL": true}}`, row.String())
}

func decide(s *partiql.Statement, current item.Item) (item.Item, error) {
	change, err := s.Change(numbered(false))
	if err != nil {
		return nil, err
	}
	write := op.Write{Action: change.Action, Item: change.Item, Update: change.Update, Condition: change.Condition}
	return write.Decide(numbered(false), current)
}

const wholeUpdate = `UPDATE t SET n = s + 1 - -2, ss = set_delete(ss, <<'a'>>) REMOVE z SET m.l = list_append(m.l, ['x'])
	WHERE s IN [2] AND (a > 'a' AND 1 = p) RETURNING MODIFIED NEW *`

func TestChanges(t *testing.T) {
	s := parse(t, wholeUpdate)
	updated, err := decide(s, sample(t))
	require.NoError(t, err)
	require.JSONEq(t, `{"n": {"N": "5"}, "ss": {"SS": ["b"]}, "m": {"M": {"l": {"L": [{"N": "5"}, {"BOOL": true}, {"S": "x"}]}}}}`,
		s.Returned(op.Outcome{Old: sample(t), New: updated}).String())

	inserted, err := decide(parse(t, `INSERT INTO t VALUE {'p': ?, ?: {'q': [?, null, '?']}}`, item.NewInt(1), item.NewString("'"), item.NewBool(true)), nil)
	require.NoError(t, err)
	require.JSONEq(t, `{"p": {"N": "1"}, "'": {"M": {"q": {"L": [{"BOOL": true}, {"NULL": true}, {"S": "?"}]}}}}`, inserted.String())

	for text, succeeds := range map[string]struct{ ifPresent, ifAbsent bool }{
		`INSERT INTO t VALUE {'p': 1, 's': 2}`:                           {false, true},
		`FROM t WHERE p = 1 AND s = 2 SET a = 1`:                         {true, false},
		`DELETE FROM t WHERE p = 1 AND s = 2`:                            {true, true},
		`DELETE FROM t WHERE p = 1 AND s = 2 AND a = 1`:                  {false, true},
		`EXISTS(SELECT * FROM t WHERE p = 1 AND s = 2 AND b IS MISSING)`: {true, false},
	} {
		_, err := decide(parse(t, text), sample(t))
		assert.Equal(t, !succeeds.ifPresent, op.Is(err, op.ConditionFailed), text)
		_, err = decide(parse(t, text), nil)
		assert.Equal(t, !succeeds.ifAbsent, op.Is(err, op.ConditionFailed), text)
	}
	for _, where := range []string{"", "WHERE p = 1", "WHERE p = 1 OR s = 2", "WHERE p = 1 AND s IN [2, 3]", "WHERE p = 1 AND s = 2 AND s = 3"} {
		_, err := decide(parse(t, "DELETE FROM t "+where), sample(t))
		assert.ErrorContains(t, err, "mandatory equality on all key attributes", where)
	}
}

func BenchmarkPlanGet(b *testing.B) {
	table, parameters := numbered(false), []item.Value{item.NewInt(1), item.NewInt(2)}
	b.ReportAllocs()
	for b.Loop() {
		s, err := partiql.Parse(`SELECT * FROM "orders" WHERE p = ? AND s = ?`, parameters)
		if err == nil {
			_, err = s.Plan(table, nil)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

// FuzzStatements lowers and evaluates whatever parses.
func FuzzStatements(f *testing.F) {
	for text := range refusals {
		f.Add(text)
	}
	for where := range predicates {
		f.Add("SELECT m.l[0] FROM t WHERE p IN [1, 2] AND " + where)
	}
	f.Add(wholeUpdate)
	f.Add(`SELECT * FROM t WHERE p = 1 AND (s < 1 OR s >= 2) OR p = 3 ORDER BY p DESC, s`)
	f.Add(`INSERT INTO t VALUE {'p': 1, 's': 2, 'm': {'a': [<<1>>, ?]}}`)
	it := sample(f)

	f.Fuzz(func(t *testing.T, text string) {
		var parameters []item.Value
		for range strings.Count(text, "?") {
			parameters = append(parameters, item.NewInt(1))
		}
		s, err := partiql.Parse(text, parameters)
		switch {
		case err != nil:
			require.ErrorAs(t, err, new(item.Invalid))
		case s.Kind == partiql.Select:
			table := numbered(len(text)%2 == 0)
			if plan, err := s.Plan(table, nil); err == nil && plan.Filter.Holds(it) {
				require.NotEqual(t, -1, rangeOf(plan, table.ItemKey(it)), "the plan misses a matching item")
				s.Row(it)
			}
		default:
			current := map[bool]item.Item{true: it}[s.Kind != partiql.Insert]
			if result, err := decide(s, current); err == nil && result.Exists() {
				require.Equal(t, result, parseItem(t, result.String()))
			}
		}
	})
}
