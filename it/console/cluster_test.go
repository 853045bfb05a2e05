package console_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestClusterView(t *testing.T) {
	db := connect(t)
	tb := db.NewTable("pk:S", harness.GSI("by_team", "team:S"))
	p := open(t, db.Endpoint, "cluster")
	p.see("Services ready 1 of 1", "Partitions 2", *tb.Name+" by_team start to end Live",
		"Requests a second "+strings.TrimPrefix(db.Endpoint, "http://")+" only", "Index lag whole cluster")
	require.Equal(t, 2, evaluate[int](p, `document.querySelectorAll('.map .owner').length`))

	harness.Eventually(t, func() error {
		for range 100 {
			tb.Get(Item{"pk": S("<b>celebrity")})
		}
		if !evaluate[bool](p, `[/<b>celebrity/, /Reads\s*[1-9]/, /Median\s*[\d.]+ m?s/].every(sign => sign.test(document.body.innerText))`) {
			return errors.New("the page does not show the hot key, its rate and its latency")
		}
		return nil
	})
}

func TestChartFigures(t *testing.T) {
	p := open(t, connect(t).Endpoint, "")
	require.Equal(t, []map[string]float64{{"reads": 50, "p50": 1.5, "p99": 2}, {}}, evaluate[[]map[string]float64](p, `
		import('/millrace/console/cluster/metrics.js').then(({ between }) => {
			const reading = (time, reads, ...counts) => ({ time, totals: { reads }, buckets: new Map([1, 2, Infinity].map((le, i) => [le, counts[i]])) });
			const before = reading(0, 10, 10, 10, 10), after = reading(2000, 110, 20, 100, 110);
			return [between(before, after), between(after, reading(4000, 0, 0, 0, 0))];
		})`))
}
