package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/millrace-db/millrace/internal/client"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/itemfile"
)

// writersPerSegment is about how much slower a batch of writes is than a scan of as many items.
const writersPerSegment = 8

// Copy creates a table like the source, unless it exists, puts the source's items in it, and
// returns their number.
func (j Job) Copy(ctx context.Context, from, to Table) (count int64, _ error) {
	if err := j.check(); err != nil {
		return 0, err
	}
	if from.Name == to.Name && from.Server.URL.String() == to.Server.URL.String() {
		return 0, errors.New("the source and the destination are one table; name another with --endpoint or --as")
	}
	source, err := from.describe(ctx)
	if err != nil {
		return 0, err
	}
	destination, err := j.prepare(ctx, from, to, source)
	if err != nil {
		return 0, err
	}
	keys, wanted := keysOf(destination), keysOf(source)
	if !slices.Equal(keys.Key.All(), wanted.Key.All()) {
		return 0, fmt.Errorf("%s exists with the key %v, but the source's is %v; choose another name with --as", to.Name, keys.Key.All(), wanted.Key.All())
	}
	for _, x := range wanted.Indexes {
		if keys.Index(x.Name) == nil {
			j.note("%s exists without the source's index %s, and is left so", to.Name, x.Name)
		}
	}
	bar := j.bar("copying", aws.ToInt64(source.ItemCount), false)
	defer finish(bar)
	err = to.approach(ctx).load(ctx, j.Parallel, bar, func(ctx context.Context, put func(item.Item) error) error {
		return from.scan(ctx, max(1, j.Parallel/writersPerSegment), func(page []item.Item) error {
			for _, it := range page {
				if err := itemfile.Check(keys, it); err != nil {
					return fmt.Errorf("the item %s: %w", it.Pick(keys.KeyNames(nil)), err)
				}
				if err := put(it); err != nil {
					return err
				}
			}
			count += int64(len(page))
			return nil
		})
	})
	return count, err
}

// prepare returns the description of the destination once it takes writes.
func (j Job) prepare(ctx context.Context, from, to Table, source *types.TableDescription) (*types.TableDescription, error) {
	_, err := to.describe(ctx)
	missing := errors.Is(err, errNoTable)
	if missing {
		request := definition(source, to.Name)
		if request.Tags, err = from.tags(ctx, source.TableArn); j.optional("tags", from, err) != nil {
			return nil, from.Server.Explain(err)
		}
		if _, err := to.Server.DynamoDB.CreateTable(ctx, request); err != nil {
			return nil, fmt.Errorf("create %s: %w", to.Name, to.Server.Explain(err))
		}
	} else if err != nil {
		return nil, err
	}
	description, err := to.Server.AwaitActive(ctx, to.Name)
	if err != nil {
		return nil, to.Server.Explain(err)
	}
	return description, j.copyExpiry(ctx, from, to, missing)
}

// optional forgives a source that lacks a setting, or will not show it to these credentials.
func (j Job) optional(setting string, from Table, err error) error {
	if code := client.Code(err); code != "UnknownOperationException" && code != "AccessDeniedException" {
		return err
	}
	j.note("not copying the %s of %s: %v", setting, from.Name, from.Server.Explain(err))
	return nil
}

// definition describes an on-demand table, since provisioned capacity would throttle the copy.
func definition(source *types.TableDescription, name string) *dynamodb.CreateTableInput {
	request := &dynamodb.CreateTableInput{
		TableName:            &name,
		BillingMode:          types.BillingModePayPerRequest,
		KeySchema:            source.KeySchema,
		AttributeDefinitions: source.AttributeDefinitions,
	}
	if stream := source.StreamSpecification; stream != nil && aws.ToBool(stream.StreamEnabled) {
		request.StreamSpecification = stream
	}
	for _, x := range source.GlobalSecondaryIndexes {
		request.GlobalSecondaryIndexes = append(request.GlobalSecondaryIndexes,
			types.GlobalSecondaryIndex{IndexName: x.IndexName, KeySchema: x.KeySchema, Projection: x.Projection})
	}
	for _, x := range source.LocalSecondaryIndexes {
		request.LocalSecondaryIndexes = append(request.LocalSecondaryIndexes,
			types.LocalSecondaryIndex{IndexName: x.IndexName, KeySchema: x.KeySchema, Projection: x.Projection})
	}
	return request
}

// tags returns the tags that a user may set: those that begin "aws:" are reserved.
func (t Table) tags(ctx context.Context, arn *string) (tags []types.Tag, _ error) {
	for request := (&dynamodb.ListTagsOfResourceInput{ResourceArn: arn}); ; {
		reply, err := t.Server.DynamoDB.ListTagsOfResource(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, tag := range reply.Tags {
			if !strings.HasPrefix(aws.ToString(tag.Key), "aws:") {
				tags = append(tags, tag)
			}
		}
		if request.NextToken = reply.NextToken; reply.NextToken == nil {
			return tags, nil
		}
	}
}

// expiry returns the attribute that holds an item's time to live, or "".
func (t Table) expiry(ctx context.Context) (string, error) {
	reply, err := t.Server.DynamoDB.DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: &t.Name})
	if err != nil {
		return "", err
	}
	ttl := reply.TimeToLiveDescription
	if ttl == nil || (ttl.TimeToLiveStatus != types.TimeToLiveStatusEnabled && ttl.TimeToLiveStatus != types.TimeToLiveStatusEnabling) {
		return "", nil
	}
	return aws.ToString(ttl.AttributeName), nil
}

// copyExpiry enables time to live only on a table that the copy made: on another it would delete
// items that are not the copy's.
func (j Job) copyExpiry(ctx context.Context, from, to Table, created bool) error {
	attribute, err := from.expiry(ctx)
	if attribute == "" {
		return from.Server.Explain(j.optional("time to live", from, err))
	}
	if created {
		_, err = to.Server.DynamoDB.UpdateTimeToLive(ctx, &dynamodb.UpdateTimeToLiveInput{
			TableName:               &to.Name,
			TimeToLiveSpecification: &types.TimeToLiveSpecification{AttributeName: &attribute, Enabled: new(true)},
		})
		return to.Server.Explain(err)
	}
	current, err := to.expiry(ctx)
	if err == nil && current != attribute {
		j.note("%s exists without the source's time to live on %s, and is left so", to.Name, attribute)
	}
	return to.Server.Explain(err)
}
