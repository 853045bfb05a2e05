package item

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

// A nonzero number is 0.P1P2... × 100^E, where each P is a pair of decimal digits:
//
//	sign  E+128  P1+1 P2+1 ...  0
//
// For a negative number every byte after the sign is inverted. Byte order is then numeric order,
// and no number is a prefix of another, so the same bytes serve as a key.
const (
	negative byte = iota + 1
	zero
	positive

	exponentBias = 128
	maxDigits    = 38
	maxMagnitude = 126     // a number is below 10^126
	minMagnitude = -129    // and at least 10^-130
	hugeExponent = 1 << 30 // no request has digits enough to bring this back in range
)

// ParseNumber returns the N value that decimal text spells.
func ParseNumber(text string) (Value, error) { return appendNumber(nil, []byte(text)) }

// NewInt returns an N value.
func NewInt(n int64) Value { return AppendInt(nil, n) }

// AppendInt appends an N value to dst. It does not allocate if dst has room.
func AppendInt(dst []byte, n int64) Value {
	var text [20]byte
	v, _ := appendNumber(dst, strconv.AppendInt(text[:0], n, 10)) // 19 digits are always in range
	return v
}

// decimal is ±0.digits × 10^magnitude, without leading or trailing zeros.
type decimal struct {
	negative  bool
	digits    [maxDigits + 2]byte
	count     int // may exceed len(digits), in a number that is too precise
	magnitude int
	exponent  int // as written
}

func (d *decimal) parse(text []byte) bool {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		d.negative, text = text[0] == '-', text[1:]
	}
	var sawDigit, sawPoint bool
	significant := 0
	for i, c := range text {
		switch {
		case c == '.' && !sawPoint:
			sawPoint = true
		case c == 'e' || c == 'E':
			exponent, err := strconv.ParseInt(string(text[i+1:]), 10, 64)
			d.exponent = int(min(max(exponent, -hugeExponent), hugeExponent))
			d.magnitude += d.exponent
			return sawDigit && err == nil
		case c < '0' || c > '9':
			return false
		case c == '0' && significant == 0:
			sawDigit = true
			if sawPoint {
				d.magnitude--
			}
		default:
			sawDigit = true
			if !sawPoint {
				d.magnitude++
			}
			if significant < len(d.digits) {
				d.digits[significant] = c - '0'
			}
			if significant++; c != '0' {
				d.count = significant
			}
		}
	}
	return sawDigit
}

func appendNumber(dst, text []byte) (Value, error) {
	var d decimal
	if !d.parse(text) {
		return dst, Invalid("The parameter cannot be converted to a numeric value: " + strings.ToValidUTF8(string(text[:min(len(text), 256)]), ""))
	}
	if d.count == 0 {
		d.magnitude = d.exponent + 1 // DynamoDB holds even a zero's exponent to the range
	}
	switch {
	case d.magnitude > maxMagnitude:
		return dst, Invalid("Number overflow. Attempting to store a number with magnitude larger than supported range")
	case d.magnitude < minMagnitude:
		return dst, Invalid("Number underflow. Attempting to store a number with magnitude smaller than supported range")
	case d.count > maxDigits:
		return dst, Invalid("Attempting to store more than 38 significant digits in a Number")
	case d.count == 0:
		return append(dst, byte(Number), zero), nil
	}
	sign, invert := positive, byte(0)
	if d.negative {
		sign, invert = negative, 0xff
	}
	dst = append(dst, byte(Number), sign, byte((d.magnitude+1)>>1+exponentBias)^invert)
	next := d.magnitude & 1 // an odd magnitude leaves the first digit alone in its pair
	if next == 1 {
		dst = append(dst, (d.digits[0]+1)^invert)
	}
	for ; next < d.count; next += 2 {
		dst = append(dst, (d.digits[next]*10+d.digits[next+1]+1)^invert)
	}
	return append(dst, invert), nil
}

// AppendDecimal appends an N value as DynamoDB spells it: no exponent and no needless zeros.
func (v Value) AppendDecimal(dst []byte) []byte {
	invert := byte(0)
	switch v[1] {
	case zero:
		return append(dst, '0')
	case negative:
		dst, invert = append(dst, '-'), 0xff
	}
	whole, pairs := int(v[2]^invert)-exponentBias, v[3:len(v)-1]
	if whole <= 0 {
		dst = append(dst, '0')
	}
	for i := min(whole, 0); i < max(whole, len(pairs)); i++ {
		pair := byte(0)
		if i >= 0 && i < len(pairs) {
			pair = pairs[i] ^ invert - 1
		}
		if i == whole {
			dst = append(dst, '.')
		}
		if i > 0 || whole <= 0 || pair >= 10 {
			dst = append(dst, '0'+pair/10)
		}
		dst = append(dst, '0'+pair%10)
	}
	if len(pairs) > whole {
		dst = bytes.TrimSuffix(dst, []byte("0"))
	}
	return dst
}

// numberSize follows DynamoDB, which also stores an exponent byte and pairs of digits, and a
// terminator after a negative number unless that already fills 21 bytes.
func numberSize(payload []byte) int {
	switch payload[0] {
	case zero:
		return 1
	case negative:
		return min(len(payload)-1, 21)
	default:
		return len(payload) - 2
	}
}

// Add returns the exact sum of two N values, or Invalid if DynamoDB cannot hold it.
func Add(a, b Value) (Value, error) { return calculate(apd.BaseContext.Add, a, b) }

// Subtract returns the exact difference of two N values, or Invalid if DynamoDB cannot hold it.
func Subtract(a, b Value) (Value, error) { return calculate(apd.BaseContext.Sub, a, b) }

func calculate(operation func(result, x, y *apd.Decimal) (apd.Condition, error), a, b Value) (Value, error) {
	var operands [2]apd.Decimal
	var text [64]byte
	for i, v := range []Value{a, b} {
		if _, _, err := operands[i].SetString(string(v.AppendDecimal(text[:0]))); err != nil {
			return nil, err
		}
	}
	if _, err := operation(&operands[0], &operands[0], &operands[1]); err != nil {
		return nil, err
	}
	return appendNumber(nil, operands[0].Append(text[:0], 'f'))
}
