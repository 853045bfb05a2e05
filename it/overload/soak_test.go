//go:build soak && linux

package overload_test

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	soakLength = flag.Duration("soak.length", 10*time.Minute, "how long TestSoak runs")
	soakRate   = flag.Int("soak.rate", 100, "its requests a second")
)

// The same 2,000 items are written, deleted and queried throughout, so nothing has cause to grow.
func TestSoak(t *testing.T) {
	const rounds, keys = 30, 2000
	s := newTarget(t, "--history", "0s")
	pace := time.Tick(time.Second / time.Duration(*soakRate))
	next := func() string {
		<-pace
		switch key := rand.IntN(keys); rand.IntN(10) {
		case 0:
			return request("DeleteItem", fmt.Sprintf(`{"TableName":%q,"Key":{"pk":{"S":"k%d"}}}`, s.table, key))
		case 1:
			return request("Query", fmt.Sprintf(`{"TableName":%q,"IndexName":"by_group","KeyConditionExpression":"g = :g",`+
				`"ExpressionAttributeValues":{":g":{"S":"g%d"}}}`, s.table, key%100))
		default:
			return s.put(key, 4<<10)
		}
	}
	outcomes, series := map[string]int{}, map[string][]int{}
	for round := range rounds {
		for outcome, n := range s.hammer(8, *soakLength/rounds, next) {
			outcomes[outcome] += n
		}
		sample := map[string]int{
			"RSS MiB": s.statusMiB("VmRSS"), "disk MiB": s.diskMiB(),
			"goroutines": s.metric("go_goroutines"), "descriptors": s.metric("process_open_fds"),
		}
		t.Log(time.Duration(round+1)**soakLength/rounds, sample)
		for name, value := range sample {
			series[name] = append(series[name], value)
		}
	}
	s.judge(outcomes)
	// Caches fill during the first third. After that each series is a sawtooth, so peaks are compared.
	for name, values := range series {
		middle, last := slices.Max(values[rounds/3:2*rounds/3]), slices.Max(values[2*rounds/3:])
		t.Logf("%s: at most %d in the middle third, %d in the last", name, middle, last)
		if last > middle*5/4+8 {
			t.Errorf("%s grew", name)
		}
	}
}

func (s *target) metric(name string) int {
	_, rest, _ := strings.Cut(s.db.Send(http.MethodGet, "/metrics", "", nil).Body, "\n"+name+" ")
	line, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.Atoi(line)
	require.NoError(s.t, err, name)
	return value
}

func (s *target) diskMiB() int {
	var total int64
	require.NoError(s.t, filepath.Walk(s.Dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // otherwise it was deleted meanwhile
			total += info.Size()
		}
		return nil
	}))
	return int(total >> 20)
}
