package durability_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/millrace-db/millrace/it/harness"
)

func TestTrimmingBoundsTheLogAndSnapshotsRestoreIt(t *testing.T) {
	t.Parallel()
	// The log records both images of an overwrite, so it would otherwise hold twice what is written.
	const written, bound = 128 << 20, 100 << 20
	server := harness.Serve(t, "--history", "0s")
	db := harness.Connect(t, server.URL())
	load := db.NewLoadTable().StartLoad()
	load.Advance(50)
	load.Stop() // These items will be in the snapshot alone.

	churned := db.NewTable("pk:S")
	want := churned.Churn(written)
	harness.Eventually(t, func() error {
		if size := harness.DiskUse(filepath.Join(server.Dir, "log")); size > bound {
			return fmt.Errorf("the log takes %d MiB", size>>20)
		}
		return nil
	})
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
