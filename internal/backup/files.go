package backup

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"gocloud.dev/blob"

	"github.com/millrace-db/millrace/internal/itemfile"
	"github.com/millrace-db/millrace/internal/schema"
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

// ExportKey returns the key, within its bucket, of one of an export's files.
func (j *Job) ExportKey(name string) string {
	return path.Join(j.Files.Prefix, "AWSDynamoDB", j.ID, name)
}

// ExportManifest is the file that an export writes last.
const ExportManifest = "manifest-summary.json"

// exportedFile is a line of manifest-files.json.
type exportedFile struct {
	ItemCount int64  `json:"itemCount"`
	MD5       string `json:"md5Checksum"`
	ETag      string `json:"etag"`
	Key       string `json:"dataFileS3Key"`
}

type exportSummary struct {
	Version      string  `json:"version"`
	ExportARN    string  `json:"exportArn"`
	StartTime    string  `json:"startTime"`
	EndTime      string  `json:"endTime"`
	TableARN     string  `json:"tableArn"`
	TableID      string  `json:"tableId"`
	ExportTime   string  `json:"exportTime"`
	Bucket       string  `json:"s3Bucket"`
	Prefix       string  `json:"s3Prefix"`
	SSEAlgorithm *string `json:"s3SseAlgorithm"`
	SSEKey       *string `json:"s3SseKmsKeyId"`
	FilesKey     string  `json:"manifestFilesS3Key"`
	Bytes        int64   `json:"billedSizeBytes"`
	ItemCount    int64   `json:"itemCount"`
	Format       string  `json:"outputFormat"`
}

// export writes a table in AWS's layout. Every attempt writes the same data under the same names.
func (s *Service) export(ctx context.Context, job *Job) error {
	put := func(name string, data []byte) error {
		if err := Put(ctx, s.Root, job.Files.Bucket+"/"+job.ExportKey(name), data); err != nil {
			return s.bucketFailure("write", job.ExportKey(name), err)
		}
		return nil
	}
	putManifest := func(name string, data []byte) error {
		sum := md5.Sum(data)
		if err := put(strings.TrimSuffix(name, ".json")+".checksum", hex.AppendEncode(nil, sum[:])); err != nil {
			return err
		}
		return put(name, data)
	}
	if err := put("_started", nil); err != nil {
		return err
	}
	// An attempt that was killed may have left half a file, which an import would trip over.
	unfinished := func(key string) bool { return !strings.HasSuffix(key, ".json.gz") }
	if err := DeleteUnder(ctx, s.Root, job.Files.Bucket+"/"+job.ExportKey("data")+"/", unfinished); err != nil {
		return s.bucketFailure("list", job.ExportKey("data"), err)
	}
	var files bytes.Buffer
	for n, from := 0, (schema.Key{}); from != nil; n++ {
		part, err := s.readPart(ctx, job.Source, job.At, from)
		if err != nil {
			return err
		}
		name, sum := fmt.Sprintf("data/%08d.json.gz", n), md5.Sum(part.Data)
		line := exportedFile{part.Items, base64.StdEncoding.EncodeToString(sum[:]), hex.EncodeToString(sum[:]), job.ExportKey(name)}
		if err := errors.Join(put(name, part.Data), json.NewEncoder(&files).Encode(line)); err != nil {
			return err
		}
		from, job.Items, job.Bytes = part.Next, job.Items+part.Items, job.Bytes+part.Bytes
	}
	if err := putManifest("manifest-files.json", files.Bytes()); err != nil {
		return err
	}
	stamp := func(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
	summary, err := json.Marshal(exportSummary{
		Version: "2020-06-30", ExportARN: job.Files.TableARN + "/export/" + job.ID, StartTime: stamp(job.Started), EndTime: stamp(time.Now()),
		TableARN: job.Files.TableARN, TableID: job.Source.Settings.UUID, ExportTime: stamp(job.At), Bucket: job.Files.Bucket, Prefix: job.Files.Prefix,
		FilesKey: job.ExportKey("manifest-files.json"), Bytes: job.Bytes, ItemCount: job.Items, Format: "DYNAMODB_JSON",
	})
	if err == nil {
		err = putManifest(ExportManifest, summary)
	}
	if err != nil {
		return err
	}
	return s.finish(ctx, job, noChange)
}

// bucketFailure keeps the root's address, which is the operator's business, out of a job's record.
func (s *Service) bucketFailure(verb, key string, cause error) error {
	s.Logger.Warn("cannot "+verb+" under the bucket root", "key", key, "error", cause)
	return &Failure{"S3AccessDenied", fmt.Sprintf("Cannot %s %q; the server's log has the cause", verb, key)}
}

// readFiles fills a table from every object under a prefix. As in DynamoDB, items that the table
// would refuse are left out, and the import keeps its table but counts as failed.
func (s *Service) readFiles(ctx context.Context, job *Job, f *filler) error {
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
			if err := s.readFile(ctx, job, strings.TrimPrefix(object.Key, bucket), f); err != nil {
				return err
			}
		}
	}
}

// mostZstdWindow is what the zstd tool takes without being asked.
const mostZstdWindow = 128 << 20

func (s *Service) readFile(ctx context.Context, job *Job, key string, f *filler) error {
	const invalid = "ItemValidationError"
	object, err := s.Root.NewReader(ctx, job.Files.Bucket+"/"+key, nil)
	if err != nil {
		return s.bucketFailure("read", key, err)
	}
	defer object.Close()
	var file io.Reader = object
	if job.Files.Zstd {
		unpacker, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(mostZstdWindow))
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
	var writeErr error
	err = itemfile.Read(file, options, func(row itemfile.Row) error {
		if row.Err == nil {
			writeErr = f.put(ctx, row.Item)
		} else if f.Rejected++; job.Failure == nil {
			job.Failure = &Failure{invalid, fmt.Sprintf(
				"Some of the items failed validation checks and were not imported. The first is in %q, line %d: %.500v", key, row.Line, row.Err)}
		}
		return writeErr
	})
	if err != nil && writeErr == nil {
		return &Failure{invalid, fmt.Sprintf("Cannot read %q: %.500v", key, err)}
	}
	return writeErr
}
