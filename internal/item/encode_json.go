package item

import "github.com/go-faster/jx"

var jsonOpenings = func() (openings [len(typeNames)]string) {
	for t, name := range typeNames {
		openings[t] = `{"` + name + `":`
	}
	return openings
}()

// WriteJSON writes the item in DynamoDB's JSON: {"name":{"S":"text"}}.
func (it Item) WriteJSON(w *jx.Writer) {
	w.Buf = append(w.Buf, '{')
	for name, value := range it.All() {
		w.ByteStr(name)
		w.Buf = append(w.Buf, ':')
		value.WriteJSON(w)
		w.Buf = append(w.Buf, ',')
	}
	closeJSON(w, '}')
}

// WriteJSON writes the value in DynamoDB's JSON: {"S":"text"}.
func (v Value) WriteJSON(w *jx.Writer) {
	w.Buf = append(w.Buf, jsonOpenings[v[0]]...)
	v.writeContent(w)
	w.Buf = append(w.Buf, '}')
}

func (v Value) writeContent(w *jx.Writer) {
	switch t := v.Type(); t {
	case Absent:
	case String:
		w.ByteStr(v.Bytes())
	case Number:
		w.Buf = append(v.AppendDecimal(append(w.Buf, '"')), '"')
	case Binary:
		w.Base64(v.Bytes())
	case Bool:
		w.Bool(v.Bool())
	case Null:
		w.True()
	case Map:
		Item(v).WriteJSON(w)
	case List, StringSet, NumberSet, BinarySet:
		w.Buf = append(w.Buf, '[')
		for element := range v.Elements() {
			if t == List {
				element.WriteJSON(w)
			} else {
				element.writeContent(w)
			}
			w.Buf = append(w.Buf, ',')
		}
		closeJSON(w, ']')
	}
}

// closeJSON ends an object or array whose members were each followed by a comma.
func closeJSON(w *jx.Writer, bracket byte) {
	if last := &w.Buf[len(w.Buf)-1]; *last == ',' {
		*last = bracket
	} else {
		w.Buf = append(w.Buf, bracket)
	}
}

// MarshalJSON returns the item in DynamoDB's JSON, or null if it is absent.
func (it Item) MarshalJSON() ([]byte, error) {
	if !it.Exists() {
		return []byte("null"), nil
	}
	var w jx.Writer
	it.WriteJSON(&w)
	return w.Buf, nil
}

// String returns the item in DynamoDB's JSON.
func (it Item) String() string {
	text, _ := it.MarshalJSON()
	return string(text)
}
