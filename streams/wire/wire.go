// Package wire is the form that change streams have in JetStream: names, subjects, headers and
// sequence numbers. Relays, readers and subscribers share it.
//
// Invariants:
//  1. A message is one JSON document, {"Records":[...]}, with each record on a line of its own.
//  2. A record's position follows from the log alone, so any relay gives it the same one.
//  3. The positions of an item's records increase, across splits and merges too.
package wire

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
)

// The headers of a message.
const (
	// LogHeader is the partition and the sequence number, as in "3:1207", of its last record's frame.
	LogHeader = "Millrace-Log-Position"
	// LastHeader is the SequenceNumber of its last record.
	LastHeader = "Millrace-Last-Sequence-Number"
	// PreviousHeader is the JetStream sequence of the message before it in its shard, or 0.
	PreviousHeader = "Millrace-Previous"
	// EncodingHeader is "gzip" on a record that is too large for a message otherwise.
	EncodingHeader = "Content-Encoding"
)

// The keys of a JetStream stream's metadata.
const (
	ARNKey  = "millrace.arn"
	ViewKey = "millrace.view"
	// EndedKey is set once the stream has been disabled and gets no more records.
	EndedKey = "millrace.ended"
	// FaultKey is set with EndedKey if damage has cost the stream its last records, and says what damage.
	FaultKey = "millrace.fault"
)

// StreamName returns the name of the JetStream stream with the given number.
func StreamName(number uint32) string { return fmt.Sprint("CHANGES_", number) }

// TableSubject returns what the subjects of all of a table's streams begin with. No table's name has a tilde.
func TableSubject(table string) string {
	return "millrace.changes." + strings.ReplaceAll(table, ".", "~")
}

// Subject returns the subject of a shard, which may be a wildcard.
func Subject(table string, number uint32, shard string) string {
	return fmt.Sprint(TableSubject(table), ".", number, ".", shard)
}

// What lies around and between the records of a message.
const (
	Opening   = "{\"Records\":[\n"
	Separator = ",\n"
	Closing   = "\n]}"
)

// Body returns a message's JSON.
func Body(header nats.Header, data []byte) ([]byte, error) {
	if header.Get(EncodingHeader) == "" {
		return data, nil
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unzipped)
}

// Records yields the records in a message's JSON, without parsing them.
func Records(body []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for line := range bytes.SplitSeq(body[len(Opening):len(body)-len(Closing)], []byte{'\n'}) {
			if !yield(bytes.TrimSuffix(line, []byte{','})) {
				return
			}
		}
	}
}

// Position is a change's place in its partition's log. In decimal it is a record's SequenceNumber.
type Position struct {
	Time  int64  // when its frame was committed, which no other frame of the partition or its ancestors shares
	Index uint32 // among the changes in the frame
}

const (
	timeDigits, indexDigits = 19, 7
	// maxIndex is far above the changes that fit in a frame.
	maxIndex = 9_999_999
)

// EndOf returns the position above all changes committed at or before a time, and below all others.
func EndOf(time int64) Position { return Position{time, maxIndex} }

// Next returns the least position above p.
func (p Position) Next() Position {
	if p.Index == maxIndex {
		return Position{Time: p.Time + 1}
	}
	return Position{p.Time, p.Index + 1}
}

// Before reports whether p is below other.
func (p Position) Before(other Position) bool {
	return cmp.Or(cmp.Compare(p.Time, other.Time), cmp.Compare(p.Index, other.Index)) < 0
}

// Append appends the sequence number, whose length is fixed so that text and numbers sort alike.
func (p Position) Append(dst []byte) []byte {
	return appendDigits(appendDigits(dst, uint64(p.Time), timeDigits), uint64(p.Index), indexDigits)
}

func appendDigits(dst []byte, n uint64, width int) []byte {
	dst = append(dst, make([]byte, width)...)
	for i := 1; i <= width; i++ {
		dst[len(dst)-i], n = '0'+byte(n%10), n/10
	}
	return dst
}

func (p Position) String() string { return string(p.Append(nil)) }

// ParsePosition reads a sequence number.
func ParsePosition(text string) (p Position, ok bool) {
	if len(text) != timeDigits+indexDigits {
		return p, false
	}
	time, timeErr := strconv.ParseUint(text[:timeDigits], 10, 63)
	index, indexErr := strconv.ParseUint(text[timeDigits:], 10, 32)
	return Position{int64(time), uint32(index)}, timeErr == nil && indexErr == nil
}
