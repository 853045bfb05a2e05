// Package validate checks a request's members against the constraints of DynamoDB's model, and
// words the failures as DynamoDB does:
//
//	var report validate.Report
//	report.At("limit").Range(limit, 1, 100)
//	report.At("keySchema").Member(0).At("keyType").Enum(keyType, "HASH", "RANGE")
//	return report.Err()
//
// Invariants:
//  1. Checks that pass allocate nothing.
//  2. A message is bounded, however large the request.
package validate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/millrace-db/millrace/internal/item"
)

// Bounds on a message: the failures listed, and the bytes of each value quoted.
const (
	maxFailures = 100
	maxEcho     = 4 << 10
)

// Report collects failures in the order of the checks. The zero value is ready to use.
type Report struct{ failures []string }

// Add records a failure in words of its own.
func (r *Report) Add(failure string) {
	if len(r.failures) < maxFailures {
		r.failures = append(r.failures, failure)
	}
}

// Err returns all failures as one item.Invalid, or nil.
func (r *Report) Err() error { return summarize(r.failures) }

// First is like Err, for the operations that stop at their first failure.
func (r *Report) First() error { return summarize(r.failures[:min(1, len(r.failures))]) }

func summarize(failures []string) error {
	switch len(failures) {
	case 0:
		return nil
	case 1:
		return item.Invalid("1 validation error detected: " + failures[0])
	default:
		return item.Invalidf("%d validation errors detected: %s", len(failures), strings.Join(failures, "; "))
	}
}

// Field is a member of a request, at most eight steps deep.
type Field struct {
	report *Report
	path   [8]step
	depth  int
}

// step is a name, or else a position in a list.
type step struct {
	name     string
	position int
}

// Request returns the request itself, for checks that also serve a structure within one.
func (r *Report) Request() Field { return Field{report: r} }

// At returns a member of the request itself. DynamoDB capitalizes the names in some messages, and
// then leaves the value out: so does a Field whose name is capitalized.
func (r *Report) At(name string) Field { return r.Request().At(name) }

// At returns a member of a structure.
func (f Field) At(name string) Field { return f.then(step{name: name}) }

// Member returns the element of a list at index i, counted from zero.
func (f Field) Member(i int) Field { return f.then(step{position: i + 1}) }

func (f Field) then(s step) Field {
	f.path[f.depth] = s
	f.depth++
	return f
}

// Required checks that the member is present, and reports whether it is.
func (f Field) Required(present bool) bool {
	if !present {
		f.fail("null ", "Member must not be null")
	}
	return present
}

// Length checks the number of characters in a string.
func (f Field) Length(value string, least, most int) {
	if n := utf8.RuneCountInString(value); n < least || n > most {
		f.Fail(value, outside("length", int64(n), int64(least), int64(most)))
	}
}

// Count checks the number of elements in a list or map. If it is wrong, show spells the value;
// a nil show spells it as brackets.
func (f Field) Count(n, least, most int, show func() string) {
	if n >= least && n <= most {
		return
	}
	value := "[]"
	if show != nil {
		value = show()
	} else if n > 0 {
		value = "[...]"
	}
	f.Fail(value, outside("length", int64(n), int64(least), int64(most)))
}

// Range checks a number.
func (f Field) Range(value, least, most int64) {
	if value < least || value > most {
		f.Fail(strconv.FormatInt(value, 10), outside("value", value, least, most))
	}
}

func outside(measure string, n, least, most int64) string {
	if n < least {
		return fmt.Sprintf("Member must have %s greater than or equal to %d", measure, least)
	}
	return fmt.Sprintf("Member must have %s less than or equal to %d", measure, most)
}

// Enum checks that a value is allowed. The message lists the allowed values in the order given.
func (f Field) Enum(value string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		f.Fail(value, "Member must satisfy enum value set: ["+strings.Join(allowed, ", ")+"]")
	}
}

// Fail records that the member's value breaks a constraint, such as "Member must not be null".
func (f Field) Fail(value, constraint string) {
	if len(value) > maxEcho {
		value = strings.ToValidUTF8(value[:maxEcho], "") + "..."
	}
	f.fail("'"+value+"' ", constraint)
}

func (f Field) fail(value, constraint string) {
	var path []byte
	for _, s := range f.path[:f.depth] {
		if s.position > 0 {
			path = append(strconv.AppendInt(path, int64(s.position), 10), ".member."...)
		} else {
			path = append(append(path, s.name[:min(len(s.name), maxEcho)]...), '.')
		}
	}
	if unicode.IsUpper(rune(path[0])) {
		value = ""
	}
	f.report.Add("Value " + value + "at '" + string(path[:len(path)-1]) + "' failed to satisfy constraint: " + constraint)
}
