package schema

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
)

func TestBoundariesAreSpelledAsTheyAreRead(t *testing.T) {
	for kind, texts := range map[item.Type][]string{
		item.String: {"a", "a\x00\x01b", "\x00", "é:#"},
		item.Number: {"0", "-1", "1", "-0.5", "99.99", "-9900000000000000000000001"},
		item.Binary: {"AAE=", "AP8AAQ=="},
	} {
		table := &Table{ID: FirstUserID, Name: "t", Ranged: true, Key: KeySchema{Hash: []KeyAttribute{{"k", kind}}}}
		for _, text := range texts {
			at, err := table.ParseBoundary(nil, text)
			require.NoError(t, err)
			require.Equal(t, "t:"+text, DescribeBoundary(at, map[ID]*Table{table.ID: table}))

			placement, _ := table.Placement(item.NewString("sort key").AppendKey(at))
			require.Equal(t, at, placement)
			for length := range at {
				placement, _ = table.Placement(at[:length])
				require.Nil(t, placement, "%q cut to %d", text, length)
			}
		}
	}
}

func TestHashBoundaries(t *testing.T) {
	at, err := ParseHashBoundary("8")
	require.NoError(t, err)
	require.Equal(t, Everything().Halfway(), at)
	require.Equal(t, "8000000000000000", DescribeBoundary(at, nil))
	require.False(t, Everything().Divides(HashBoundary(0)))
	require.Nil(t, Span{HashBoundary(7), HashBoundary(8)}.Halfway())
	for _, bad := range []string{"", "-1", "0x8", "00000000000000000"} {
		_, err = ParseHashBoundary(bad)
		require.Error(t, err, bad)
	}
}
