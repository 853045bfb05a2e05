package item

import "strconv"

// AppendInt appends an N value to dst. It does not allocate if dst has room.
func AppendInt(dst []byte, n int64) Value {
	var text [20]byte
	v, _ := appendNumber(dst, strconv.AppendInt(text[:0], n, 10)) // 19 digits are always in range
	return v
}
