package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"
	"gocloud.dev/blob"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/itemfile"
)

// Files is where an export goes or an import comes from. Bucket and Prefix have been checked to stay
// below the root.
type Files struct {
	Bucket, Prefix string
	TableARN       string `json:",omitempty"` // for the manifest of an export

	CSV       bool     `json:",omitempty"`
	Zstd      bool     `json:",omitempty"` // gzip shows by itself
	Delimiter rune     `json:",omitempty"`
	Columns   []string `json:",omitempty"`
}

// bucketFailure keeps the root's address, which is the operator's business, out of a job's record.
func (s *Service) bucketFailure(verb, key string, cause error) error {
	s.Logger.Warn("cannot "+verb+" under the bucket root", "key", key, "error", cause)
	return &Failure{"S3AccessDenied", fmt.Sprintf("Cannot %s %q; the server's log has the cause", verb, key)}
}

// readFiles puts the items of every object under a prefix. As in DynamoDB, items that the table
// would refuse are left out, and the import keeps its table but counts as failed.
func (s *Service) readFiles(ctx context.Context, job *Job, put func(item.Item) error) error {
	bucket, found := job.Files.Bucket+"/", false
	for objects := s.Root.List(&blob.ListOptions{Prefix: bucket + job.Files.Prefix}); ; {
		object, err := objects.Next(ctx)
		switch {
		case errors.Is(err, io.EOF) && found:
			return nil
		case errors.Is(err, io.EOF):
			return &Failure{"S3NoSuchKey", fmt.Sprintf("Bucket %s has no object whose key begins with %q", job.Files.Bucket, job.Files.Prefix)}
		case err != nil:
			return s.bucketFailure("list", job.Files.Prefix, err)
		}
		if found = true; object.Size > 0 {
			if err := s.readFile(ctx, job, strings.TrimPrefix(object.Key, bucket), put); err != nil {
				return err
			}
		}
	}
}

func (s *Service) readFile(ctx context.Context, job *Job, key string, put func(item.Item) error) error {
	const invalid = "ItemValidationError"
	stored, err := s.Root.NewReader(ctx, job.Files.Bucket+"/"+key, nil)
	if err != nil {
		return s.bucketFailure("read", key, err)
	}
	defer stored.Close()
	object := &watchedReader{Reader: stored}
	var file io.Reader = object
	if job.Files.Zstd {
		unpacker, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(s.FileMemory))
		if err != nil {
			return err
		}
		defer unpacker.Close()
		file = unpacker
	}
	options := itemfile.Options{Table: job.Target, Format: itemfile.DynamoDB, Delimiter: job.Files.Delimiter, Columns: job.Files.Columns}
	if job.Files.CSV {
		options.Format = itemfile.CSV
	}
	err = itemfile.Read(file, options, func(row itemfile.Row) error {
		if row.Err == nil {
			return put(row.Item)
		}
		if job.Rejected++; job.Failure == nil {
			job.Failure = &Failure{invalid, fmt.Sprintf(
				"Some of the items failed validation checks and were not imported. The first is in %q, line %d: %.500v", key, row.Line, row.Err)}
		}
		return nil
	})
	switch {
	case err == nil || ctx.Err() != nil: // an import that is only interrupted must not fail
		return cmp.Or(ctx.Err(), err)
	case object.err != nil:
		return s.bucketFailure("read", key, object.err)
	}
	return &Failure{invalid, fmt.Sprintf("Cannot read %q: %.500v", key, err)}
}

// watchedReader remembers a store's failure, which is not a fault of the file.
type watchedReader struct {
	io.Reader
	err error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}
