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
	"path"
	"strings"
	"time"

	"github.com/millrace-db/millrace/internal/schema"
)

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
