package log

import (
	"encoding/binary"
	"time"

	"github.com/cespare/xxhash/v2"
)

// formatVersion covers a message's header, the changes in a frame and the items in those.
const formatVersion = 1

// Mark says what a frame means for those that might follow it.
type Mark byte

// The marks.
const (
	Ordinary Mark = iota
	Release       // its author has stopped answering, so a successor need not wait out its lease
	Final         // a release after which nothing follows
)

// Head describes a frame, and is the position just after it.
type Head struct {
	Seq     uint64 // of the frame's last message
	Hash    uint64 // of the frame, and through its predecessor's of all before it
	Epoch   uint64 // counts the log's owners
	Catalog uint64 // the catalog version that a reader needs to understand the frame
	Time    int64  // of the commit in Unix nanoseconds, and above that of every frame before
	Offset  uint64 // the bytes of all frames so far
	Mark    Mark
}

// Frame is one atomic append.
type Frame struct {
	Head
	Previous uint64 // the sequence number before the frame's first message
	Body     []byte
}

// Committed returns the frame's commit time.
func (h Head) Committed() time.Time { return time.Unix(0, h.Time) }

// HeadSize is the length of an encoded Head.
const HeadSize = 6*8 + 1

// Append appends the head's encoding.
func (h Head) Append(dst []byte) []byte {
	for _, field := range [...]uint64{h.Seq, h.Hash, h.Epoch, h.Catalog, uint64(h.Time), h.Offset} {
		dst = binary.BigEndian.AppendUint64(dst, field)
	}
	return append(dst, byte(h.Mark))
}

// ParseHead decodes the first HeadSize bytes of b.
func ParseHead(b []byte) Head {
	field := func(i int) uint64 { return binary.BigEndian.Uint64(b[8*i:]) }
	return Head{field(0), field(1), field(2), field(3), int64(field(4)), field(5), Mark(b[HeadSize-1])}
}

// message is one part of a frame. Every part repeats the header, but for Seq, which is its own:
//
//	version | part | parts | previous hash | author | head | header sum | a slice of the body
type message struct {
	Head
	part, parts uint16
	previous    uint64
	author      uint64
	body        []byte
}

const headerSize = 1 + 2 + 2 + 8 + 8 + HeadSize + 4

// headerSum guards a header apart from its frame: a garbled count of parts would otherwise make a
// whole frame look like an unfinished one, which is skipped.
func headerSum(header []byte) uint32 { return uint32(xxhash.Sum64(header)) }

func (m message) append(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, formatVersion)
	dst = binary.BigEndian.AppendUint16(dst, m.part)
	dst = binary.BigEndian.AppendUint16(dst, m.parts)
	dst = binary.BigEndian.AppendUint64(dst, m.previous)
	dst = binary.BigEndian.AppendUint64(dst, m.author)
	dst = m.Head.Append(dst)
	return append(binary.BigEndian.AppendUint32(dst, headerSum(dst[start:])), m.body...)
}

func (l *Log) parse(seq uint64, data []byte) (message, error) {
	if len(data) > 0 && data[0] != formatVersion {
		return message{}, l.damaged("message %d has format %d and this Millrace reads %d; a newer one may have written it",
			seq, data[0], formatVersion)
	}
	if len(data) < headerSize {
		return message{}, l.damaged("message %d is cut short", seq)
	}
	m := message{
		part:     binary.BigEndian.Uint16(data[1:]),
		parts:    binary.BigEndian.Uint16(data[3:]),
		previous: binary.BigEndian.Uint64(data[5:]),
		author:   binary.BigEndian.Uint64(data[13:]),
		Head:     ParseHead(data[21:]),
		body:     data[headerSize:],
	}
	if m.Seq != seq || binary.BigEndian.Uint32(data[headerSize-4:]) != headerSum(data[:headerSize-4]) {
		return message{}, l.damaged("message %d has a garbled header", seq)
	}
	return m, nil
}

func (m message) isLast() bool { return m.part+1 == m.parts }

// sum hashes the frame that has this message's header and the given whole body.
func (m message) sum(body []byte) uint64 {
	var header [headerSize]byte
	m.part, m.Seq, m.Hash, m.body = 0, 0, xxhash.Sum64(body), nil
	return xxhash.Sum64(m.append(header[:0]))
}
