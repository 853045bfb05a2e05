package console_test

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// countdown spells the numbers from high to low.
func countdown(high, low int) (numbers []string) {
	for n := high; n >= low; n-- {
		numbers = append(numbers, strconv.Itoa(n))
	}
	return numbers
}

func TestPagingGlobalIndex(t *testing.T) {
	db := connect(t)
	tb := db.NewTable("pk:S", harness.GSI("by_game", "game:S score:N", "KEYS_ONLY"))
	for i := range 24 {
		tb.Put(Item{"pk": S(fmt.Sprint("player", i)), "game": S("chess"), "score": N(i), "unprojected": S("kept")})
	}
	tb.Put(Item{"pk": S("other"), "game": S("go"), "score": N(5)})
	p := openTable(t, db, tb, "items")

	p.click("Query")
	p.choose("Source", "GSI · by_game")
	p.choose("Order", "Descending")
	p.choose("Page size", "10 a page")
	p.fill("game", "chess")
	p.click("Run")
	p.seeColumn("score", countdown(23, 14)...)
	p.press("]")
	p.seeColumn("score", countdown(13, 4)...)
	p.click("Next")
	p.seeColumn("score", countdown(3, 0)...)
	require.True(t, p.disabled("Next"))
	p.click("Previous")
	p.seeColumn("score", countdown(13, 4)...)

	p.openRow("chess")
	require.Equal(t, "kept", p.value("unprojected"), "the editor must hold the item, not its projection")
}

func TestQueryByMultiAttributeKey(t *testing.T) {
	db := connect(t)
	tb := db.NewTable("pk:N", harness.GSI("by_round", "game:S,season:N round:S,score:N"))
	for i := range 12 {
		tb.Put(Item{"pk": N(i), "game": S("chess"), "season": N(i % 2), "round": S([]string{"final", "heat"}[i/6]), "score": N(i)})
	}
	p := openTable(t, db, tb, "items")
	p.click("Query")
	p.choose("Source", "GSI · by_round")
	p.fill("game", "chess")
	p.fill("season", "1")
	p.click("Run")
	p.seeColumn("pk", "1", "3", "5", "7", "9", "11")

	p.choose("Operator for round", "begins with")
	p.fill("round", "fin")
	p.click("Run")
	p.seeColumn("pk", "1", "3", "5")

	p.choose("Operator for round", "=")
	p.fill("round", "heat")
	p.choose("Operator for score", "between")
	p.fill("score", "8")
	p.fill("score upper bound", "11")
	p.click("Run")
	p.seeColumn("pk", "9", "11")
}

func TestFiltersOnLocalIndex(t *testing.T) {
	db := connect(t)
	tb := db.NewTable("pk:S sk:N", harness.LSI("by_rank", "pk:S rank:N"))
	tb.Put(
		Item{"pk": S("a"), "sk": N(3), "rank": N(1), "size": S("apple")},
		Item{"pk": S("a"), "sk": N(2), "rank": N(2), "size": S("fig")},
		Item{"pk": S("a"), "sk": N(1), "rank": N(3)},
	)
	p := openTable(t, db, tb, "items")
	p.click("Query")
	p.choose("Source", "LSI · by_rank")
	p.fill("pk", "a")
	p.click("Add filter")
	p.fill("Filter attribute", "size") // a reserved word
	for _, c := range []struct{ operator, field, operand, ranks string }{
		{"=", "Filter value", "fig", "2"},
		{"≠", "", "", "1 3"},
		{"<", "", "", "1"},
		{"≤", "", "", "1 2"},
		{"≥", "", "", "2"},
		{"does not contain", "", "", "1 3"},
		{"begins with", "Filter value", "app", "1"},
		{">", "", "", "1 2"},
		{"contains", "Filter value", "i", "2"},
		{"between", "Filter upper bound", "b", "1"},
		{"does not exist", "", "", "3"},
		{"exists", "", "", "1 2"},
		{"in", "Filter value", "fig", "2"},
		{"has type", "", "", "1 2"},
		{"size >", "Filter size", "3", "1"},
	} {
		p.choose("Filter operator", c.operator)
		if c.field != "" {
			p.fill(c.field, c.operand)
		}
		p.click("Run")
		p.seeColumn("rank", strings.Fields(c.ranks)...)
	}
	p.see("1 returned 3 scanned")

	p.click("Add filter")
	p.fill("Filter attribute", "size")
	p.choose("Filter operator", "does not exist")
	p.choose("Match", "Match any filter")
	p.click("Run")
	p.seeColumn("rank", "1", "3")
}

func TestCommandSurvivesTheShell(t *testing.T) {
	db := connect(t)
	tb := db.NewTable("pk:S")
	p := openTable(t, db, tb, "items")
	p.click("Query")
	p.choose("Order", "Descending")
	p.fill("pk", "it's $HOME `echo x` \"\\")
	p.click("Copy as CLI")

	words, err := exec.CommandContext(t.Context(), "sh", "-c", `aws() { printf '%s\n' "$@"; }; `+p.value("Command")).Output()
	require.NoError(t, err)
	require.Equal(t, []string{
		"dynamodb", "query", "--endpoint-url", db.Endpoint, "--table-name", *tb.Name,
		"--key-condition-expression", "#n0 = :v0",
		"--expression-attribute-names", `{"#n0":"pk"}`,
		"--expression-attribute-values", `{":v0":{"S":"it's $HOME ` + "`echo x`" + ` \"\\"}}`,
		"--no-scan-index-forward", "--limit", "50", "",
	}, strings.Split(string(words), "\n"))
}

func TestPartiQL(t *testing.T) {
	db := connect(t)
	tb := db.NewTable("pk:S")
	p := open(t, db.Endpoint, "partiql")
	p.fill("Statement", "SELEC")
	p.click("Run")
	p.see("ValidationException")

	p.fill("Statement", fmt.Sprintf(`INSERT INTO %q VALUE {'pk': ?, 'n': %s}`, *tb.Name, digits38))
	p.click("Add parameter")
	p.fill("Parameter", "o'clock")
	p.click("Run")
	p.see("The statement ran")
	harness.RequireItems(t, []Item{{"pk": S("o'clock"), "n": harness.N(digits38)}}, tb.Items())

	p.fill("Statement", fmt.Sprintf(`SELECT n FROM %q WHERE pk = ?`, *tb.Name))
	p.click("Run")
	p.seeColumn("n", digits38)
}
