package durability_test

import (
	"path/filepath"
	"testing"

	"github.com/millrace-db/millrace/it/harness"
)

func TestTrimmingBoundsTheLogAndSnapshotsRestoreIt(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t, "--history", "0s")
	db := harness.Connect(t, server.URL())
	load := db.NewLoadTable().StartLoad()
	load.Advance(50)
	load.Stop() // These items will be in the snapshot alone.

	churned := db.NewTable("pk:S")
	want := churned.ForceTrim(filepath.Join(server.Dir, "log"))
	last := harness.Item{"pk": harness.S("after the snapshot")}
	churned.Put(last)
	want = append(want, last)

	verify := func() {
		server.Restart()
		harness.RequireItemsInAnyOrder(t, want, churned.Items())
		load.Verify(db)
	}
	server.Kill()
	verify()
	server.Kill()
	wipeAllButLog(t, server)
	verify()
}
