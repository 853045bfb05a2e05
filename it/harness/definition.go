package harness

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// TableOption changes a table's definition.
type TableOption = func(*dynamodb.CreateTableInput)

// TableName returns a name that no other test uses.
func TableName() string { return "t-" + rand.Text()[:12] }

// Definition describes an on-demand table with a fresh name. A key is written "pk:S" or "pk:S sk:N";
// commas join the parts of a multi-attribute key, as in "a:S,b:N c:S,d:B".
func Definition(key string, options ...TableOption) *dynamodb.CreateTableInput {
	in := &dynamodb.CreateTableInput{TableName: new(TableName()), BillingMode: types.BillingModePayPerRequest}
	in.KeySchema = defineKey(in, key)
	for _, option := range options {
		option(in)
	}
	return in
}

// GSI adds a global index. The projection is ALL when left out, or "KEYS_ONLY", or the attributes to include.
func GSI(name, key string, projection ...string) TableOption {
	return func(in *dynamodb.CreateTableInput) {
		in.GlobalSecondaryIndexes = append(in.GlobalSecondaryIndexes, types.GlobalSecondaryIndex{
			IndexName: &name, KeySchema: defineKey(in, key), Projection: project(projection),
		})
	}
}

// LSI adds a local index. The key names the table's partition key too, and the projection is as for GSI.
func LSI(name, key string, projection ...string) TableOption {
	return func(in *dynamodb.CreateTableInput) {
		in.LocalSecondaryIndexes = append(in.LocalSecondaryIndexes, types.LocalSecondaryIndex{
			IndexName: &name, KeySchema: defineKey(in, key), Projection: project(projection),
		})
	}
}

// Tag adds a tag.
func Tag(key, value string) TableOption {
	return func(in *dynamodb.CreateTableInput) { in.Tags = append(in.Tags, types.Tag{Key: &key, Value: &value}) }
}

// defineKey parses a key and adds its new attributes to the definition.
func defineKey(in *dynamodb.CreateTableInput, key string) []types.KeySchemaElement {
	var schema []types.KeySchemaElement
	role := types.KeyTypeHash
	for half := range strings.FieldsSeq(key) {
		for attribute := range strings.SplitSeq(half, ",") {
			name, kind, _ := strings.Cut(attribute, ":")
			schema = append(schema, types.KeySchemaElement{AttributeName: &name, KeyType: role})
			same := func(d types.AttributeDefinition) bool { return *d.AttributeName == name }
			if !slices.ContainsFunc(in.AttributeDefinitions, same) {
				in.AttributeDefinitions = append(in.AttributeDefinitions, types.AttributeDefinition{
					AttributeName: &name, AttributeType: types.ScalarAttributeType(kind),
				})
			}
		}
		role = types.KeyTypeRange
	}
	return schema
}

func project(projection []string) *types.Projection {
	switch {
	case len(projection) == 0:
		return &types.Projection{ProjectionType: types.ProjectionTypeAll}
	case projection[0] == string(types.ProjectionTypeKeysOnly):
		return &types.Projection{ProjectionType: types.ProjectionTypeKeysOnly}
	default:
		return &types.Projection{ProjectionType: types.ProjectionTypeInclude, NonKeyAttributes: projection}
	}
}
