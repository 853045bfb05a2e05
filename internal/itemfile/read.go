// Package itemfile reads and writes items in bulk: files, and the batches that take them to a table.
// It knows nothing of servers.
//
// Invariants:
//  1. A number keeps its digits: it never passes through a float.
//  2. An item that Read yields is one that its table accepts.
//  3. Nothing ambiguous is guessed: the row or the file is refused, with the line and the remedy.
//  4. Memory is bounded by one row or a few blocks of lines, whatever the file's size or damage.
//  5. A batch is trusted no more than text: ParseBatch passes only what JSON could have said.
package itemfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// Format is a file's layout.
type Format string

// The formats. Read accepts either layout of DynamoDB's JSON under either name, and so for plain JSON.
const (
	Auto      Format = "auto"
	DynamoDB  Format = "dynamodb" // a line of {"Item":{...}} for each item, as AWS exports them
	Scan      Format = "scan"     // the output of `aws dynamodb scan`
	JSON      Format = "json"     // an array of plain objects
	JSONLines Format = "jsonl"    // a plain object on each line
	CSV       Format = "csv"      // read only
)

const (
	headSize   = 256 << 10 // how much of a file is examined for its format and header
	maxRowSize = 16 << 20  // of text; far above that of the largest item
)

// Options says how to read a file. Only Table is required.
type Options struct {
	Table     *schema.Table        // its keys, and those of its indexes, type and judge the rows
	Format    Format               // detected if Auto or empty
	Encoding  string               // of a file with no byte-order mark; UTF-8 if empty
	Types     map[string]item.Type // of CSV columns and of attributes in plain JSON
	Delimiter rune                 // detected if zero
	Columns   []string             // of a CSV file that has no header
	Decimal   rune                 // '.' or ',' in numbers that are written as text
	Note      func(string)         // told of skipped lines and of Types that apply to nothing
}

// Row is an item, or the reason why the text at Line is not one.
type Row struct {
	Line int
	Item item.Item
	Err  error
}

// LineError is a fault at a known line.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

var (
	errNotUTF8    = errors.New("the text is not UTF-8; name its encoding, such as --encoding windows-1252")
	errRowTooLong = fmt.Errorf("the row goes on for more than %d MiB; is a quote or a bracket left open?", maxRowSize>>20)
)

// reader is one call of Read.
type reader struct {
	Options
	types map[string]item.Type // Types and the keys
	text  *lineReader
	yield func(Row) error

	semicolons bool // the file is from a locale where 1.234 may be a thousand
}

// Read passes each row of a file, which may be gzipped, to yield. It reads on after a bad row,
// and stops with an error at a fault that leaves the rest unreadable, or at one from yield.
func Read(file io.Reader, options Options, yield func(Row) error) error {
	types, err := options.allTypes()
	if err != nil {
		return err
	}
	text, err := decode(file, options.Encoding)
	if err != nil {
		return err
	}
	head, err := text.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return explainGzip(err)
	}
	r := &reader{Options: options, types: types, text: &lineReader{source: text, atStart: true}, yield: yield}
	content := bytes.TrimSpace(head)
	switch {
	case len(content) == 0 && len(head) < headSize:
		return nil
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return errors.New("this is a spreadsheet or a zip archive; save it as CSV, or unpack it")
	case bytes.IndexByte(head[:min(len(head), 8)], 0) >= 0:
		return errors.New("this is not UTF-8 text; if it is UTF-16, pass --encoding utf-16le or utf-16be")
	case options.isCSV(content):
		return r.readCSV(head)
	case options.hasCSVSettings():
		return errors.New("--delimiter and --columns apply only to CSV")
	}
	return r.readJSON(content)
}

func (o *Options) hasCSVSettings() bool { return o.Delimiter != 0 || o.Columns != nil }

func (o *Options) isCSV(content []byte) bool {
	if o.Format != Auto && o.Format != "" {
		return o.Format == CSV
	}
	return o.hasCSVSettings() || (len(content) > 0 && content[0] != '{' && content[0] != '[')
}

func (o *Options) allTypes() (map[string]item.Type, error) {
	types := make(map[string]item.Type)
	maps.Copy(types, o.Types)
	keys := o.Table.Key.All()
	for _, x := range o.Table.Indexes {
		keys = append(keys, x.Key.All()...)
	}
	for _, a := range keys {
		if t, given := types[a.Name]; given && t != a.Type {
			return nil, fmt.Errorf("%q is a key of type %s, so --type cannot make it %s", a.Name, a.Type, t)
		}
		types[a.Name] = a.Type
	}
	return types, nil
}

// decode undoes compression and encoding. UTF-8 passes unrepaired, so that damage is seen.
func decode(file io.Reader, encoding string) (*bufio.Reader, error) {
	var decoder transform.Transformer = transform.Nop
	if encoding != "" {
		named, err := htmlindex.Get(encoding)
		if err != nil {
			return nil, fmt.Errorf("%q is not an encoding such as windows-1252, shift_jis or utf-16le", encoding)
		}
		if named != unicode.UTF8 {
			decoder = named.NewDecoder()
		}
	}
	raw := bufio.NewReaderSize(file, 64<<10)
	file = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		if file, err = gzip.NewReader(raw); err != nil {
			return nil, explainGzip(err)
		}
	}
	return bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(decoder)), headSize), nil
}

func explainGzip(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader) {
		return fmt.Errorf("the compressed data is cut short or damaged: %w", err)
	}
	return err
}

func (r *reader) note(format string, args ...any) {
	if r.Note != nil {
		r.Note(fmt.Sprintf(format, args...))
	}
}

// emit judges a row and passes it on.
func (r *reader) emit(line int, it item.Item, err error) error {
	r.text.rowSize = 0
	if err == nil {
		err = Check(r.Table, it)
	}
	if err != nil {
		it = nil
	}
	return r.yield(Row{line, it, err})
}

// lineReader gives out no more than a line at a time, so that it knows which line a parser is on.
type lineReader struct {
	source  *bufio.Reader
	line    int
	atStart bool  // of a line
	rowSize int   // bytes given out since the last row
	err     error // why it stopped, which a parser may not pass on
}

func (l *lineReader) Read(p []byte) (int, error) {
	if l.err == nil && l.rowSize > maxRowSize {
		l.err = errRowTooLong
	} else if l.err == nil {
		_, l.err = l.source.Peek(1)
	}
	if l.err != nil {
		return 0, l.err
	}
	if l.atStart {
		l.line++
	}
	text, _ := l.source.Peek(min(len(p), l.source.Buffered()))
	end := bytes.IndexByte(text, '\n')
	if l.atStart = end >= 0; l.atStart {
		text = text[:end+1]
	}
	l.rowSize += len(text)
	return l.source.Discard(copy(p, text))
}

// fault prefers the failure of the file itself to what a parser made of it.
func (l *lineReader) fault(line int, err error) error {
	if l.err != nil && !errors.Is(l.err, io.EOF) {
		err = explainGzip(l.err)
	}
	return &LineError{line, err}
}
