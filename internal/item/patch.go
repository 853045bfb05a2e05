package item

import "bytes"

// A patch turns one item into another. It is encoded as an item that has the attributes in which the
// two differ, with an empty value for each that goes.

// AppendPatch appends the patch that turns the item into another. Both must exist.
func (it Item) AppendPatch(dst []byte, to Item) []byte {
	dst = append(dst, byte(Map))
	pairUp(it, to, func(name []byte, from, to Value, _ bool) {
		if !Equal(from, to) {
			dst = Item(dst).Append(name, to)
		}
	})
	return dst
}

// Patched returns the item that a patch makes of this one.
func (it Item) Patched(patch []byte) Item {
	result := append(make(Item, 0, len(it)+len(patch)), byte(Map))
	pairUp(it, patch, func(name []byte, value, replacement Value, replaced bool) {
		if replaced {
			value = replacement
		}
		if len(value) > 0 {
			result = result.Append(name, value)
		}
	})
	return result
}

// pairUp visits the names that either item has, in order, each with its value in both.
func pairUp(a, b Item, visit func(name []byte, inA, inB Value, bHasName bool)) {
	for a, b := []byte(a[1:]), []byte(b[1:]); len(a)+len(b) > 0; {
		var name, nameB, restA, restB, inA, inB []byte
		order := 1
		if len(b) > 0 {
			nameB, restB = cutField(b)
		}
		if len(a) > 0 {
			if name, restA = cutField(a); len(b) == 0 {
				order = -1
			} else {
				order = bytes.Compare(name, nameB)
			}
		}
		if order <= 0 {
			inA, a = cutField(restA)
		}
		if order >= 0 {
			inB, b = cutField(restB)
			name = nameB
		}
		visit(name, inA, inB, order >= 0)
	}
}
