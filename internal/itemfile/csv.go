package itemfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/millrace-db/millrace/internal/item"
)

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
	rows, maker := h.reader(r.text), r.newRowMaker(h.columns)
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
		it, err := maker.item(cells)
		if err := r.emit(line, it, err); err != nil {
			return err
		}
	}
}

func hasText(cell string) bool { return strings.TrimSpace(cell) != "" }

// column is a column that has a name.
type column struct {
	cell int
	name []byte
	t    item.Type
}

// rowMaker turns rows of cells into items.
type rowMaker struct {
	*reader
	names   []string
	columns []column  // in the order of an item's attributes
	draft   item.Item // reused
}

func (r *reader) newRowMaker(names []string) *rowMaker {
	m := &rowMaker{reader: r, names: names, draft: item.New()}
	for cell, name := range names {
		if name != "" {
			m.columns = append(m.columns, column{cell, []byte(name), r.types[name]})
		}
	}
	slices.SortFunc(m.columns, func(a, b column) int { return bytes.Compare(a.name, b.name) })
	return m
}

// item leaves out empty cells, as DynamoDB's own import does.
func (m *rowMaker) item(cells []string) (item.Item, error) {
	if err := m.checkCells(cells); err != nil {
		return nil, err
	}
	m.draft = m.draft[:1]
	for _, c := range m.columns {
		cell := cells[c.cell]
		if cell == "" || (c.t > item.String && !hasText(cell)) {
			continue
		}
		value, err := m.textValue(cell, c.t)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", c.name, err)
		}
		m.draft = m.draft.Append(c.name, value)
	}
	return slices.Clone(m.draft), nil
}

// checkCells makes sure that each named column has a cell, and that no other cell holds anything.
func (m *rowMaker) checkCells(cells []string) error {
	if len(cells) < len(m.names) && slices.ContainsFunc(m.names[len(cells):], func(name string) bool { return name != "" }) {
		return fmt.Errorf("the row has only %d of the header's %d cells", len(cells), len(m.names))
	}
	for i, cell := range cells {
		if !utf8.ValidString(cell) {
			return errNotUTF8
		}
		if (i >= len(m.names) || m.names[i] == "") && hasText(cell) {
			return fmt.Errorf("cell %d holds %.40q, but the header has no name for it", i+1, cell)
		}
	}
	return nil
}
