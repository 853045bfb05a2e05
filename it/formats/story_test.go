// Package formats_test opens data directories that earlier versions wrote. The fixtures in testdata
// are never changed or removed. When a stored format changes, add another:
//
//	go test -tags fixture ./it/formats -run TestWriteFixture -fixture NAME
package formats_test

import (
	"fmt"

	"github.com/millrace-db/millrace/it/harness"
)

type Item = harness.Item

// What every fixture holds.
const (
	ordersTable = "orders" // with indexes of each kind, a time to live and a stream
	rangedTable = "ranged"
	backupName  = "nightly"
	orderCount  = 30
)

// order has a value of every type.
func order(i int) Item {
	return Item{
		"pk": harness.S(fmt.Sprint("customer-", i%7)), "sk": harness.N(i),
		"team": harness.S(fmt.Sprint("tëam-", i%3)), "expires": harness.N(int64(32503680000)),
		"amount": harness.N("-1234567890123456789.0123456789012345678"), "bytes": harness.B("\x00\xff"),
		"paid": harness.Bool(i%2 == 0), "note": harness.Null(),
		"lines": harness.L(harness.M(Item{"sku": harness.S("")}), harness.N(0)),
		"tags":  harness.SS("a", "b"), "sizes": harness.NS("1", "2.5"), "codes": harness.BS("\x01", "\x02"),
	}
}

func orders() []Item {
	all := make([]Item, orderCount)
	for i := range all {
		all[i] = order(i)
	}
	return all
}

func rangedItems() []Item {
	return []Item{{"pk": harness.B("\x00")}, {"pk": harness.B("\x00\x01")}, {"pk": harness.B("\xff")}}
}
