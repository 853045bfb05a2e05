package harness

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
)

// diskUse returns the bytes in the files under dir, which a server may be changing.
func diskUse(dir string) int64 {
	var total int64
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // Deleted meanwhile.
		}
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
		return nil
	})
	return total
}

// ForceTrim overwrites a few items of a table with the key "pk:S" many times, and requires the log in logDir to
// shrink to a fraction of what it was given. The server must keep no history. It returns the items that are left.
func (tb *Table) ForceTrim(logDir string) []Item {
	tb.client.t.Helper()
	// The log records both images of an overwrite, so it is given twice what is written.
	const itemSize, written, bound = 256 << 10, 64 << 20, 48 << 20
	items := make([]Item, 16)
	random, noise := rand.NewChaCha8([32]byte{}), make([]byte, itemSize) // No compression can shrink it.
	for i := range written / itemSize {
		_, _ = random.Read(noise) // Never fails.
		slot := i % len(items)
		items[slot] = Item{"pk": S(fmt.Sprint("noise-", slot)), "noise": B(string(noise))}
		tb.Put(items[slot])
	}
	Eventually(tb.client.t, func() error {
		if size := diskUse(logDir); size == 0 || size > bound {
			return fmt.Errorf("the log takes %d bytes", size)
		}
		return nil
	})
	return items
}
