package backup

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/itemfile"
	"github.com/millrace-db/millrace/internal/schema"
)

// partBytes ends a part, by the size of its text. With one more item it fits a request.
const partBytes = 8 << 20

// mostParts bounds the parts of archives that a service holds in memory.
const mostParts = 2

// Part is a run of a table's items as gzipped lines of DynamoDB's JSON: a file of an export or an archive.
type Part struct {
	Data []byte
	Count
	Next schema.Key `json:",omitempty"` // where the following part begins, if there is one
}

var errPartFull = errors.New("the part is full")

// readPart returns the part that begins at a key. It is the same however often it is asked for.
func (s *Service) readPart(ctx context.Context, table *schema.Table, at time.Time, from schema.Key) (part Part, err error) {
	// One core packs the text while another makes it.
	unpacked, feed := io.Pipe()
	defer feed.Close()
	packed := make(chan []byte, 1)
	go func() { packed <- pack(unpacked) }()
	buffered := bufio.NewWriterSize(feed, packBuffer)
	text := &meter{Writer: buffered}
	lines, err := itemfile.NewWriter(text, itemfile.DynamoDB, false)
	if err != nil {
		return part, err
	}
	err = s.scan(ctx, table, at, from, func(it item.Item) error {
		if text.bytes >= partBytes {
			part.Next = table.ItemKey(it)
			return errPartFull
		}
		part.add(it)
		return lines.Write(it)
	})
	if err != nil && !errors.Is(err, errPartFull) {
		return Part{}, err
	}
	err = errors.Join(lines.Close(), buffered.Flush(), feed.Close())
	part.Data = <-packed
	return part, err
}

// packBuffer is about the text of a page of items.
const packBuffer = 1 << 20

// pack gzips what comes through a pipe. Neither that nor writing to memory can fail.
func pack(text *io.PipeReader) []byte {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = io.CopyBuffer(packer, text, make([]byte, packBuffer))
	_ = packer.Close()
	return packed.Bytes()
}

// meter counts what is written through it.
type meter struct {
	io.Writer
	bytes int
}

func (m *meter) Write(p []byte) (int, error) {
	m.bytes += len(p)
	return m.Writer.Write(p)
}
