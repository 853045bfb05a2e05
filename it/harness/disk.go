package harness

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
)

// DiskUse returns the bytes in the files under dir, which a server may be changing.
func DiskUse(dir string) int64 {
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

// Churn overwrites a few items of a table with the key "pk:S" until it has sent the given number of bytes,
// which no compression can shrink. It returns the items that are left.
func (tb *Table) Churn(bytes int) []Item {
	tb.client.t.Helper()
	const itemSize = 256 << 10
	items := make([]Item, 16)
	random, noise := rand.NewChaCha8([32]byte{}), make([]byte, itemSize)
	for i := range max(bytes/itemSize, len(items)) {
		_, _ = random.Read(noise) // Never fails.
		slot := i % len(items)
		items[slot] = Item{"pk": S(fmt.Sprint("churn-", slot)), "noise": B(string(noise))}
		tb.Put(items[slot])
	}
	return items
}
