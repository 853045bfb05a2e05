package partiql_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/partiql"
	"github.com/millrace-db/millrace/internal/schema"
)

func row(p, s int) item.Item {
	return item.New(item.Attribute{Name: "p", Value: item.NewInt(int64(p))}, item.Attribute{Name: "s", Value: item.NewInt(int64(s))},
		item.Attribute{Name: "x", Value: item.NewInt(int64((p + s) % 4))})
}

func rangeOf(plan partiql.Plan, key schema.Key) int {
	return slices.IndexFunc(plan.Ranges, func(r partiql.Range) bool { return r.Contains(key) })
}

// covered spells which rows of a grid of 4 by 4 a plan reads: a group for each range, "get" marking single items.
func covered(table *schema.Table, plan partiql.Plan) string {
	groups := make([]string, len(plan.Ranges))
	for i := range 16 {
		if at := rangeOf(plan, table.ItemKey(row(i/4, i%4))); at >= 0 {
			groups[at] += fmt.Sprintf("%s%d%d ", map[bool]string{true: "get "}[plan.Ranges[at].Single], i/4, i%4)
		}
	}
	return strings.TrimSpace(strings.Join(groups, "| "))
}

func TestPlansReadNoMoreThanTheKeysAllow(t *testing.T) {
	const everything = "00 01 02 03 10 11 12 13 20 21 22 23 30 31 32 33"
	for where, want := range map[string]struct{ hashed, ifRanged string }{
		"p = 1 AND s = 2 AND x = 0":                   {hashed: "get 12"},
		"p IN [2, 1] AND s > 1":                       {hashed: "12 13 | 22 23"},
		"p IN [1, 2] AND s > 1 ORDER BY p DESC, s":    {hashed: "22 23 | 12 13"},
		"p = 1 AND (s = 0 OR 2 <= s) ORDER BY s DESC": {hashed: "12 13 | get 10"},
		"p = 1 AND s >= 1 AND s < 3":                  {hashed: "11 12"},
		"p = 1 AND s <> 1 OR p = 1 AND s = 2":         {hashed: "10 11 12 13"},
		"p = 'a' AND s > 1 AND s < 3":                 {},
		"p = 1 OR x = 1":                              {hashed: everything},
		"p > 1 AND p <= 2":                            {everything, "20 21 22 23"},
		"p < 1 OR p = 3":                              {everything, "00 01 02 03 | 30 31 32 33"},
	} {
		for _, ranged := range []bool{false, true} {
			plan, err := parse(t, "SELECT * FROM t WHERE "+where).Plan(numbered(ranged), nil)
			require.NoError(t, err, where)
			if ranged && want.ifRanged != "" {
				want.hashed = want.ifRanged
			}
			assert.Equal(t, want.hashed, covered(numbered(ranged), plan), where)
		}
	}
}

func TestPlansThatDynamoDBRefuses(t *testing.T) {
	many := "0"
	for i := 1; i <= 50; i++ {
		many += fmt.Sprint(",", i)
	}
	for clauses, message := range map[string]string{
		"WHERE p IN [1, 1.0]":                      "Overlapping conditions",
		"WHERE p = 1 AND (s <= 1 OR s >= 1)":       "Overlapping conditions",
		"WHERE p = 1 AND (s = 1 OR x = 1)":         "Overlapping conditions",
		"WHERE p IN [" + many + "]":                "Too many decomposed read operations",
		"WHERE p = 1 AND (NOT s = 1 OR x = 1)":     "Primary key attribute: s",
		"WHERE p = 1 AND s = 'a'":                  "should match its data type in table's schema: Key s",
		"WHERE p = true":                           "Key name: p, Key type: BOOL",
		"ORDER BY s":                               "Must have WHERE clause",
		"WHERE p > 1 ORDER BY p":                   "at least one non-optional hash key condition",
		"WHERE p = 1 ORDER BY x":                   "Attribute x in ORDER BY clause must be part of the primary key",
		"WHERE p IN [1, 2] ORDER BY s":             "Must have hash key in ORDER BY clause",
		"WHERE p IN [1, 2] ORDER BY s ASC, p DESC": "Must have hash key in ORDER BY clause",
	} {
		_, err := parse(t, "SELECT * FROM t "+clauses).Plan(numbered(false), nil)
		assert.ErrorContains(t, err, message, clauses)
	}
}

func randomWhere(r *rand.Rand, depth int) string {
	if depth == 0 || r.IntN(5) == 0 {
		a, b := r.IntN(4), r.IntN(4)
		test := []string{"= %[1]d", "= %[1]d", "IN [%d, %d]", "<> %[1]d", "< %[1]d", ">= %[1]d", "BETWEEN %d AND %d", "= '%[1]d'"}[r.IntN(8)]
		return []string{"p", "p", "s", "s", "x", "NOT s"}[r.IntN(6)] + " " + fmt.Sprintf(test, min(a, b), max(a, b))
	}
	return "(" + randomWhere(r, depth-1) + []string{" AND ", " AND ", " OR "}[r.IntN(3)] + randomWhere(r, depth-1) + ")"
}

func TestPlansReadEachMatchingRowOnce(t *testing.T) {
	narrowed := 0
	for seed := range uint64(4000) {
		r := rand.New(rand.NewPCG(seed, 0))
		table, where := numbered(seed%2 == 0), randomWhere(r, 1+r.IntN(6))
		plan, err := parse(t, "SELECT * FROM t WHERE "+where).Plan(table, nil)
		if err != nil {
			continue
		}
		for i := range 16 {
			it, reads := row(i/4, i%4), 0
			for _, r := range plan.Ranges {
				if key := table.ItemKey(it); r.Contains(key) && (!r.Single || slices.Equal(key, r.Start)) {
					reads++
				}
			}
			require.True(t, reads == 1 || reads == 0 && !plan.Filter.Holds(it), "seed %d: %v is read %d times for %s", seed, it, reads, where)
			narrowed += 1 - reads
		}
	}
	require.Greater(t, narrowed, 10_000)
}

func TestProductsOfDisjunctionsStaySmall(t *testing.T) {
	plan, err := parse(t, "SELECT * FROM t WHERE p = 1"+strings.Repeat(" AND (s = 1 OR s > 2 OR x = 1)", 45)).Plan(numbered(false), nil)
	require.NoError(t, err)
	require.Equal(t, "10 11 12 13", covered(numbered(false), plan))
}

func TestTokensResumeOnlyTheirOwnStatement(t *testing.T) {
	const text = "SELECT * FROM t WHERE p = ? AND s <= 2"
	table, s := numbered(false), parse(t, text, item.NewInt(1))
	plan, err := s.Plan(table, nil)
	require.NoError(t, err)
	token := s.Token(table, partiql.Cursor{After: table.ItemKey(row(1, 1))})

	cursor, err := s.Resume(table, &plan, token)
	require.NoError(t, err)
	require.False(t, plan.Remainder(cursor).Contains(table.ItemKey(row(1, 1))))
	require.True(t, plan.Remainder(cursor).Contains(table.ItemKey(row(1, 2))))
	require.True(t, plan.Remainder(partiql.Cursor{After: table.ItemKey(row(1, 2))}).Empty())

	_, err = parse(t, text, item.NewInt(2)).Resume(table, &plan, token)
	require.ErrorIs(t, err, partiql.ErrForeignToken)
	for _, bad := range []string{"", "!", token[:8], s.Token(table, partiql.Cursor{Finished: 1}), s.Token(table, partiql.Cursor{After: schema.Key{0xff}})} {
		_, err = s.Resume(table, &plan, bad)
		require.EqualError(t, err, "Invalid NextToken")
	}
}
