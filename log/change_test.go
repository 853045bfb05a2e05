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

// These bytes are a stored format.
func TestAnUpdateOfALargeItemIsLoggedOnce(t *testing.T) {
	text := item.Attribute{Name: "text", Value: item.NewString(strings.Repeat("x", 2000))}
	before := item.New(text, item.Attribute{Name: "a", Value: item.NewString("gone")}, item.Attribute{Name: "v", Value: item.NewString("1")})
	after := item.New(text, item.Attribute{Name: "v", Value: item.NewString("2")}, item.Attribute{Name: "z", Value: item.NewNull()})
	const header, patch = "\x40" + "\x40\x00" + "\x01k", "\x11\x0a" + "\x01a\x05\x01gone" + "\x01v\x02\x011" + "\x01z\x00"
	require.Equal(t, header+patch+"\xe2\x0f"+string(after), string(log.Change{Space: 64, Key: []byte("k"), Old: before, New: after}.Append(nil)))
}
