package tables

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// DynamoDB's limits on tags.
const (
	maxTags     = 50
	maxTagKey   = 128
	maxTagValue = 256
	maxARN      = 1283
)

// Tag is a label on a table.
type Tag struct{ Key, Value *string }

func constrainTags(field validate.Field, tags []Tag) {
	for i, tag := range tags {
		constrainText(field.Member(i).At("key"), tag.Key, 1, maxTagKey)
		constrainText(field.Member(i).At("value"), tag.Value, 0, maxTagValue)
	}
}

func addTags(table *schema.Table, tags []Tag) error {
	added := make(map[string]string, len(tags))
	for _, tag := range tags {
		if _, repeated := added[*tag.Key]; repeated {
			return item.Invalid("Duplicate Tag Keys provided as input: Duplicate Tag Key found " + *tag.Key)
		}
		if strings.HasPrefix(strings.ToLower(*tag.Key), "aws:") {
			return item.Invalid("Tag Key cannot be prefixed with aws:, Key: " + *tag.Key)
		}
		if err := checkOwnTag(*tag.Key, *tag.Value); err != nil {
			return err
		}
		added[*tag.Key] = *tag.Value
	}
	if table.Tags == nil {
		table.Tags = map[string]string{}
	}
	if maps.Copy(table.Tags, added); len(table.Tags) > maxTags {
		return invalidParameter("The number of tags exceeds the limit of %d", maxTags)
	}
	return nil
}

// resource is the member by which the operations on tags and policies name a table.
type resource struct{ ResourceArn *string }

// table adds its own constraints to the report's, and returns the table's name if all hold.
func (r resource) table(report *validate.Report) (string, error) {
	constrainText(report.At("resourceArn"), r.ResourceArn, 1, maxARN)
	if err := report.Err(); err != nil {
		return "", err
	}
	name := validate.TableName(*r.ResourceArn)
	if name == *r.ResourceArn || !validate.MatchesNamePattern(name) {
		return "", item.Invalid("Invalid TableArn: Invalid ResourceArn provided as input " + *r.ResourceArn)
	}
	return name, nil
}

// missing words the lack of the table. DynamoDB does not say what another account lacks.
func (r resource) missing(err error) error {
	switch {
	case !op.Is(err, op.NotFound):
		return err
	case !strings.Contains(*r.ResourceArn, ":"+account+":"):
		return &api.Exception{
			Name:    "AccessDeniedException",
			Message: fmt.Sprintf("Access is denied: no table matches %s, which names an account other than %s", *r.ResourceArn, account),
		}
	}
	return op.Errorf(op.NotFound, "Requested resource not found: ResourceArn: %s not found", *r.ResourceArn)
}

func (s service) findResource(ctx context.Context, r resource) (*schema.Table, error) {
	name, err := r.table(new(validate.Report))
	if err != nil {
		return nil, err
	}
	table, err := s.db.Describe(ctx, name)
	return table, r.missing(err)
}

// retag changes a table's tags, but for those that fix its layout.
func (s service) retag(ctx context.Context, r resource, report *validate.Report, change func(*schema.Table) error) error {
	name, err := r.table(report)
	if err != nil {
		return err
	}
	_, err = s.db.Alter(ctx, name, func(table *schema.Table) error {
		before := maps.Clone(table.Tags)
		if err := change(table); err != nil {
			return err
		}
		return checkLayoutKept(before, table.Tags)
	})
	return r.missing(err)
}

type tagRequest struct {
	resource
	Tags []Tag
}

func (s service) tagResource(ctx context.Context, _ *api.Call, request *tagRequest) (struct{}, error) {
	var report validate.Report
	if field := report.At("tags"); field.Required(request.Tags != nil) {
		constrainTags(field, request.Tags)
	}
	return struct{}{}, s.retag(ctx, request.resource, &report, func(table *schema.Table) error {
		if len(request.Tags) == 0 {
			return item.Invalid("Atleast one Tag needs to be provided as Input.")
		}
		return addTags(table, request.Tags)
	})
}

type untagRequest struct {
	resource
	TagKeys []string
}

func (s service) untagResource(ctx context.Context, _ *api.Call, request *untagRequest) (struct{}, error) {
	var report validate.Report
	report.At("tagKeys").Required(request.TagKeys != nil)
	for i, key := range request.TagKeys {
		report.At("tagKeys").Member(i).Length(key, 1, maxTagKey)
	}
	return struct{}{}, s.retag(ctx, request.resource, &report, func(table *schema.Table) error {
		if len(request.TagKeys) == 0 {
			return item.Invalid("Atleast one Tag Key needs to be provided as Input.")
		}
		for _, key := range request.TagKeys {
			delete(table.Tags, key)
		}
		return nil
	})
}

type tagList struct{ Tags []Tag }

// listTags needs no paging: a table has few enough tags for one reply.
func (s service) listTags(ctx context.Context, _ *api.Call, request *resource) (*tagList, error) {
	table, err := s.findResource(ctx, *request)
	if err != nil {
		return nil, err
	}
	tags := []Tag{}
	for _, key := range slices.Sorted(maps.Keys(table.Tags)) {
		tags = append(tags, Tag{new(key), new(table.Tags[key])})
	}
	return &tagList{tags}, nil
}
