package itemfile

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/millrace-db/millrace/internal/item"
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

func (r *reader) readCSV(head []byte) error {
	if content := bytes.TrimSpace(head); bytes.IndexByte(content, '\n') < 0 && bytes.IndexByte(content, '\r') >= 0 {
		return errors.New("lines end in a bare carriage return; save the file with Unix or Windows line endings")
	}
	h, err := r.findHeader(head)
	if err != nil {
		return err
	}
	above := bytes.Count(head[:h.offset], []byte("\n"))
	if err := r.checkColumns(h.columns); err != nil {
		return &LineError{above + 1, err}
	}
	if len(bytes.TrimSpace(head[:h.offset])) > 0 {
		r.note("skipping what is above the header on line %d", above+1)
	}
	if _, err := r.text.source.Discard(h.offset); err != nil {
		return err
	}
	r.semicolons = h.delimiter == ';'
	rows := h.reader(r.text)
	rows.ReuseRecord = true
	for line := above; ; {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return r.text.fault(above+syntax.StartLine, fmt.Errorf(`%w; a cell that holds a quote is written like "5"" disk"`, syntax.Err))
		} else if err != nil {
			return r.text.fault(line+1, err)
		}
		line, _ = rows.FieldPos(0)
		line += above
		isHeader := r.Columns == nil && slices.EqualFunc(cells, h.columns, func(cell, name string) bool { return columnName(cell) == name })
		if isHeader || !slices.ContainsFunc(cells, hasText) {
			r.text.rowSize = 0
			continue
		}
		it, err := r.csvItem(h.columns, cells)
		if err := r.emit(line, it, err); err != nil {
			return err
		}
	}
}

func hasText(cell string) bool { return strings.TrimSpace(cell) != "" }

// csvItem leaves out empty cells, as DynamoDB's own import does.
func (r *reader) csvItem(columns, cells []string) (item.Item, error) {
	if len(cells) < len(columns) && slices.ContainsFunc(columns[len(cells):], hasText) {
		return nil, fmt.Errorf("the row has only %d of the header's %d cells", len(cells), len(columns))
	}
	attributes := make([]item.Attribute, 0, len(columns))
	for i, cell := range cells {
		if !utf8.ValidString(cell) {
			return nil, errNotUTF8
		}
		if i >= len(columns) || columns[i] == "" {
			if hasText(cell) {
				return nil, fmt.Errorf("cell %d holds %.40q, but the header has no name for it", i+1, cell)
			}
			continue
		}
		t := r.types[columns[i]]
		if cell == "" || (t > item.String && !hasText(cell)) {
			continue
		}
		value, err := r.textValue(cell, t)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", columns[i], err)
		}
		attributes = append(attributes, item.Attribute{Name: columns[i], Value: value})
	}
	return item.New(attributes...), nil
}
