package expr

import (
	"strings"
	"unicode/utf8"
)

type tokenKind byte

const (
	endToken    tokenKind = iota
	wordToken             // a name or a keyword
	nameToken             // #name
	valueToken            // :value
	digitsToken           // a list index
	symbolToken           // an operator, punctuation or any other character
)

type token struct {
	kind       tokenKind
	start, end int
}

func isLetter(c byte) bool   { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isDigit(c byte) bool    { return c >= '0' && c <= '9' }
func isWordByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' }
func isSpace(c byte) bool    { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }

// skip returns the offset of the first byte, from at on, that is not in the class.
func skip(text string, at int, class func(byte) bool) int {
	for at < len(text) && class(text[at]) {
		at++
	}
	return at
}

// scan returns the first token from offset at on.
func scan(text string, at int) token {
	at = skip(text, at, isSpace)
	rest := text[at:]
	switch {
	case rest == "":
		return token{endToken, at, at}
	case isLetter(rest[0]):
		return token{wordToken, at, skip(text, at, isWordByte)}
	case isDigit(rest[0]):
		return token{digitsToken, at, skip(text, at, isDigit)}
	case rest[0] == '#' && len(rest) > 1 && isWordByte(rest[1]):
		return token{nameToken, at, skip(text, at+1, isWordByte)}
	case rest[0] == ':' && len(rest) > 1 && isWordByte(rest[1]):
		return token{valueToken, at, skip(text, at+1, isWordByte)}
	case strings.HasPrefix(rest, "<>"), strings.HasPrefix(rest, "<="), strings.HasPrefix(rest, ">="):
		return token{symbolToken, at, at + 2}
	default:
		_, width := utf8.DecodeRuneInString(rest)
		return token{symbolToken, at, at + width}
	}
}
