package items

import (
	"github.com/go-faster/jx"

	"github.com/millrace-db/millrace/internal/item"
)

const errReplyTooLarge = item.Invalid("The items take more than 32 MB of JSON: ask for fewer at a time")

// field begins a member of the object that is open in w.
func field(w *jx.Writer, name string) {
	element(w)
	w.FieldStart(name)
}

// element begins an element of the array that is open in w.
func element(w *jx.Writer) {
	if last := w.Buf[len(w.Buf)-1]; last != '{' && last != '[' {
		w.Comma()
	}
}

// itemField writes a member whose value is an item, unless that is absent.
func itemField(w *jx.Writer, name string, it item.Item) {
	if it.Exists() {
		field(w, name)
		it.WriteJSON(w)
	}
}

// itemsField writes a member whose value is a list of the items that exist.
func itemsField(w *jx.Writer, name string, items []item.Item) {
	field(w, name)
	w.ArrStart()
	for _, it := range items {
		itemElement(w, it)
	}
	w.ArrEnd()
}

// itemElement writes an element whose value is an item, unless that is absent.
func itemElement(w *jx.Writer, it item.Item) {
	if it.Exists() {
		element(w)
		it.WriteJSON(w)
	}
}
