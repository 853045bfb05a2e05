package console_test

import (
	"fmt"
	"testing"

	"github.com/millrace-db/millrace/it/harness"
)

func TestBackupsAndRecovery(t *testing.T) {
	db := connect(t)
	tb := db.NewTable("pk:S")
	before, after := Item{"pk": S("before")}, Item{"pk": S("after")}
	tb.Put(before)
	p := openTable(t, db, tb, "backups")
	requireRestored := func(button string, want ...Item) {
		t.Helper()
		name := harness.TableName()
		p.click(button)
		p.fill("New table’s name", name)
		p.submit("Restore")
		p.see(name+" pk S Items", fmt.Sprint(len(want), " returned"))
		harness.RequireItemsInAnyOrder(t, want, db.Table(name).Items())
		p.click(*tb.Name)
		p.see(*tb.Name+" pk S Items", "2 returned")
		p.click("Backups")
	}

	p.click("Turn on point-in-time recovery")
	p.submit("Turn on")
	p.click("Create backup")
	p.fill("Backup name", "nightly")
	p.submit("Create backup")
	p.seeColumn("Status", "Available")
	tb.Put(after)
	requireRestored("Restore nightly", before)
	requireRestored("Restore to a time", before, after)

	p.click("Delete nightly")
	confirmDeletion(p, "backup", "nightly")
	p.see("No backups")
}
