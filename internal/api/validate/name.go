package validate

import "strings"

// The bounds on the name of a table or an index.
const (
	MinName = 3
	MaxName = 255
)

// NamePattern is the constraint on the characters of a name.
const NamePattern = "Member must satisfy regular expression pattern: [a-zA-Z0-9_.-]+"

// Name checks the name of a table or an index: its characters, then its length.
func (f Field) Name(name string) {
	if !MatchesNamePattern(name) {
		f.Fail(name, NamePattern)
	}
	f.Length(name, MinName, MaxName)
}

// Table checks a table's name or ARN, and returns the name.
func (f Field) Table(nameOrARN string) string {
	name := TableName(nameOrARN)
	f.Name(name)
	return name
}

// MatchesNamePattern reports whether a name has some characters, and only those allowed.
func MatchesNamePattern(name string) bool {
	for _, c := range []byte(name) {
		if letter := c | 0x20; (letter < 'a' || letter > 'z') && (c < '0' || c > '9') && c != '_' && c != '.' && c != '-' {
			return false
		}
	}
	return name != ""
}

// TableName returns the name in a table's ARN, arn:PARTITION:dynamodb:REGION:ACCOUNT:table/NAME,
// or else its argument. There is one namespace, so the region and the account do not matter.
func TableName(nameOrARN string) string {
	if !strings.HasPrefix(nameOrARN, "arn:") {
		return nameOrARN
	}
	if parts := strings.SplitN(nameOrARN, ":", 6); len(parts) == 6 && parts[2] == "dynamodb" {
		if name, ok := strings.CutPrefix(parts[5], "table/"); ok {
			return name
		}
	}
	return nameOrARN
}
