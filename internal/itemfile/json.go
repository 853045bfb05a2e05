package itemfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/millrace-db/millrace/internal/item"
)

// scanOpening tells the output of a scan from a plain object that has a list named Items.
var scanOpening = regexp.MustCompile(`^\{(\s*"(Count|ScannedCount|ConsumedCapacity)"\s*:\s*(\w+|\{[^{}]*\})\s*,)*` +
	`\s*"Items"\s*:\s*\[\s*(\]\s*(\}|,\s*"(Count|ScannedCount)")|\{\s*"(\\.|[^"\\])*"\s*:\s*\{\s*"([SNB]S?|BOOL|NULL|L|M)"\s*:)`)

var scanFields = []string{"Count", "ScannedCount", "ConsumedCapacity", "LastEvaluatedKey", "NextToken", "ResponseMetadata"}

// dialect is the way in which a file's objects spell items.
type dialect byte

const (
	undecided dialect = iota
	plain
	typed   // DynamoDB's JSON
	wrapped // the same within {"Item":...}
)

// jsonReader reads a sequence of objects, of arrays of objects, or of scan outputs.
type jsonReader struct {
	*reader
	stream  *jx.Decoder
	row     jx.Decoder
	dialect dialect
	unused  []string // the names in Types that no row has had
	stopped error    // by yield, or by a fault within a row; jx would wrap it
}

func (r *reader) readJSON(head []byte) error {
	j := &jsonReader{reader: r, stream: jx.Decode(r.text, 64<<10), unused: slices.Sorted(maps.Keys(r.Types))}
	if r.Format == JSON || r.Format == JSONLines {
		j.dialect = plain
	}
	scans := j.dialect != plain && scanOpening.Match(head)
	if first, _, _ := bytes.Cut(head, []byte("\n")); !scans && j.suitsLines(first) {
		if err := j.readLines(); err != nil {
			return err
		}
	}
	for {
		var err error
		switch next := j.stream.Next(); {
		case next == jx.Invalid && errors.Is(r.text.err, io.EOF):
			if len(j.unused) > 0 {
				r.note("--type names %q, which no item has", j.unused)
			}
			return nil
		case next == jx.Array:
			err = j.stream.Arr(j.readRow)
		case scans:
			err = j.stream.Obj(j.readScanField)
		default:
			err = j.readRow(j.stream)
		}
		if err != nil {
			return cmp.Or(j.stopped, j.syntaxError(r.text.line, err))
		}
	}
}

// suitsLines reports whether a file's first line is an item, by which it settles the dialect.
func (j *jsonReader) suitsLines(first jx.Raw) bool {
	if first.Type() != jx.Object || !utf8.Valid(first) || !jx.Valid(first) {
		return false
	}
	if j.dialect == undecided {
		j.dialect = j.detect(first)
	}
	return j.dialect != undecided && !j.typedTwice()
}

// typedTwice reports whether the options give types to a file that has its own.
func (j *jsonReader) typedTwice() bool {
	return j.dialect > plain && (len(j.Types) > 0 || j.Decimal != 0)
}

func (j *jsonReader) strikeUsed(it item.Item) {
	j.unused = slices.DeleteFunc(j.unused, func(name string) bool { return it.Get(name) != nil })
}

func (j *jsonReader) syntaxError(line int, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return j.text.fault(line, errors.New("the file ends before its JSON does"))
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	cause := err.Error()
	if line > 1 { // jx's offset leaves out what readLines has taken
		cause, _, _ = strings.Cut(cause, " at ")
	}
	if j.text.line != line {
		return j.text.fault(line, fmt.Errorf("the JSON that starts here is not valid on line %d: %s", j.text.line, cause))
	}
	return j.text.fault(line, fmt.Errorf("not valid JSON: %s", cause))
}

func (j *jsonReader) readScanField(d *jx.Decoder, name string) error {
	if name == "Items" {
		return d.Arr(j.readRow)
	}
	if !slices.Contains(scanFields, name) {
		j.stopped = &LineError{j.text.line, fmt.Errorf("the output of a scan has no field %q; if this is plain JSON, pass --format json", name)}
		return j.stopped
	}
	return d.Skip()
}

func (j *jsonReader) readRow(d *jx.Decoder) error {
	d.Next() // moves to the row's first line
	line := j.text.line
	text, err := d.Raw()
	if err != nil {
		j.stopped = j.syntaxError(line, err)
		return j.stopped
	}
	it, err := j.parse(text)
	if j.strikeUsed(it); j.typedTwice() {
		j.stopped = errors.New("this is DynamoDB JSON, which states its own types; leave out --type and --decimal")
	} else {
		j.stopped = j.emit(line, it, err)
	}
	return j.stopped
}

func (j *jsonReader) parse(text jx.Raw) (it item.Item, err error) {
	if !utf8.Valid(text) {
		return nil, errNotUTF8
	}
	if text.Type() != jx.Object {
		return nil, fmt.Errorf("an item must be a JSON object, not %.40s", text.String())
	}
	if j.dialect == undecided {
		j.dialect = j.detect(text)
	}
	j.row.ResetBytes(text)
	return j.item(&j.row)
}

// item reads an object in the file's dialect.
func (j *jsonReader) item(d *jx.Decoder) (item.Item, error) {
	switch j.dialect {
	case typed:
		return readTyped(d)
	case wrapped:
		return readWrapped(d)
	default:
		return j.plainItem(d, j.types, 0)
	}
}

func readWrapped(d *jx.Decoder) (it item.Item, err error) {
	fields, err := d.ObjIter()
	for err == nil && fields.Next() {
		if it == nil && string(fields.Key()) == "Item" {
			it, err = readTyped(d)
		} else {
			err = d.Skip()
		}
	}
	if err = cmp.Or(err, fields.Err()); err == nil && it == nil {
		err = errors.New(`the object has no "Item", as those before it have`)
	}
	return it, err
}

func readTyped(d *jx.Decoder) (item.Item, error) {
	it, err := item.ReadItem(d)
	if _, invalid := errors.AsType[item.Invalid](err); err != nil && !invalid {
		return nil, fmt.Errorf(`not DynamoDB JSON, in which a value is written like {"S":"text"} or {"N":"1"}: %w`, err)
	}
	return it, err
}

// detect goes by the partition key, which is an object in DynamoDB's JSON and never in plain JSON.
func (j *jsonReader) detect(text jx.Raw) (found dialect) {
	j.row.ResetBytes(text)
	for fields, _ := j.row.ObjIter(); fields.Next(); _ = j.row.Skip() { // the text is known to be valid
		name, isObject := string(fields.Key()), j.row.Next() == jx.Object
		switch {
		case name == "Item" && isObject && (name != j.Table.Key.Hash[0].Name || !j.holdsKeyValue()):
			found = wrapped
		case name != j.Table.Key.Hash[0].Name:
		case isObject || j.Format == DynamoDB || j.Format == Scan:
			return typed
		default:
			return plain
		}
	}
	return found
}

// holdsKeyValue reports whether the next object is a value such as {"S":"text"}, and not an item.
func (j *jsonReader) holdsKeyValue() bool {
	return j.row.Capture(func(d *jx.Decoder) error {
		_, err := item.ReadValue(d)
		return err
	}) == nil
}
