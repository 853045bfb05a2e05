package items

import (
	"errors"
	"io"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/item"
)

// maxEntries bounds the maps and lists for which DynamoDB states no limit, such as Expected: their
// entries take far more memory than their JSON.
const maxEntries = 1 << 16

// decoder reads a request's JSON. After the first error it reads only zero values.
type decoder struct {
	json *jx.Decoder
	err  error
}

func newDecoder(body []byte) decoder {
	json := jx.GetDecoder()
	json.ResetBytes(body)
	return decoder{json: json}
}

// finish releases the decoder, and reports whether the body was one readable value.
func (d *decoder) finish() error {
	if d.err == nil && d.json.Skip() != io.EOF { //nolint:errorlint // a wrapped EOF is text that was cut short
		d.err = errors.New("unexpected text after the request")
	}
	jx.PutDecoder(d.json)
	if d.err != nil {
		return &api.Exception{Name: "SerializationException", Message: "Unreadable request: " + d.err.Error()}
	}
	return nil
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// fields yields the name of each member of an object, but for those that are null, which DynamoDB
// takes as absent. The loop must read or skip the value.
func (d *decoder) fields(yield func(name []byte) bool) {
	object, err := d.json.ObjIter()
	for d.fail(err); d.err == nil && object.Next(); {
		if !d.null() && !yield(object.Key()) {
			return
		}
	}
	d.fail(object.Err())
}

// elements yields the index of each element of an array. The loop must read or skip the element.
func (d *decoder) elements(yield func(i int) bool) {
	array, err := d.json.ArrIter()
	d.fail(err)
	for i := 0; d.err == nil && array.Next(); i++ {
		if !yield(i) {
			return
		}
	}
	d.fail(array.Err())
}

// null reads a null if one comes next.
func (d *decoder) null() bool {
	if d.json.Next() != jx.Null {
		return false
	}
	d.fail(d.json.Null())
	return true
}

func (d *decoder) skip() { d.fail(d.json.Skip()) }

func (d *decoder) text() string {
	text, err := d.json.StrBytes()
	d.fail(err)
	return d.own(text)
}

// own copies text out of the body.
func (d *decoder) own(text []byte) string {
	if !utf8.Valid(text) {
		d.fail(errors.New("text is not valid UTF-8"))
	}
	return string(text)
}

func (d *decoder) boolean() bool {
	b, err := d.json.Bool()
	d.fail(err)
	return b
}

func (d *decoder) integer() int64 {
	n, err := d.json.Int64()
	d.fail(err)
	return n
}

// item reads an item. If it is readable but invalid, that is noted in *invalid, to be reported in
// its turn.
func (d *decoder) item(invalid *error) item.Item {
	it, err := item.ReadItem(d.json)
	d.note(err, invalid)
	return it
}

// value is like item.
func (d *decoder) value(invalid *error) item.Value {
	v, err := item.ReadValue(d.json)
	d.note(err, invalid)
	return v
}

func (d *decoder) note(err error, invalid *error) {
	if err == nil {
		return
	}
	if _, ok := errors.AsType[item.Invalid](err); !ok {
		d.fail(err)
	} else if *invalid == nil {
		*invalid = err
	}
}

// admit reports whether a map or list with n entries has room for the next. If not, it skips it.
func (d *decoder) admit(n int, invalid *error) bool {
	if n < maxEntries {
		return true
	}
	if d.skip(); *invalid == nil {
		*invalid = item.Invalidf(item.BadParameter+"A map or list parameter may not have more than %d entries", maxEntries)
	}
	return false
}
