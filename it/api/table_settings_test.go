package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestTableTags(t *testing.T) {
	t.Parallel()
	db, ctx := connect(t), t.Context()
	arn := db.NewTable("pk:S", harness.Tag("team", "a"), harness.Tag("millrace:partitioning", "range")).Describe().TableArn
	tag := func(key, value string) error {
		_, err := db.TagResource(ctx, &dynamodb.TagResourceInput{ResourceArn: arn, Tags: []types.Tag{{Key: &key, Value: &value}}})
		return err
	}
	untag := func(key string) error {
		_, err := db.UntagResource(ctx, &dynamodb.UntagResourceInput{ResourceArn: arn, TagKeys: []string{key}})
		return err
	}
	require.NoError(t, tag("millrace:index-reads", "eventual"))
	require.NoError(t, tag("millrace:index-reads", "strong"))
	require.NoError(t, tag("millrace:partitioning", "range"), "repeating a fixed tag changes nothing")
	require.NoError(t, untag("team"))
	harness.RequireError(t, tag("millrace:index-reads", "fast"), "ValidationException", "must be strong or eventual")
	harness.RequireError(t, tag("aws:owner", "x"), "ValidationException", "aws:")
	for _, err := range []error{tag("millrace:partitioning", "hash"), tag("millrace:list-keys", "true"), untag("millrace:partitioning")} {
		harness.RequireError(t, err, "ValidationException", "is fixed when a table is created")
	}
	listed, err := db.ListTagsOfResource(ctx, &dynamodb.ListTagsOfResourceInput{ResourceArn: arn})
	require.NoError(t, err)
	require.Equal(t, []types.Tag{
		{Key: new("millrace:index-reads"), Value: new("strong")},
		{Key: new("millrace:partitioning"), Value: new("range")},
	}, listed.Tags)

	_, err = db.ListTagsOfResource(ctx, &dynamodb.ListTagsOfResourceInput{ResourceArn: new(*arn + "-absent")})
	harness.RequireError(t, err, "ResourceNotFoundException", "ResourceArn")
	_, err = db.ListTagsOfResource(ctx, &dynamodb.ListTagsOfResourceInput{ResourceArn: new("orders")})
	harness.RequireError(t, err, "ValidationException", "Invalid TableArn")
}

func TestTableLayoutTags(t *testing.T) {
	t.Parallel()
	table := connect(t).NewTable("pk:S sk:L", harness.GSI("by_g", "g:S"),
		harness.Tag("millrace:list-keys", "true"), harness.Tag("millrace:scatter-indexes", "by_g")).Describe()
	require.EqualValues(t, "L", table.AttributeDefinitions[1].AttributeType)
	require.Len(t, table.GlobalSecondaryIndexes, 1, "a scatter index is a global one to its users")
}

func TestTableTimeToLiveSetting(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S")
	set := func(attribute string, enabled bool) error {
		_, err := db.UpdateTimeToLive(t.Context(), &dynamodb.UpdateTimeToLiveInput{
			TableName: tb.Name, TimeToLiveSpecification: &types.TimeToLiveSpecification{AttributeName: &attribute, Enabled: &enabled},
		})
		return err
	}
	describe := func() string { return db.Call("DescribeTimeToLive", fmt.Sprintf(`{"TableName":%q}`, *tb.Name)).Body }
	harness.RequireError(t, set("expires", false), "ValidationException", "already disabled")
	require.NoError(t, set("expires", true))
	require.JSONEq(t, `{"TimeToLiveDescription":{"TimeToLiveStatus":"ENABLED","AttributeName":"expires"}}`, describe())
	harness.RequireError(t, set("expires", true), "ValidationException", "already enabled")
	harness.RequireError(t, set("other", false), "ValidationException", "different AttributeName")
	require.NoError(t, set("expires", false))
	require.JSONEq(t, `{"TimeToLiveDescription":{"TimeToLiveStatus":"DISABLED"}}`, describe())
}

func TestTableInquiries(t *testing.T) {
	t.Parallel()
	db, ctx := connect(t), t.Context()
	table := db.NewTable("pk:S").Describe()
	kinesis, err := db.DescribeKinesisStreamingDestination(ctx, &dynamodb.DescribeKinesisStreamingDestinationInput{TableName: table.TableName})
	require.NoError(t, err)
	require.Empty(t, kinesis.KinesisDataStreamDestinations)
	insights, err := db.DescribeContributorInsights(ctx, &dynamodb.DescribeContributorInsightsInput{TableName: table.TableName})
	require.NoError(t, err)
	require.Equal(t, types.ContributorInsightsStatusDisabled, insights.ContributorInsightsStatus)
	_, err = db.GetResourcePolicy(ctx, &dynamodb.GetResourcePolicyInput{ResourceArn: table.TableArn})
	harness.RequireError(t, err, "PolicyNotFoundException", *table.TableArn)
	limits, err := db.DescribeLimits(ctx, &dynamodb.DescribeLimitsInput{})
	require.NoError(t, err)
	require.EqualValues(t, 40_000, *limits.TableMaxReadCapacityUnits)
	endpoints, err := db.DescribeEndpoints(ctx, &dynamodb.DescribeEndpointsInput{})
	require.NoError(t, err)
	require.Equal(t, strings.TrimPrefix(db.Endpoint, "http://"), *endpoints.Endpoints[0].Address)
}
