package item

import "bytes"

// AppendKey appends an encoding of a scalar, or a list of scalars, such that byte order is
// DynamoDB's key order and no key is a prefix of another. Keys can therefore be concatenated.
func (v Value) AppendKey(dst []byte) []byte {
	dst = v.AppendKeyPrefix(dst)
	if v.Type() == Number {
		return dst
	}
	return append(dst, 0, 1)
}

// AppendKeyPrefix appends what the keys of all values that begin with v have in common.
func (v Value) AppendKeyPrefix(dst []byte) []byte {
	rest := v.Bytes()
	if v.Type() == Number {
		return append(dst, rest...)
	}
	if v.Type() == List {
		for element := range v.Elements() {
			dst = element.AppendKey(append(dst, byte(element.Type())))
		}
		return dst
	}
	for {
		nul := bytes.IndexByte(rest, 0)
		if nul < 0 {
			return append(dst, rest...)
		}
		dst, rest = append(append(dst, rest[:nul]...), 0, 0xff), rest[nul+1:]
	}
}
