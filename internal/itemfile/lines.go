package itemfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"runtime"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

// Large files nearly always have one good item on each line. Such lines need no search for the end
// of a row, and can be parsed on all cores. At the first block that holds anything else, the rest of
// the file goes to the reader in json.go, which alone words faults.

const (
	blockSize    = 64 << 10
	maxBlockSize = 2 << 20
	maxBlocks    = 16 // being parsed at once
)

// block is a run of lines. The fields below done are set once it is closed.
type block struct {
	text  []byte
	done  chan struct{}
	rows  []Row // whose lines count from the block's first
	lines int
	good  bool
}

// readLines passes on the rows of as many blocks as are good, and leaves the rest of the file unread.
func (j *jsonReader) readLines() error {
	var ahead []*block
	for depth, more := min(4*runtime.GOMAXPROCS(0), maxBlocks), true; ; ahead = ahead[1:] {
		for more && len(ahead) < depth {
			b := &block{text: readBlock(j.text.source), done: make(chan struct{})}
			ahead, more = append(ahead, b), bytes.HasSuffix(b.text, []byte("\n"))
			go j.parseBlock(b)
		}
		b := ahead[0]
		if <-b.done; !b.good {
			break
		}
		for _, row := range b.rows {
			row.Line += j.text.line
			j.strikeUsed(row.Item)
			if err := j.yield(row); err != nil {
				return err
			}
		}
		j.text.line += b.lines
	}
	var unread []io.Reader
	for _, b := range ahead {
		unread = append(unread, bytes.NewReader(b.text))
	}
	j.text.source = bufio.NewReader(io.MultiReader(append(unread, j.text.source)...))
	return nil
}

// readBlock ends with a line break unless the file has ended or failed, or a line is very long.
// The source repeats its failure to whoever reads next.
func readBlock(source *bufio.Reader) []byte {
	start, _ := source.Peek(blockSize)
	text := append(make([]byte, 0, len(start)+len(start)/16), start...)
	_, _ = source.Discard(len(start))
	for err := bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull) && len(text) < maxBlockSize; {
		var rest []byte
		rest, err = source.ReadSlice('\n')
		text = append(text, rest...)
	}
	return text
}

func (j *jsonReader) parseBlock(b *block) {
	defer close(b.done)
	if !bytes.HasSuffix(b.text, []byte("\n")) || !utf8.Valid(b.text) {
		return
	}
	b.rows = make([]Row, 0, blockSize/256)
	var d jx.Decoder
	for line := range bytes.Lines(b.text) {
		if b.lines++; len(bytes.TrimLeft(line, " \t\r\n")) == 0 {
			continue
		}
		d.ResetBytes(line)
		it, err := j.item(&d)
		if err != nil || d.Skip() != io.EOF || Check(j.Table, it) != nil { //nolint:errorlint // a wrapped EOF is text that was cut short
			return
		}
		b.rows = append(b.rows, Row{Line: b.lines, Item: it})
	}
	b.good = true
}
