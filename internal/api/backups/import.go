package backups

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/tables"
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/backup"
	"github.com/millrace-db/millrace/internal/item"
)

// origin is the members of an import's request that its summary repeats.
type origin struct {
	InputFormat    *string
	S3BucketSource *struct {
		S3Bucket, S3BucketOwner *string `json:",omitempty"`
		S3KeyPrefix             string  `json:",omitempty"`
	}
}

// parameters is those that only its description repeats.
type parameters struct {
	InputCompressionType *string `json:",omitempty"`
	InputFormatOptions   *struct {
		Csv *struct {
			Delimiter  *string  `json:",omitempty"`
			HeaderList []string `json:",omitempty"`
		} `json:",omitempty"`
	} `json:",omitempty"`
	TableCreationParameters *tables.Definition
}

type importRequest struct {
	ClientToken string
	origin
	parameters
}

type importSummary struct {
	ImportArn, ImportStatus, TableArn string
	StartTime, EndTime                tables.Timestamp `json:",omitempty"`
	origin
}

type importDescription struct {
	importSummary
	parameters
	outcome
	ErrorCount, ImportedItemCount, ProcessedItemCount, ProcessedSizeBytes int64
}

type importDescribed struct{ ImportTableDescription importDescription }

func describeImport(region string, job *backup.Job) (*importDescribed, error) {
	var request importRequest
	err := json.Unmarshal([]byte(job.Request), &request)
	summary := importSummary{arnOf(region, job), statusOf(job), tables.ARN(region, job.Target.Name), tables.At(job.Started), tables.At(job.Ended), request.origin}
	return &importDescribed{importDescription{summary, request.parameters, outcomeOf(job), job.Rejected, job.Items, job.Items + job.Rejected, job.Bytes}}, err
}

func (r *importRequest) check() error {
	var report validate.Report
	if field, from := report.At("s3BucketSource"), r.S3BucketSource; field.Required(from != nil) {
		constrainBucket(field, "s3KeyPrefix", from.S3Bucket, from.S3BucketOwner, from.S3KeyPrefix)
	}
	report.At("inputFormat").Required(r.InputFormat != nil)
	format := choice(report.At("inputFormat"), r.InputFormat, dynamoDBJSON, "ION", "CSV")
	choice(report.At("inputCompressionType"), r.InputCompressionType, "NONE", "GZIP", "ZSTD")
	report.At("tableCreationParameters").Required(r.TableCreationParameters != nil)
	switch err := report.Err(); {
	case err != nil:
		return err
	case format == "ION":
		return unsupported("the format ION; use " + dynamoDBJSON + " or CSV")
	case format != "CSV" && r.InputFormatOptions != nil && r.InputFormatOptions.Csv != nil:
		return item.Invalid("Invalid Request: Unsupported InputFormatOptions for the given input format: " + format)
	}
	return nil
}

// layOut says how the files are to be read.
func (r *importRequest) layOut(files *backup.Files) error {
	files.Zstd = r.InputCompressionType != nil && *r.InputCompressionType == "ZSTD"
	if files.CSV = *r.InputFormat == "CSV"; !files.CSV {
		return nil
	}
	delimiter := ","
	if options := r.InputFormatOptions; options != nil && options.Csv != nil {
		delimiter, files.Columns = *cmp.Or(options.Csv.Delimiter, &delimiter), options.Csv.HeaderList
	}
	if len(delimiter) != 1 || !strings.ContainsAny(delimiter, ",;:|\t ") {
		var report validate.Report
		report.At("inputFormatOptions").At("csv").At("delimiter").Fail(delimiter, `Member must satisfy regular expression pattern: [,;:|\t ]`)
		return report.Err()
	}
	files.Delimiter = rune(delimiter[0])
	return nil
}

func (s service) importTable(ctx context.Context, call *api.Call, request *importRequest) (_ *importDescribed, err error) {
	if err := request.check(); err != nil {
		return nil, err
	}
	job := backup.Job{Kind: backup.Import}
	if job.Target, err = request.TableCreationParameters.Table(); err != nil {
		return nil, err
	}
	if job.Files, err = s.files(*request.S3BucketSource.S3Bucket, request.S3BucketSource.S3KeyPrefix); err != nil {
		return nil, err
	}
	if err := cmp.Or(request.layOut(job.Files), remember(&job, request.ClientToken, request)); err != nil {
		return nil, err
	}
	started, err := s.start(ctx, job)
	if err != nil {
		return nil, err
	}
	return describeImport(call.Region, started)
}

func (s service) describeImport(ctx context.Context, call *api.Call, request *struct{ ImportArn *string }) (*importDescribed, error) {
	job, err := s.find(ctx, backup.Import, request.ImportArn)
	if err != nil {
		return nil, err
	}
	return describeImport(call.Region, job)
}

type listImportsRequest struct {
	TableArn  *string
	PageSize  *int64
	NextToken string
}

type importsListed struct {
	ImportSummaryList []importSummary
	NextToken         string `json:",omitempty"`
}

func (s service) listImports(ctx context.Context, call *api.Call, request *listImportsRequest) (*importsListed, error) {
	var report validate.Report
	l := listing{kind: backup.Import, table: request.TableArn, after: resume(&report, request.NextToken), limit: upTo(report.At("pageSize"), request.PageSize, mostListed)}
	if err := report.Err(); err != nil {
		return nil, err
	}
	page, last, err := s.list(ctx, l)
	reply := &importsListed{ImportSummaryList: []importSummary{}}
	for _, job := range page {
		described, err := describeImport(call.Region, job)
		if err != nil {
			return nil, err
		}
		reply.ImportSummaryList = append(reply.ImportSummaryList, described.ImportTableDescription.importSummary)
	}
	if last != nil {
		reply.NextToken = last.ID
	}
	return reply, err
}
