package transfer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"slices"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/itemfile"
)

const (
	runBytes = 16 << 20
	// mergeWidth bounds the runs that are read at once. Any more make a further pass over the keys,
	// whose items fall between stored ones and so take twice as long to write.
	mergeWidth = 4096
)

// spool keeps items from their check until they are written, and gives them back in key order.
// It is an external merge sort, and each of its runs is a series of records:
//
//	record = key length | item length | key | item
type spool struct {
	runBytes, mergeWidth int

	open    []byte // the records of the run being gathered
	entries []entry
	runs    []io.Reader
	file    *os.File // made for the first full run
	size    int64
}

const recordHeader = 4 + 4

// entry locates a record of the open run. Its prefix of the key settles most comparisons.
type entry struct {
	prefix uint64
	offset int
}

type record []byte

func (r record) keyEnd() int   { return recordHeader + int(binary.LittleEndian.Uint32(r)) }
func (r record) itemSize() int { return int(binary.LittleEndian.Uint32(r[4:])) }
func (r record) size() int     { return r.keyEnd() + r.itemSize() }
func (r record) key() []byte   { return r[recordHeader:r.keyEnd()] }

func (s *spool) add(key []byte, it item.Item) error {
	if len(s.open) > 0 && len(s.open)+recordHeader+len(key)+len(it) > s.runBytes {
		if err := s.spill(); err != nil {
			return fmt.Errorf("keep the checked items in %s (TMPDIR names another place): %w", os.TempDir(), err)
		}
	}
	if s.open == nil {
		s.open = make([]byte, 0, s.runBytes)
	}
	var prefix [8]byte
	copy(prefix[:], key)
	s.entries = append(s.entries, entry{binary.BigEndian.Uint64(prefix[:]), len(s.open)})
	s.open = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(s.open, uint32(len(key))), uint32(len(it)))
	s.open = append(append(s.open, key...), it...)
	return nil
}

// closeRun returns the open run, sorted, with the later of two equal keys first. It is valid until the next add.
func (s *spool) closeRun() io.Reader {
	slices.SortFunc(s.entries, func(a, b entry) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return cmp.Or(bytes.Compare(record(s.open[a.offset:]).key(), record(s.open[b.offset:]).key()), b.offset-a.offset)
	})
	records := make(net.Buffers, len(s.entries))
	for i, e := range s.entries {
		r := record(s.open[e.offset:])
		records[i] = r[:r.size()]
	}
	s.open, s.entries = s.open[:0], s.entries[:0]
	return &records
}

// spill moves the open run to a file that has no name, so that not even a crash leaves it behind.
func (s *spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "millrace-import-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // where an open file cannot be removed, close does it
	}
	out := bufio.NewWriterSize(struct{ io.Writer }{s.file}, 256<<10) // the file's own ReadFrom has a smaller buffer
	size, err := out.ReadFrom(s.closeRun())
	s.runs, s.size = append(s.runs, io.NewSectionReader(s.file, s.size, size)), s.size+size
	return cmp.Or(err, out.Flush())
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

// passes ends the adding. Each pass has distinct keys, and the last item added for a key is in the
// last pass that has the key.
func (s *spool) passes() (passes []itemfile.Source) {
	for runs := range slices.Chunk(append(s.runs, s.closeRun()), s.mergeWidth) {
		passes = append(passes, func(_ context.Context, put func(item.Item) error) error { return merge(runs, put) })
	}
	return passes
}
