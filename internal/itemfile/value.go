package itemfile

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	"github.com/millrace-db/millrace/internal/item"
)

// plainItem reads a plain JSON object at the given depth. The named attributes take the given types.
func (r *reader) plainItem(d *jx.Decoder, types map[string]item.Type, depth int) (item.Item, error) {
	attributes := make([]item.Attribute, 0, 16)
	fields, err := d.ObjIter()
	if err != nil {
		return nil, err
	}
	for fields.Next() {
		name := string(fields.Key())
		if err := checkName(name); err != nil {
			return nil, err
		}
		value, err := r.plainValue(d, types[name], depth+1)
		if err != nil && depth == 0 {
			return nil, fmt.Errorf("%q: %w", name, err)
		} else if err != nil {
			return nil, err
		}
		attributes = append(attributes, item.Attribute{Name: name, Value: value})
	}
	return item.New(attributes...), fields.Err()
}

// plainValue reads plain JSON as type t, or as the type that it looks like if t is Absent.
func (r *reader) plainValue(d *jx.Decoder, t item.Type, depth int) (item.Value, error) {
	if depth > item.MaxDepth {
		return nil, fmt.Errorf("the value is nested more than %d deep", item.MaxDepth)
	}
	switch kind := d.Next(); {
	case kind == jx.Null:
		return item.NewNull(), d.Null()
	case kind == jx.String && (t == item.Absent || t == item.Bool || t.IsScalar()):
		text, err := d.StrBytes()
		if err != nil || t <= item.String {
			return item.NewString(string(text)), err
		}
		return r.textValue(string(text), t)
	case kind == jx.Number && (t == item.Absent || t == item.Number || t == item.String):
		text, err := d.Raw()
		if err != nil || t == item.String {
			return item.NewString(text.String()), err
		}
		return parseNumber(text.String())
	case kind == jx.Bool && (t == item.Absent || t == item.Bool):
		b, err := d.Bool()
		return item.NewBool(b), err
	case kind == jx.Object && (t == item.Absent || t == item.Map):
		it, err := r.plainItem(d, nil, depth)
		return item.Value(it), err
	case kind == jx.Array && (t == item.Absent || t == item.List):
		elements, err := r.plainElements(d, item.Absent, depth+1)
		return item.NewList(elements), err
	case kind == jx.Array && t.IsSet():
		members, err := r.plainElements(d, t.Member(), depth)
		if err == nil && len(members) == 0 {
			err = errors.New("a set cannot be empty")
		}
		return item.NewSet(t, members), err
	default:
		return nil, fmt.Errorf("a JSON %s cannot have type %s", kind, t)
	}
}

func (r *reader) plainElements(d *jx.Decoder, t item.Type, depth int) (elements []item.Value, _ error) {
	array, err := d.ArrIter()
	if err != nil {
		return nil, err
	}
	for array.Next() {
		element, err := r.plainValue(d, t, depth)
		switch {
		case err != nil:
			return nil, err
		case t != item.Absent && element.Type() != t:
			return nil, errors.New("a set cannot hold null")
		case len(elements) > item.MaxSize:
			return nil, errors.New("the list is too long for an item")
		}
		elements = append(elements, element)
	}
	return elements, array.Err()
}

// textValue reads a CSV cell or a JSON string as type t, or as a string if t is Absent.
func (r *reader) textValue(text string, t item.Type) (item.Value, error) {
	if t == item.Absent || t == item.String {
		return item.NewString(text), nil
	}
	switch text = strings.TrimSpace(text); t {
	case item.Number:
		return r.textNumber(text)
	case item.Binary:
		raw, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return nil, fmt.Errorf("%.40q is not base64, in which binary values are written", text)
		}
		return item.NewBinary(raw), nil
	case item.Bool:
		b, err := strconv.ParseBool(strings.ToLower(text))
		if err != nil {
			return nil, fmt.Errorf("%.40q is neither true nor false", text)
		}
		return item.NewBool(b), nil
	default:
		if !jx.Valid([]byte(text)) {
			return nil, fmt.Errorf("%.40q is not JSON, in which values of type %s are written", text, t)
		}
		return r.plainValue(jx.DecodeStr(text), t, 1)
	}
}

var (
	oneDotGroup = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}\.\d{3}$`)
	dotGroups   = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$`)
	commaGroups = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$`)
)

// textNumber accepts thousands separators only once it has been told the decimal mark.
func (r *reader) textNumber(text string) (item.Value, error) {
	switch {
	case r.Decimal == ',' && strings.Contains(text, ".") && !dotGroups.MatchString(text):
		return nil, fmt.Errorf("%.40q is not a number with a decimal comma", text)
	case r.Decimal == ',':
		text = strings.Replace(strings.ReplaceAll(text, ".", ""), ",", ".", 1)
	case r.Decimal == '.' && commaGroups.MatchString(text):
		text = strings.ReplaceAll(text, ",", "")
	case r.Decimal == 0 && (strings.Contains(text, ",") || (r.semicolons && oneDotGroup.MatchString(text))):
		return nil, fmt.Errorf("the decimal mark of %.40q is in doubt; pass --decimal . or --decimal ,", text)
	}
	return parseNumber(text)
}

func parseNumber(text string) (item.Value, error) {
	value, err := item.ParseNumber(text)
	if err != nil {
		return nil, fmt.Errorf("%.50q is not a number, or is beyond 38 digits or the range from 1e-130 to 1e126", text)
	}
	return value, nil
}
