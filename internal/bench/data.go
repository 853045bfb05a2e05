package bench

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/millrace-db/millrace/internal/item"
)

const (
	groupSize    = 20          // items to a partition key, in the table and in each index
	firstVersion = 100_000_000 // so that every version, and so every item, has one length
	paddingDrift = 1 << 20     // items take their padding from this many places

	nestedAttributes = `,"customer":{"M":{"name":{"S":"Ada Lovelace"},"verified":{"BOOL":true},` +
		`"address":{"M":{"city":{"S":"Cambridge"},"zip":{"S":"02139"}}}}},` +
		`"lines":{"L":[{"M":{"sku":{"S":"A-1042"},"price":{"N":"19.99"}}},{"N":"3"}]},"tags":{"SS":["gift","rush"]}`
	paddingOpen, paddingClose = `,"note":{"S":"`, `"}`
)

// dataset spells items. An item is a function of its id and its version v, so any reply can be
// checked without remembering what was written. The indexes are keyed (g, v) and (h, v): every
// write moves an entry in each.
type dataset struct {
	size       int // of an item's JSON
	nested     string
	paddingLen int
	letters    []byte // random, so that padding does not flatter compression
}

// newDataset returns items as near to size bytes of JSON as their keys allow.
func newDataset(size int) *dataset {
	d := new(dataset)
	room := size - len(d.appendItem(nil, 0, firstVersion))
	if room >= len(nestedAttributes) {
		d.nested, room = nestedAttributes, room-len(nestedAttributes)
	}
	d.paddingLen = max(0, room-len(paddingOpen)-len(paddingClose))
	d.letters = make([]byte, paddingDrift+d.paddingLen)
	random := rand.New(rand.NewPCG(1, 1))
	for i := range d.letters {
		d.letters[i] = 'a' + byte(random.IntN(26))
	}
	d.size = len(d.appendItem(nil, 0, firstVersion))
	return d
}

func appendDigits(dst []byte, n, width int) []byte {
	dst = append(dst, "00000000"[:width]...)
	for i := len(dst) - 1; n > 0; i, n = i-1, n/10 {
		dst[i] = '0' + byte(n%10)
	}
	return dst
}

func appendPK(dst []byte, id int) []byte { return appendDigits(append(dst, 'p'), id/groupSize, 8) }
func appendSK(dst []byte, id int) []byte { return appendDigits(append(dst, 's'), id%groupSize, 2) }
func appendG(dst []byte, id int) []byte  { return appendDigits(append(dst, 'g'), id/groupSize, 8) }

// appendH begins with the id's last digit, which lets a filter keep one item in ten.
func appendH(dst []byte, id int) []byte {
	return appendDigits(append(dst, 'h', '0'+byte(id%10)), id/10/groupSize, 7)
}

func (d *dataset) padding(id int) []byte { return d.letters[id*7919%paddingDrift:][:d.paddingLen] }

func appendKeyAttributes(dst []byte, id int) []byte {
	dst = appendPK(append(dst, `{"pk":{"S":"`...), id)
	return append(appendSK(append(dst, `"},"sk":{"S":"`...), id), `"}`...)
}

func appendKey(dst []byte, id int) []byte { return append(appendKeyAttributes(dst, id), '}') }

func (d *dataset) appendItem(dst []byte, id int, version int64) []byte {
	dst = appendG(append(appendKeyAttributes(dst, id), `,"g":{"S":"`...), id)
	dst = appendH(append(dst, `"},"h":{"S":"`...), id)
	dst = strconv.AppendInt(append(dst, `"},"v":{"N":"`...), version, 10)
	dst = append(append(dst, `"}`...), d.nested...)
	if d.paddingLen > 0 {
		dst = append(append(append(dst, paddingOpen...), d.padding(id)...), paddingClose...)
	}
	return append(dst, '}')
}

// row identifies an item that has passed a full check.
type row struct {
	id      int
	version int64
}

// readRow reads an item and checks every attribute of it.
func (d *dataset) readRow(j *jx.Decoder) (row, error) {
	got, err := item.ReadItem(j)
	if err != nil {
		return row{}, fmt.Errorf("unreadable item: %w", err)
	}
	pk, sk, v := got.Get("pk"), got.Get("sk"), got.Get("v")
	if len(pk) == len(" p00000000") && len(sk) == len(" s00") && v.Type() == item.Number {
		// What does not parse fails the comparison.
		group, _ := strconv.ParseUint(string(pk.Bytes()[1:]), 10, 32)
		member, _ := strconv.ParseUint(string(sk.Bytes()[1:]), 10, 32)
		version, _ := strconv.ParseInt(string(v.AppendDecimal(nil)), 10, 64)
		r := row{int(group*groupSize + member), version}
		want, _ := item.ReadItem(jx.DecodeBytes(d.appendItem(nil, r.id, version)))
		if string(got) == string(want) {
			return r, nil
		}
	}
	return row{}, fmt.Errorf("got an item that was never written: %.500s", got)
}

// readRows checks every item in the reply to any read.
func (d *dataset) readRows(reply []byte) (rows []row, err error) {
	var list, object func(*jx.Decoder) error
	one := func(j *jx.Decoder) error {
		r, err := d.readRow(j)
		rows = append(rows, r)
		return err
	}
	list = func(j *jx.Decoder) error { return j.Arr(one) }
	object = func(j *jx.Decoder) error {
		return j.ObjBytes(func(j *jx.Decoder, key []byte) error {
			switch string(key) {
			case "Item", "NewImage":
				return one(j)
			case "Items":
				return list(j)
			case "Responses":
				return j.ObjBytes(func(j *jx.Decoder, _ []byte) error { return list(j) })
			case "Records":
				return j.Arr(object)
			case "dynamodb":
				return object(j)
			}
			return j.Skip()
		})
	}
	err = object(jx.DecodeBytes(reply))
	return rows, err
}

// readOnly checks a reply that should hold just the given item, and returns its version.
func (d *dataset) readOnly(reply []byte, id int) (int64, error) {
	rows, err := d.readRows(reply)
	if err != nil {
		return 0, err
	}
	if len(rows) != 1 || rows[0].id != id {
		return 0, wrongReply(reply, "the item %s", appendKey(nil, id))
	}
	return rows[0].version, nil
}
