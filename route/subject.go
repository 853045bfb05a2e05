package route

import (
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/millrace-db/millrace/internal/item"
)

// attributes looks up a value of the item that a request is about.
type attributes func(name string) types.AttributeValue

// subject returns the table and the item that decide where a request goes. For a request with several
// items that is any one of them. The table is "" if no writer is a better choice than the endpoint.
func subject(input any) (string, attributes) {
	switch in := input.(type) {
	case *dynamodb.GetItemInput:
		return about(in.TableName, in.Key)
	case *dynamodb.PutItemInput:
		return about(in.TableName, in.Item)
	case *dynamodb.UpdateItemInput:
		return about(in.TableName, in.Key)
	case *dynamodb.DeleteItemInput:
		return about(in.TableName, in.Key)
	case *dynamodb.QueryInput:
		// Only a local index can be read consistently.
		if in.IndexName == nil || aws.ToBool(in.ConsistentRead) {
			return aws.ToString(in.TableName), func(name string) types.AttributeValue { return queried(in, name) }
		}
	case *dynamodb.BatchWriteItemInput:
		for table, writes := range in.RequestItems {
			if len(writes) > 0 && writes[0].PutRequest != nil {
				return about(&table, writes[0].PutRequest.Item)
			} else if len(writes) > 0 && writes[0].DeleteRequest != nil {
				return about(&table, writes[0].DeleteRequest.Key)
			}
		}
	case *dynamodb.TransactWriteItemsInput:
		for _, write := range in.TransactItems {
			switch {
			case write.Put != nil:
				return about(write.Put.TableName, write.Put.Item)
			case write.Update != nil:
				return about(write.Update.TableName, write.Update.Key)
			case write.Delete != nil:
				return about(write.Delete.TableName, write.Delete.Key)
			}
		}
	}
	return "", nil
}

func about(table *string, it map[string]types.AttributeValue) (string, attributes) {
	return aws.ToString(table), func(name string) types.AttributeValue { return it[name] }
}

// equality need not follow the grammar: a wrong guess costs one hop.
var equality = regexp.MustCompile(`(#?\w+)\s*=\s*(:\w+)`)

func queried(in *dynamodb.QueryInput, name string) types.AttributeValue {
	for _, term := range equality.FindAllStringSubmatch(aws.ToString(in.KeyConditionExpression), 2) {
		if term[1] == name || in.ExpressionAttributeNames[term[1]] == name {
			return in.ExpressionAttributeValues[term[2]]
		}
	}
	return nil
}

// keyValue returns nil for what cannot be a partition key.
func keyValue(value types.AttributeValue) item.Value {
	switch v := value.(type) {
	case *types.AttributeValueMemberS:
		return item.NewString(v.Value)
	case *types.AttributeValueMemberB:
		return item.NewBinary(v.Value)
	case *types.AttributeValueMemberN:
		if number, err := item.ParseNumber(v.Value); err == nil {
			return number
		}
	}
	return nil
}
