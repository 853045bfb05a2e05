//go:build soak

package console_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/millrace-db/millrace/it/harness"
)

// BenchmarkViews times a view from navigation until it shows its content, which is looked for every 20 ms.
//
//	go test -tags soak ./it/console -run '^$' -bench . -benchtime 20x
func BenchmarkViews(b *testing.B) {
	db := harness.Connect(b, harness.Serve(b).URL())
	tb, p := db.NewTable("pk:N"), open(b, db.Endpoint, "")
	load := func(name, view, content string) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				p.do(chromedp.Navigate(db.Endpoint+"/healthz"), chromedp.Navigate(db.Endpoint+"/#/"+view))
				p.see(content)
			}
		})
	}
	items, tables := 0, 1
	for _, size := range []struct{ items, tables int }{{100, 10}, {20_000, 1000}} {
		for ; items < size.items; items++ {
			tb.Put(Item{"pk": N(items), "text": S("a row")})
		}
		for ; tables < size.tables; tables++ {
			db.NewTable("pk:N")
		}
		load(fmt.Sprint("tables=", tables), "", *tb.Name)
		load(fmt.Sprint("items=", items), "tables/"+*tb.Name+"/items", "a row")
	}
}
