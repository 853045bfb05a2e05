package backups

import (
	"context"
	"encoding/json"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/tables"
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/backup"
)

const (
	dynamoDBJSON = "DYNAMODB_JSON"
	fullExport   = "FULL_EXPORT"
)

// destination is the members of an export's request that its description repeats.
type destination struct {
	S3Bucket, S3BucketOwner *string `json:",omitempty"`
	S3Prefix                string  `json:",omitempty"`
}

type exportRequest struct {
	TableArn, ExportFormat, ExportType, S3SseAlgorithm *string
	S3SseKmsKeyID                                      *string `json:"S3SseKmsKeyId"`
	IncrementalExportSpecification                     *struct{}
	ExportTime                                         *seconds
	ClientToken                                        string
	destination
}

type exportSummary struct{ ExportArn, ExportStatus, ExportType string }

type exportDescription struct {
	exportSummary
	destination
	outcome
	TableArn, ExportFormat         string
	ExportManifest                 string           `json:",omitempty"`
	StartTime, EndTime, ExportTime tables.Timestamp `json:",omitempty"`
	ItemCount, BilledSizeBytes     *int64           `json:",omitempty"`
}

type exportDescribed struct{ ExportDescription exportDescription }

func summarizeExport(region string, job *backup.Job) exportSummary {
	return exportSummary{arnOf(region, job), statusOf(job), fullExport}
}

func describeExport(region string, job *backup.Job) (*exportDescribed, error) {
	d := exportDescription{
		exportSummary: summarizeExport(region, job), outcome: outcomeOf(job), TableArn: tables.ARN(region, job.Source.Name), ExportFormat: dynamoDBJSON,
		StartTime: tables.At(job.Started), EndTime: tables.At(job.Ended), ExportTime: tables.At(job.At),
	}
	if job.State == backup.Done {
		d.ExportManifest, d.ItemCount, d.BilledSizeBytes = job.ExportKey(backup.ExportManifest), &job.Items, &job.Bytes
	}
	err := json.Unmarshal([]byte(job.Request), &d.destination)
	return &exportDescribed{d}, err
}

func (s service) exportTable(ctx context.Context, call *api.Call, request *exportRequest) (*exportDescribed, error) {
	var report validate.Report
	name := tableName(report.At("tableArn"), request.TableArn)
	constrainBucket(report.Request(), "s3Prefix", request.S3Bucket, request.S3BucketOwner, request.S3Prefix)
	format := choice(report.At("exportFormat"), request.ExportFormat, dynamoDBJSON, "ION")
	kind := choice(report.At("exportType"), request.ExportType, fullExport, "INCREMENTAL_EXPORT")
	switch err := report.Err(); {
	case err != nil:
		return nil, err
	case format != dynamoDBJSON:
		return nil, unsupported("the format ION; use " + dynamoDBJSON)
	case kind != fullExport || request.IncrementalExportSpecification != nil:
		return nil, unsupported("incremental exports")
	case request.S3SseAlgorithm != nil || request.S3SseKmsKeyID != nil:
		return nil, unsupported("S3SseAlgorithm and S3SseKmsKeyId; have the store behind the bucket root encrypt by default")
	}
	files, err := s.files(*request.S3Bucket, request.S3Prefix)
	if err != nil {
		return nil, err
	}
	files.TableARN = tables.ARN(call.Region, name)
	job := backup.Job{Kind: backup.Export, Files: files}
	if job.Source, job.At, err = s.pointInTime(ctx, name, request.ExportTime, "InvalidExportTime"); err != nil {
		return nil, err
	}
	if err := remember(&job, request.ClientToken, request); err != nil {
		return nil, err
	}
	started, err := s.start(ctx, job)
	if err != nil {
		return nil, err
	}
	return describeExport(call.Region, started)
}

func (s service) describeExport(ctx context.Context, call *api.Call, request *struct{ ExportArn *string }) (*exportDescribed, error) {
	job, err := s.find(ctx, backup.Export, request.ExportArn)
	if err != nil {
		return nil, err
	}
	return describeExport(call.Region, job)
}

type listExportsRequest struct {
	TableArn   *string
	MaxResults *int64
	NextToken  string
}

type exportsListed struct {
	ExportSummaries []exportSummary
	NextToken       string `json:",omitempty"`
}

func (s service) listExports(ctx context.Context, call *api.Call, request *listExportsRequest) (*exportsListed, error) {
	var report validate.Report
	l := listing{kind: backup.Export, table: request.TableArn, after: resume(&report, request.NextToken), limit: upTo(report.At("maxResults"), request.MaxResults, mostListed)}
	if err := report.Err(); err != nil {
		return nil, err
	}
	page, last, err := s.list(ctx, l)
	reply := &exportsListed{ExportSummaries: []exportSummary{}}
	for _, job := range page {
		reply.ExportSummaries = append(reply.ExportSummaries, summarizeExport(call.Region, job))
	}
	if last != nil {
		reply.NextToken = last.ID
	}
	return reply, err
}
