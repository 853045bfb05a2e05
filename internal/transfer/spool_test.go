package transfer

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
)

func TestASpoolGivesBackTheLastItemOfEachKeyInOrder(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	for _, test := range []struct{ runBytes, mergeWidth, passes int }{{1 << 20, 2, 1}, {1 << 10, 1000, 1}, {48 << 10, 2, 2}} {
		random, want := rand.New(rand.NewPCG(1, 2)), map[string]string{}
		s := &spool{runBytes: test.runBytes, mergeWidth: test.mergeWidth}
		defer s.close()
		for v := range 3000 {
			key := strings.Repeat("k", random.IntN(3)*5) + fmt.Sprint(random.IntN(300))
			want[key] = fmt.Sprint(v, strings.Repeat("x", v%1000/999*2000)) // some are larger than a run
			it := item.New(item.Attribute{Name: "k", Value: item.NewString(key)}, item.Attribute{Name: "v", Value: item.NewString(want[key])})
			require.NoError(t, s.add([]byte(key), it))
		}
		left, err := os.ReadDir(os.TempDir())
		require.NoError(t, err)
		require.Empty(t, left)

		got, passes := map[string]string{}, s.passes()
		require.Len(t, passes, test.passes)
		for _, pass := range passes {
			last := ""
			require.NoError(t, pass(t.Context(), func(it item.Item) error {
				key := string(it.Get("k").Bytes())
				require.Greater(t, key, last)
				last, got[key] = key, string(it.Get("v").Bytes())
				return nil
			}))
		}
		require.Equal(t, want, got)
	}
}

func TestASpoolWithNoRoomSaysWhere(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()+"/absent")
	s := &spool{runBytes: 16, mergeWidth: 2}
	require.NoError(t, s.add([]byte("a"), item.New()))
	require.ErrorContains(t, s.add([]byte("b"), item.New()), "TMPDIR")
}
