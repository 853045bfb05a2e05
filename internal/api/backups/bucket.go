package backups

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode"

	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/backup"
	"github.com/millrace-db/millrace/internal/item"
)

const bucketPattern = `^[a-z0-9A-Z]+[\.\-\w]*[a-z0-9A-Z]+$`

var (
	bucketName = regexp.MustCompile(bucketPattern)
	accountID  = regexp.MustCompile(`^[0-9]{12}$`)
	jobID      = regexp.MustCompile(`^[0-9]{14}-[0-9a-f]{8}$`)
)

// constrainBucket checks the members that name a place in S3.
func constrainBucket(at validate.Field, prefixMember string, bucket, owner *string, prefix string) {
	if field := at.At("s3Bucket"); field.Required(bucket != nil) {
		if field.Length(*bucket, 0, 255); !bucketName.MatchString(*bucket) {
			field.Fail(*bucket, "Member must satisfy regular expression pattern: "+bucketPattern)
		}
	}
	if owner != nil && !accountID.MatchString(*owner) {
		at.At("s3BucketOwner").Fail(*owner, "Member must satisfy regular expression pattern: [0-9]{12}")
	}
	at.At(prefixMember).Length(prefix, 0, 1024)
}

// files returns a place under the root. A prefix is refused if a file system, or an S3 server on top
// of one, might read any of it as a way out.
func (s service) files(bucket, prefix string) (*backup.Files, error) {
	if s.Root == nil {
		return nil, item.Invalid("This server has no buckets to export to or import from: its operator must start it with --bucket-root")
	}
	astray := strings.ContainsFunc(prefix, func(r rune) bool { return r == '\\' || unicode.IsControl(r) })
	for _, step := range []string{"//", "/./", "/../"} {
		astray = astray || strings.Contains("/"+strings.TrimSuffix(prefix, "/")+"/", step)
	}
	if astray && prefix != "" {
		return nil, item.Invalid(`An S3 prefix cannot hold a backslash, a control character, or a step that is empty, "." or ".."`)
	}
	return &backup.Files{Bucket: bucket, Prefix: prefix}, nil
}

// remember keeps a request with its job, to describe the job by and to recognize a repeat.
func remember[Request any](job *backup.Job, token string, request *Request) error {
	const mostToken, mostRequest = 256, 64 << 10
	text, err := json.Marshal(request)
	if len(token) > mostToken || len(text) > mostRequest {
		return item.Invalidf("ClientToken cannot exceed %d bytes, nor the whole request %d", mostToken, mostRequest)
	}
	job.Token, job.Request = token, string(text)
	return err
}

// outcome is what the descriptions of exports and imports have in common.
type outcome struct {
	ClientToken, FailureCode, FailureMessage string `json:",omitempty"`
	TableID                                  string `json:"TableId"`
}

func outcomeOf(job *backup.Job) outcome {
	o := outcome{ClientToken: job.Token, TableID: tableOf(job).Settings.UUID}
	if job.State == backup.Failed {
		o.FailureCode, o.FailureMessage = job.Failure.Code, job.Failure.Message
	}
	return o
}

func statusOf(job *backup.Job) string {
	switch {
	case job.State == backup.Running:
		return "IN_PROGRESS"
	case job.State == backup.Done:
		return "COMPLETED"
	case job.Kind == backup.Import && job.Failure.Code == backup.Canceled:
		return "CANCELLED"
	}
	return "FAILED"
}

// mostListed is the size of a page of exports or imports.
const mostListed = 25

// resume reads the NextToken of a list.
func resume(report *validate.Report, token string) string {
	if token != "" && !jobID.MatchString(token) {
		report.At("nextToken").Fail(token, "Member must be the NextToken of an earlier reply")
	}
	return token
}
