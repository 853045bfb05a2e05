package log_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/log"
)

func TestChangesComeBackWhateverTheirImagesShare(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var before, after []item.Attribute
		for n := range random.IntN(12) {
			attribute := func() item.Attribute {
				return item.Attribute{Name: fmt.Sprint(n), Value: item.NewString(strings.Repeat("x", random.IntN(3)*random.IntN(600)))}
			}
			switch first := attribute(); random.IntN(8) {
			case 0:
				before = append(before, first)
			case 1:
				after = append(after, first)
			case 2:
				before, after = append(before, first), append(after, attribute())
			default:
				before, after = append(before, first), append(after, first)
			}
		}
		change := log.Change{Space: 300, Cause: log.Cause(random.IntN(2)), Decided: 7, Key: []byte("k"), Old: item.New(before...), New: item.New(after...)}
		require.Equal(t, []log.Change{change, change}, slices.Collect(log.Changes(change.Append(change.Append(nil)))))
	}
}

func TestAnUpdateOfALargeItemIsLoggedOnce(t *testing.T) {
	version := func(n int64) item.Item {
		return item.New(item.Attribute{Name: "count", Value: item.NewInt(n)},
			item.Attribute{Name: "text", Value: item.NewString(strings.Repeat("x", 100_000))},
			item.Attribute{Name: "version", Value: item.NewInt(n)})
	}
	require.Less(t, len(log.Change{Old: version(1), New: version(2)}.Append(nil)), 100_100)
}
