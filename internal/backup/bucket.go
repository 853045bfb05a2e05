package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/blob/s3blob"

	"github.com/millrace-db/millrace/internal/awsenv"
)

// OpenStore opens a directory, which it makes if create is set, or s3://BUCKET/PREFIX?endpoint=URL.
// It sends nothing.
func OpenStore(ctx context.Context, location string, create bool) (*blob.Bucket, error) {
	if strings.Contains(location, "://") {
		address, err := url.Parse(location)
		switch {
		case err != nil || address.User != nil:
			return nil, errors.New("the location is not a URL such as s3://BUCKET/PREFIX?endpoint=URL; credentials do not belong in it")
		case address.Scheme == "s3" && address.Host != "":
			return openS3(ctx, address)
		case address.Scheme != "file" || address.Host != "" || address.RawQuery != "":
			return nil, fmt.Errorf("%q is not a directory, file:///DIRECTORY or s3://BUCKET/PREFIX?endpoint=URL", location)
		}
		location = address.Path
	}
	if location == "" {
		return nil, errors.New("the location is empty")
	}
	return fileblob.OpenBucket(location, &fileblob.Options{CreateDir: create, DirFileMode: 0o700, NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
}

// openS3 goes only where it is told: to no default endpoint, and to no metadata service.
func openS3(ctx context.Context, address *url.URL) (*blob.Bucket, error) {
	var options []awsenv.Option
	query := address.Query()
	for name := range query {
		switch name {
		case "endpoint":
		case "region":
			options = append(options, config.WithRegion(query.Get(name)))
		case "profile":
			options = append(options, config.WithSharedConfigProfile(query.Get(name)))
		default:
			return nil, fmt.Errorf("an s3:// URL takes endpoint, region and profile, not %q", name)
		}
	}
	endpoint, err := url.Parse(query.Get("endpoint"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New("an s3:// URL must name its server, as in s3://BUCKET/PREFIX?endpoint=https://s3.eu-west-1.amazonaws.com&region=eu-west-1")
	}
	settings, err := awsenv.Load(ctx, options...)
	if err != nil {
		return nil, err
	}
	if settings.Credentials == nil {
		return nil, errors.New("there are no credentials for the S3 server: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or add profile=NAME to its URL")
	}
	bucket, err := s3blob.OpenBucket(ctx, s3.NewFromConfig(settings, func(o *s3.Options) {
		o.BaseEndpoint, o.UsePathStyle = new(endpoint.String()), true
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired // many servers lack the newer checksums
	}), address.Host, &s3blob.Options{RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired})
	if prefix := strings.Trim(address.Path, "/"); err == nil && prefix != "" {
		bucket = blob.PrefixedBucket(bucket, prefix+"/")
	}
	return bucket, err
}

// Put stores an object whole or not at all, and durably: fileblob on its own syncs nothing.
func Put(ctx context.Context, bucket *blob.Bucket, key string, data []byte) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	var file *os.File
	w, err := bucket.NewWriter(ctx, key, &blob.WriterOptions{ContentType: "application/octet-stream", BeforeWrite: func(as func(any) bool) error {
		as(&file)
		return nil
	}})
	if err != nil {
		return err
	}
	if _, err = w.Write(data); err == nil && file != nil {
		err = file.Sync()
	}
	if err != nil {
		abort()
	}
	if err = errors.Join(err, w.Close()); err != nil || file == nil {
		return err
	}
	directory, err := os.Open(filepath.Dir(file.Name()))
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}

// DeleteUnder deletes the unwanted objects whose keys begin with a prefix.
func DeleteUnder(ctx context.Context, bucket *blob.Bucket, prefix string, unwanted func(key string) bool) error {
	for objects := bucket.List(&blob.ListOptions{Prefix: prefix}); ; {
		object, err := objects.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && unwanted(object.Key) {
			err = bucket.Delete(ctx, object.Key)
		}
		if err != nil {
			return err
		}
	}
}
