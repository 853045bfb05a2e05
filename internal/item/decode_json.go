package item

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

// ErrTooDeep reports a value of more than MaxDepth levels.
const ErrTooDeep = Invalid("Nesting Levels have exceeded supported limits: Attributes in the item have nested levels beyond supported limit")

// ErrTooLarge reports an item of more than MaxSize bytes.
const ErrTooLarge = Invalid("Item size has exceeded the maximum allowed size")

var errNotUTF8 = errors.New("text is not valid UTF-8")

// ReadItem reads an item in DynamoDB's JSON.
//
// An Invalid error is returned only once the whole item has been read, so the caller can keep it
// and read on: DynamoDB reports unreadable JSON first. Any other error leaves j unusable.
func ReadItem(j *jx.Decoder) (Item, error) {
	return read(j, func(d *decoder) error { return d.attributes(0) })
}

// ReadValue reads one value in DynamoDB's JSON. Its errors are those of ReadItem.
func ReadValue(j *jx.Decoder) (Value, error) {
	return read(j, func(d *decoder) error { return d.value(1) })
}

// UnmarshalJSON reads an item in DynamoDB's JSON; null leaves it as it was.
func (it *Item) UnmarshalJSON(text []byte) (err error) {
	if j := jx.DecodeBytes(text); j.Next() != jx.Null {
		*it, err = ReadItem(j)
	}
	return err
}

// decoder turns JSON straight into the stored encoding, with no tree in between.
type decoder struct {
	json    *jx.Decoder
	out     []byte
	scratch []byte
	entries []entry // a stack: the entries of every map that is open
	members []Value // of the set that is open
	invalid error   // the first complaint
}

// entry locates a map's name and value in decoder.out.
type entry struct{ start, nameStart, nameEnd, end int }

// maxPooled keeps the buffers of an oversized value from outliving its request.
const maxPooled = 2 * MaxSize

var decoders = sync.Pool{New: func() any { return new(decoder) }}

func read(j *jx.Decoder, decode func(*decoder) error) ([]byte, error) {
	d := decoders.Get().(*decoder)
	d.json, d.out, d.entries, d.invalid = j, d.out[:0], d.entries[:0], nil
	err := decode(d)
	if d.json = nil; cap(d.out) <= maxPooled {
		defer decoders.Put(d)
	}
	if err != nil {
		return nil, err
	}
	if d.invalid != nil {
		return nil, d.invalid
	}
	return bytes.Clone(d.out), nil
}

func (d *decoder) complain(err error) {
	if d.invalid == nil {
		d.invalid = err
	}
}

func (d *decoder) attributes(depth int) error {
	d.out = append(d.out, byte(Map))
	base := len(d.entries)
	fields, err := d.json.ObjIter()
	if err != nil {
		return err
	}
	for fields.Next() {
		name, start := fields.Key(), len(d.out)
		if !utf8.Valid(name) {
			return errNotUTF8
		}
		if len(name) == 0 {
			d.complain(Invalid("Empty attribute name"))
		} else if len(name) > MaxNameSize {
			d.complain(Invalid(BadParameter + "Attribute name is too large, must be less than 65536 bytes"))
		}
		d.out = AppendField(d.out, name)
		nameEnd := len(d.out)
		if err := d.element(depth + 1); err != nil {
			return err
		}
		d.entries = append(d.entries, entry{start, nameEnd - len(name), nameEnd, len(d.out)})
	}
	d.sortEntries(d.entries[base:])
	d.entries = d.entries[:base]
	return fields.Err()
}

// sortEntries puts the map at the end of d.out in name order. Of two equal names the later wins.
func (d *decoder) sortEntries(entries []entry) {
	if len(entries) < 2 {
		return
	}
	start := entries[0].start
	byName := func(a, b entry) int {
		return bytes.Compare(d.out[a.nameStart:a.nameEnd], d.out[b.nameStart:b.nameEnd])
	}
	slices.SortStableFunc(entries, byName)
	d.scratch = d.scratch[:0]
	for i, e := range entries {
		if i+1 == len(entries) || byName(e, entries[i+1]) != 0 {
			d.scratch = append(d.scratch, d.out[e.start:e.end]...)
		}
	}
	d.out = append(d.out[:start], d.scratch...)
}

// element reads a value and puts its length before it.
func (d *decoder) element(depth int) error {
	at := len(d.out)
	d.out = append(d.out, 0)
	if err := d.value(depth); err != nil {
		return err
	}
	if length := len(d.out) - at - 1; length < 0x80 {
		d.out[at] = byte(length)
	} else {
		var prefix [binary.MaxVarintLen64]byte
		d.out = slices.Replace(d.out, at, at+1, binary.AppendUvarint(prefix[:0], uint64(length))...)
	}
	return nil
}

func (d *decoder) value(depth int) error {
	const empty = Invalid("Supplied AttributeValue is empty, must contain exactly one of the supported datatypes")
	if depth > MaxDepth {
		d.complain(ErrTooDeep)
		return d.json.Skip()
	}
	if d.json.Next() == jx.Null {
		d.complain(empty)
		return d.json.Null()
	}
	fields, err := d.json.ObjIter()
	types := 0
	for err == nil && fields.Next() {
		if t := ParseType(string(fields.Key())); t == Absent || d.json.Next() == jx.Null {
			err = d.json.Skip()
		} else {
			types++
			err = d.content(t, depth)
		}
	}
	if err != nil {
		return err
	}
	if types == 0 {
		d.complain(empty)
	} else if types > 1 {
		d.complain(Invalid("Supplied AttributeValue has more than one datatypes set, must contain exactly one of the supported datatypes"))
	}
	return fields.Err()
}

func (d *decoder) content(t Type, depth int) error {
	switch t {
	case String:
		text, err := d.json.StrBytes()
		if err == nil && !utf8.Valid(text) {
			return errNotUTF8
		}
		d.out = append(append(d.out, byte(t)), text...)
		return err
	case Number:
		text, err := d.json.StrBytes()
		if err == nil {
			var invalid error
			d.out, invalid = appendNumber(d.out, text)
			d.complain(invalid)
		}
		return err
	case Binary:
		if d.json.Next() == jx.Null { // in a set, where jx would read it as no bytes
			return errors.New("a binary value is null")
		}
		raw, err := d.json.Base64Append(d.scratch[:0])
		d.out, d.scratch = append(append(d.out, byte(t)), raw...), raw
		return err
	case Bool:
		b, err := d.json.Bool()
		d.out = append(d.out, NewBool(b)...)
		return err
	case Null:
		isNull, err := d.json.Bool()
		if !isNull {
			d.complain(Invalid(BadParameter + "Null attribute value types must have the value of true"))
		}
		d.out = append(d.out, byte(t))
		return err
	case Map:
		return d.attributes(depth)
	case List:
		d.out = append(d.out, byte(t))
		return d.json.Arr(func(*jx.Decoder) error { return d.element(depth + 1) })
	default:
		return d.set(t)
	}
}

var emptySets = map[Type]Invalid{
	StringSet: BadParameter + "An string set  may not be empty",
	NumberSet: BadParameter + "An number set  may not be empty",
	BinarySet: BadParameter + "Binary sets should not be empty",
}

func (d *decoder) set(t Type) error {
	start := len(d.out)
	d.members = d.members[:0]
	err := d.json.Arr(func(*jx.Decoder) error {
		at := len(d.out)
		err := d.content(t.Member(), 0)
		if len(d.members) > MaxSize {
			d.complain(ErrTooLarge)
		} else {
			d.members = append(d.members, d.out[at:])
		}
		return err
	})
	if err != nil || d.invalid != nil {
		return err
	}
	n := len(d.members)
	d.members = append(d.members, d.members...) // a message needs the order in which they were sent
	unique := distinct(d.members[n:])
	if n == 0 {
		d.complain(emptySets[t])
	} else if len(unique) < n {
		d.complain(duplicatesIn(t, d.members[:n]))
	}
	d.scratch = appendSequence(d.scratch[:0], t, unique)
	d.out = append(d.out[:start], d.scratch...)
	return nil
}

// duplicatesIn lists members as DynamoDB does: in order up to the first repeat, and from there as sent.
func duplicatesIn(t Type, members []Value) error {
	if t == NumberSet {
		return Invalid(BadParameter + "Input collection contains duplicates.")
	}
	seen := make(map[string]bool)
	for _, member := range members {
		if seen[string(member)] {
			break
		}
		seen[string(member)] = true
	}
	slices.SortFunc(members[:len(seen)], Compare)
	separator, ending := ", ", " contains duplicates."
	if t == BinarySet {
		separator, ending = ",", "of type BS contains duplicates."
	}
	var list jx.Writer
	for i, member := range members {
		if i > 0 {
			list.RawStr(separator)
		}
		member.writeContent(&list)
	}
	return Invalidf(BadParameter+"Input collection [%s]%s", list.Buf, ending)
}
