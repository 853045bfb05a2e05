package partiql

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

type tokenKind byte

const (
	endToken     tokenKind = iota
	badToken               // text that is no token
	wordToken              // an unquoted name
	keywordToken           // a word that names nothing unless it is quoted
	quotedToken            // "name"
	stringToken            // 'text'
	numberToken
	symbolToken
)

type token struct {
	kind       tokenKind
	text       string // without quotes; a keyword's is in upper case
	start, end int
}

func (t token) isName() bool { return t.kind == wordToken || t.kind == quotedToken }

// keywords holds the words that shape a statement. DynamoDB reserves the rest of SQL's as well.
var keywords = func() map[string]string {
	words := map[string]string{}
	for word := range strings.FieldsSeq(`
		ALL AND AS ASC AT BETWEEN BY CASE CROSS DELETE DESC DISTINCT ELSE END EXCEPT FALSE FROM FULL GROUP HAVING
		IN INNER INSERT INTERSECT INTO IS JOIN LEFT LIKE LIMIT MISSING NOT NULL ON OR ORDER OUTER REMOVE
		RETURNING RIGHT SELECT SET THEN TRUE UNION UPDATE VALUE VALUES WHEN WHERE`) {
		words[word] = word
	}
	return words
}()

// symbols lists the longer ahead of their prefixes.
var symbols = strings.Fields(`= ? , * . ( ) [ ] { } : << >> <> <= >= != < > + - / % || ;`)

func isDigit(c byte) bool     { return c >= '0' && c <= '9' }
func isWordStart(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c == '$' }

// scan returns the first token from offset at on.
func scan(text string, at int) token {
	rest, closed := skipBlanks(text[at:])
	t := token{start: len(text) - len(rest)}
	var length int
	switch {
	case !closed:
		t.kind = badToken
	case rest == "":
	case isWordStart(rest[0]):
		t.kind, t.text = scanWord(rest)
		length = len(t.text)
	case rest[0] == '\'' || rest[0] == '"':
		t.kind, t.text, length = scanQuoted(rest)
	case isDigit(rest[0]) || rest[0] == '.' && len(rest) > 1 && isDigit(rest[1]):
		t.kind, t.text = scanNumber(rest)
		length = len(t.text)
	default:
		t.kind, t.text = scanSymbol(rest)
		length = len(t.text)
	}
	t.end = t.start + length
	return t
}

// skipBlanks drops leading space and comments, and reports whether every comment was closed.
func skipBlanks(text string) (rest string, closed bool) {
	for {
		switch text = strings.TrimLeft(text, " \t\n\r\v\f"); {
		case strings.HasPrefix(text, "--"):
			_, text, _ = strings.Cut(text, "\n")
		case strings.HasPrefix(text, "/*"):
			if _, text, closed = strings.Cut(text[2:], "*/"); !closed {
				return "", false
			}
		default:
			return text, true
		}
	}
}

func scanWord(text string) (tokenKind, string) {
	upper := make([]byte, 0, 32)
	for i := 0; i < len(text) && (isWordStart(text[i]) || isDigit(text[i])); i++ {
		if upper = append(upper, text[i]); text[i] >= 'a' {
			upper[i] -= 'a' - 'A'
		}
	}
	if keyword, ok := keywords[string(upper)]; ok {
		return keywordToken, keyword
	}
	return wordToken, text[:len(upper)]
}

// scanQuoted reads a string or a quoted name, in which a doubled quote stands for itself.
func scanQuoted(text string) (kind tokenKind, content string, length int) {
	quote, doubled := "'", "''"
	if kind = stringToken; text[0] == '"' {
		kind, quote, doubled = quotedToken, `"`, `""`
	}
	for end := 1; ; end += len(doubled) {
		next := strings.Index(text[end:], quote)
		if next < 0 {
			return badToken, "", 0
		}
		if end += next; !strings.HasPrefix(text[end:], doubled) {
			return kind, strings.ReplaceAll(text[1:end], doubled, quote), end + 1
		}
	}
}

// scanNumber refuses a number whose exponent or scale is beyond 32 bits, as Java's decimals do.
func scanNumber(text string) (tokenKind, string) {
	digitsFrom := func(at int) int {
		for at < len(text) && isDigit(text[at]) {
			at++
		}
		return at
	}
	end, fraction := digitsFrom(0), 0
	if strings.HasPrefix(text[end:], ".") {
		fraction = digitsFrom(end+1) - end - 1
		end += 1 + fraction
	}
	if end == len(text) || text[end]|0x20 != 'e' {
		return numberToken, text[:end]
	}
	start := end + 1
	if end = start; end < len(text) && (text[end] == '+' || text[end] == '-') {
		end++
	}
	end = digitsFrom(end)
	if exponent, err := strconv.ParseInt(text[start:end], 10, 32); err != nil || int64(fraction)-exponent > math.MaxInt32 {
		return badToken, ""
	}
	return numberToken, text[:end]
}

func scanSymbol(text string) (tokenKind, string) {
	for _, symbol := range symbols {
		if symbol[0] == text[0] && strings.HasPrefix(text, symbol) {
			return symbolToken, symbol
		}
	}
	return badToken, ""
}

// position spells where a token is as DynamoDB's messages do: line:column:length.
func position(text string, t token) string {
	before := text[:t.start]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("%d:%d:%d", strings.Count(before, "\n")+1, utf8.RuneCountInString(line)+1, utf8.RuneCountInString(text[t.start:t.end]))
}
