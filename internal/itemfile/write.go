package itemfile

import (
	"bufio"
	"fmt"
	"io"

	"github.com/go-faster/jx"
	"github.com/klauspost/compress/gzip"

	"github.com/millrace-db/millrace/internal/item"
)

// layout is the text around a format's items. Every format puts each item on a line of its own.
type layout struct {
	open, before, after, between, close string
	write                               func(item.Item, *jx.Writer)
}

var layouts = map[Format]layout{
	DynamoDB:  {before: `{"Item":`, after: "}\n", write: item.Item.WriteJSON},
	Scan:      {open: `{"Items":[`, before: "\n", between: ",", close: "\n]", write: item.Item.WriteJSON},
	JSON:      {open: "[", before: "\n", between: ",", close: "\n]\n", write: writePlainItem},
	JSONLines: {after: "\n", write: writePlainItem},
}

// Writer writes a file of items, which is whole once Close has succeeded.
type Writer struct {
	format     Format
	layout     layout
	out        *bufio.Writer // remembers its first error
	compressor *gzip.Writer
	json       jx.Writer
	count      int64
}

// NewWriter starts a file in any format but CSV.
func NewWriter(out io.Writer, format Format, gzipped bool) (*Writer, error) {
	layout, known := layouts[format]
	if !known {
		return nil, fmt.Errorf("items cannot be written as %q", format)
	}
	w := &Writer{format: format, layout: layout}
	if gzipped {
		w.compressor = gzip.NewWriter(out)
		out = w.compressor
	}
	w.out = bufio.NewWriterSize(out, 64<<10)
	_, err := w.out.WriteString(layout.open)
	return w, err
}

// Write adds an item.
func (w *Writer) Write(it item.Item) error {
	w.json.Reset()
	if w.count++; w.count > 1 {
		w.json.RawStr(w.layout.between)
	}
	w.json.RawStr(w.layout.before)
	w.layout.write(it, &w.json)
	w.json.RawStr(w.layout.after)
	_, err := w.out.Write(w.json.Buf)
	return err
}

// Close ends the file. It does not close the underlying writer.
func (w *Writer) Close() error {
	ending := w.layout.close
	if w.format == Scan {
		ending += fmt.Sprintf(`,"Count":%d,"ScannedCount":%[1]d}`+"\n", w.count)
	}
	if _, err := w.out.WriteString(ending); err != nil {
		return err
	}
	if err := w.out.Flush(); err != nil || w.compressor == nil {
		return err
	}
	return w.compressor.Close()
}

func writePlainItem(it item.Item, w *jx.Writer) { writePlain(item.Value(it), w) }

// writePlain writes a set as an array, and a binary value as base64.
func writePlain(v item.Value, w *jx.Writer) {
	separator := ""
	switch v.Type() {
	case item.String:
		w.ByteStr(v.Bytes())
	case item.Number:
		w.Buf = v.AppendDecimal(w.Buf)
	case item.Binary:
		w.Base64(v.Bytes())
	case item.Bool:
		w.Bool(v.Bool())
	case item.Null, item.Absent:
		w.Null()
	case item.Map:
		w.ObjStart()
		for name, value := range item.Item(v).All() {
			w.RawStr(separator)
			w.ByteStr(name)
			w.RawStr(":")
			writePlain(value, w)
			separator = ","
		}
		w.ObjEnd()
	case item.List, item.StringSet, item.NumberSet, item.BinarySet:
		w.ArrStart()
		for element := range v.Elements() {
			w.RawStr(separator)
			writePlain(element, w)
			separator = ","
		}
		w.ArrEnd()
	}
}
