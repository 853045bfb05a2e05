package itemfile

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxTitleLines is how many lines, other than empty ones, may stand above the header.
const maxTitleLines = 20

// header is a CSV file's layout.
type header struct {
	offset    int // of its line in the file
	delimiter rune
	padded    bool // a space follows each delimiter
	columns   []string
}

func (h *header) reader(text io.Reader) *csv.Reader {
	cells := csv.NewReader(text)
	cells.Comma, cells.TrimLeadingSpace, cells.FieldsPerRecord = h.delimiter, h.padded, -1
	return cells
}

// findHeader looks for the first line that, under some delimiter, names the table's keys.
func (r *reader) findHeader(head []byte) (header, error) {
	if r.Columns != nil {
		return header{delimiter: cmp.Or(r.Delimiter, ','), columns: r.Columns}, nil
	}
	delimiters, keys := []rune(",;\t|"), r.Table.KeyNames(nil)
	if r.Delimiter != 0 {
		delimiters = []rune{r.Delimiter}
	}
	offset, titles := 0, 0
	for line := range bytes.Lines(head) {
		if len(bytes.TrimSpace(line)) > 0 {
			for _, delimiter := range delimiters {
				h := header{offset: offset, delimiter: delimiter}
				spaced := bytes.Count(line, []byte(string(delimiter)+" "))
				h.padded = delimiter != '\t' && spaced > 0 && spaced == bytes.Count(line, []byte(string(delimiter)))
				cells, err := h.reader(bytes.NewReader(head[offset:])).Read()
				h.columns = columnNames(cells)
				if err == nil && !slices.ContainsFunc(keys, func(key string) bool { return !slices.Contains(h.columns, key) }) {
					return h, nil
				}
			}
			if titles++; titles > maxTitleLines {
				break
			}
		}
		offset += len(line)
	}
	first, _, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	if !utf8.Valid(first) {
		return header{}, errNotUTF8
	}
	return header{}, fmt.Errorf("this is not JSON, and no CSV header names the key columns %q, in the same case; it begins %.80q (see --columns and --delimiter)", keys, first)
}

func columnNames(cells []string) []string {
	names := make([]string, len(cells))
	for i, cell := range cells {
		names[i] = columnName(cell)
	}
	return names
}

// columnName also drops the byte-order mark that joining two files leaves in the second header.
func columnName(cell string) string { return strings.TrimSpace(strings.TrimPrefix(cell, "\ufeff")) }

func (r *reader) checkColumns(columns []string) error {
	seen := make(map[string]bool)
	for _, name := range columns {
		if !utf8.ValidString(name) {
			return errNotUTF8
		}
		if err := checkName(name); name != "" && err != nil {
			return err
		}
		if name != "" && seen[name] {
			return fmt.Errorf("two columns are named %q", name)
		}
		seen[name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(r.Types)) {
		if !seen[name] {
			return fmt.Errorf("--type names %q, but the columns are %q", name, columns)
		}
	}
	return nil
}
