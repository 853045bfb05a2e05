package itemfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// rowsOf is read with the line of each item.
func rowsOf(text string, options Options) (rows []string) {
	options.Table = table
	err := Read(strings.NewReader(text), options, func(row Row) error {
		rows = append(rows, fmt.Sprint(row.Line, " ", row.Item, " ", row.Err))
		return nil
	})
	if err != nil {
		rows = append(rows, err.Error())
	}
	return rows
}

// requireSameByLines compares the two ways to read JSON. An empty array before the first line rules out the quick one.
func requireSameByLines(t *testing.T, first, rest string) []string {
	rows := rowsOf(first+"\n"+rest, Options{})
	require.Equal(t, rowsOf("[]"+first+"\n"+rest, Options{}), rows)
	return rows
}

func TestAnOddLineFarIntoAFileLosesNoRow(t *testing.T) {
	const before, after = 700, 200
	line := `{"id":%d,"a":"` + strings.Repeat("x", 1000) + `"}` + "\r\n"
	var lines []string
	for id := range before + after {
		lines = append(lines, fmt.Sprintf(line, id))
	}
	start, end := strings.Join(lines[:before], ""), strings.Join(lines[before:], "")
	for odd, rows := range map[string]int{
		"\n \n":              1 + before + after,
		"{\n\"id\":-1}\n":    2 + before + after,
		`{"id":-1}{"id":-2}`: 3 + before + after,
		"{\"a\":1}\n":        2 + before + after,
		"{\"id\":-1},\n":     3 + before,
		"{\"a\":\"\xff\"}\n": 2 + before + after,
		`{"id":-1,"a":"` + strings.Repeat("x", maxBlockSize+headSize) + "\"}\n": 2 + before + after,
	} {
		require.Len(t, requireSameByLines(t, `{"id":0}`, start+odd+end), rows, "%.20q", odd)
	}
	whole := gzipped(t, start+end)
	rows := rowsOf(whole[:len(whole)-4], Options{})
	require.Contains(t, rows[len(rows)-1], "cut short")
}

func FuzzLines(f *testing.F) {
	firsts := []string{`{"id":1}`, `{"id":{"N":"1"}}`, `{"Item":{"id":{"N":"1"}}}`}
	f.Add(uint8(0), `{"id":2,"a":[true,null,{"b":"\n"}]}`)
	f.Add(uint8(0), `{"id":2}{"id":3,"a":`)
	f.Add(uint8(0), `{"id":2} [{"id":3},`)
	f.Add(uint8(1), `{"id":{"N":"2"},"a":{"L":[{"BS":["AA=="]},{"M":{"b":{"NULL":true}}}]}}`)
	f.Add(uint8(2), `{"Other":[1],"Item":{"id":{"N":"2"}}}`)
	f.Fuzz(func(t *testing.T, dialect uint8, line string) { requireSameByLines(t, firsts[dialect%3], line+"\n") })
}
