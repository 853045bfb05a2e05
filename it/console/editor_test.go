package console_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

const digits38 = "12345678901234567890123456789012345678"

// awkward has everything that a float, a form field or a JavaScript object would damage.
func awkward() Item {
	return Item{
		"pk":           S("a/b?c#d %2F\r\n\r\x00 \\n 🙂 "),
		"sk":           harness.B("\x00\xff\xfe"),
		"__proto__":    harness.M(Item{"__proto__": S("inner"), "constructor": harness.Null()}),
		"toString":     harness.Bool(false),
		"two\nlines":   S("\nfirst\nsecond\n"),
		"lone\rcr":     S("a\rb"),
		"\ta.b[0] #:x": S(" \\r is not a return\u2028\u202e\ufeff\t"),
		"10":           S(""),
		"big":          harness.N(digits38),
		"tiny":         harness.N("-0." + strings.Repeat("0", 90) + digits38),
		"bytes":        harness.B(""),
		"strings":      harness.SS("", "a\r", "a\n", "a", "a "),
		"numbers":      harness.NS(digits38, digits38[:37]+"9"),
		"binaries":     harness.BS("\xff", "\x00"),
		"list":         harness.L(harness.L(), harness.M(Item{}), harness.SS("x"), S("1"), N(1), harness.Bool(true)),
		"note":         S("before"),
	}
}

func with(item, changes Item) Item {
	changed := maps.Clone(item)
	maps.Copy(changed, changes)
	return changed
}

func TestEditorLosesNothing(t *testing.T) {
	db := connect(t)
	tb := db.NewTable("pk:S sk:B")
	item := awkward()
	tb.Put(item)
	p := openTable(t, db, tb, "items")

	p.openRow("before")
	p.fill("note", "after")
	p.fill("big", "9"+digits38[1:])
	p.submit("Save")
	item = with(item, Item{"note": S("after"), "big": harness.N("9" + digits38[1:])})
	harness.RequireItems(t, []Item{item}, tb.Items())

	// A save sends only what changed, but a copy sends every value, here through both editors.
	p.openRow("after")
	p.click("Duplicate")
	p.click("JSON")
	p.click("Fields")
	p.fill("sk", "AQI=")
	p.submit("Save")
	harness.RequireItemsInAnyOrder(t, []Item{item, with(item, Item{"sk": harness.B("\x01\x02")})}, tb.Items())

	p.openRow("AQI=")
	p.click("Delete")
	p.submit("Delete item")
	harness.RequireItems(t, []Item{item}, tb.Items())
}

func TestEditorWritesAnyNameAndValue(t *testing.T) {
	db := connect(t)
	tb := db.NewTable("__proto__:S")
	p := openTable(t, db, tb, "items")

	p.click("New item")
	p.click("Escapes in __proto__")
	p.fill("__proto__", `a\rb\x`)
	p.click("Save")
	p.see(`\x is not an escape`)
	p.fill("__proto__", `a\rb\\`)
	p.click("Add attribute")
	p.fill("Name of new attribute", "__proto__")
	p.click("Save")
	p.see("Two attributes are named “__proto__”")
	p.fill("Name of new attribute", "constructor")
	p.choose("Type of new attribute", "Number set")
	p.fill("new attribute member", digits38)
	p.submit("Save")
	harness.RequireItems(t, []Item{{"__proto__": S("a\rb\\"), "constructor": harness.NS(digits38)}}, tb.Items())

	p.openRow(digits38)
	p.click("JSON")
	p.fill("Item as DynamoDB JSON", `{"__proto__": {"S": "a\rb\\"}, "n": {"N": `+digits38+`}}`)
	p.click("Save")
	p.see(`"n" must hold a JSON string`)
	p.fill("Item as DynamoDB JSON", `{"__proto__": {"S": "other"}}`)
	p.click("Save")
	p.see("key cannot change")
	p.fill("Item as DynamoDB JSON", `{"__proto__": {"S": "a\rb\\"}, "n": {"N": "`+digits38+`"}}`)
	p.submit("Save")
	harness.RequireItems(t, []Item{{"__proto__": S("a\rb\\"), "n": harness.N(digits38)}}, tb.Items())
}

func TestEditingByKeyboardAlone(t *testing.T) {
	db := connect(t)
	tb := db.NewTable("pk:S sk:N")
	first, second := Item{"pk": S("a"), "sk": N(1)}, Item{"pk": S("a"), "sk": N(2)}
	tb.Put(first)
	p := open(t, db.Endpoint, "cluster")
	p.see(*tb.Name, "Hot keys")

	p.press("/" + *tb.Name + kb.Enter)
	p.seeFocusOn("Items")
	p.press("n")
	p.seeFocusOn("pk")
	p.press("a" + kb.Tab + kb.Tab + "2" + kb.Escape)
	p.see("Discard your edits?")
	p.press(kb.Escape)
	p.seeFocusOn("sk")
	p.do(chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(kb.ModifierCtrl)))
	p.seeColumn("sk", "1", "2")
	harness.RequireItems(t, []Item{first, second}, tb.Items())

	p.seeFocusOn("New item")
	p.press(kb.Tab + kb.Tab + kb.Tab + kb.ArrowDown + kb.Enter)
	require.Equal(t, "2", p.value("sk"))
	p.press(kb.Escape)
	p.seeFocusOn("a 2")
}

func TestMarkupStaysText(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)></textarea><b id=planted>`
	db := connect(t)
	tb := db.NewTable("pk:S", harness.Stream(harness.NewAndOld))
	p := openTable(t, db, tb, "tail")
	requireText := func() {
		t.Helper()
		p.see(markup)
		require.Zero(t, evaluate[int](p, `document.querySelectorAll('#planted, img[src=x]').length`))
	}
	p.see("Live 0 seen")
	tb.Put(Item{"pk": S(markup), markup: S(markup), "nested": harness.M(Item{markup: harness.SS(markup)})})
	requireText()

	p.click("Items")
	p.see("1 returned")
	requireText()
	p.openRow(markup)
	require.Equal(t, markup, p.value("Name of "+markup))
	requireText()
	p.click("History")
	p.see("Created")
	requireText()
}
