package console_test

import (
	"testing"

	"github.com/millrace-db/millrace/it/harness"
)

func TestHistoryOfDeletedItem(t *testing.T) {
	db := connect(t)
	tb := db.NewTable("pk:S")
	key := Item{"pk": S("a&b=c d")}
	for level := range 26 {
		tb.Put(with(key, Item{"stats": harness.M(Item{"level": N(level), "class": S("bard")})}))
	}
	tb.Delete(key)

	p := openTable(t, db, tb, "items")
	p.click("History…")
	p.fill("pk", "a&b=c d")
	p.click("Show history")
	p.see("Deleted", "stats.level 24 → 25")
	p.click("Older versions")
	p.see("stats.level 0 → 1 Created", "No earlier change since the table began")
}

func TestTailResumesAfterRestart(t *testing.T) {
	browser(t)
	own := harness.Serve(t)
	db := harness.Connect(t, own.URL(), harness.WithRetries())
	tb := db.NewTable("pk:S", harness.Stream(harness.NewAndOld))
	p := openTable(t, db, tb, "tail")
	p.see("Live 0 seen")
	tb.Put(Item{"pk": S("a"), "n": N(1)}, Item{"pk": S("a"), "n": N(2)})
	p.seeColumn("Attributes", "n 1 → 2", "n 1")

	p.click("Pause")
	own.Restart()
	tb.Delete(Item{"pk": S("a")})
	p.see("Live 3 seen")
	p.seeColumn("Change", "Changed", "Created")
	p.click("Resume")
	p.seeColumn("Change", "Deleted", "Changed", "Created")

	p.openRow("Deleted")
	p.see("History", "n 1 → 2")
}
