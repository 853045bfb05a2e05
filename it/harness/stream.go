package harness

import (
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	streamtypes "github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
)

// NewAndOld is the stream view from which a Follower can rebuild a table.
const NewAndOld = types.StreamViewTypeNewAndOldImages

// Stream enables a table's stream.
func Stream(view types.StreamViewType) TableOption {
	return func(in *dynamodb.CreateTableInput) { in.StreamSpecification = streamSpecification(view) }
}

func streamSpecification(view types.StreamViewType) *types.StreamSpecification {
	return &types.StreamSpecification{StreamEnabled: new(view != ""), StreamViewType: view}
}

// SetStream enables a stream with the given view, or disables it if that is empty.
func (tb *Table) SetStream(view types.StreamViewType) {
	t := tb.client.t
	t.Helper()
	_, err := tb.client.UpdateTable(t.Context(), &dynamodb.UpdateTableInput{TableName: tb.Name, StreamSpecification: streamSpecification(view)})
	must(t, err)
}

// SetTTL enables or disables time to live.
func (tb *Table) SetTTL(attribute string, enabled bool) {
	t := tb.client.t
	t.Helper()
	_, err := tb.client.UpdateTimeToLive(t.Context(), &dynamodb.UpdateTimeToLiveInput{
		TableName: tb.Name, TimeToLiveSpecification: &types.TimeToLiveSpecification{AttributeName: &attribute, Enabled: &enabled},
	})
	must(t, err)
}

// Image turns a record's keys or image into an Item.
func Image(image map[string]streamtypes.AttributeValue) Item {
	if image == nil {
		return nil
	}
	item, _ := attributevalue.FromDynamoDBStreamsMap(image) // It fails only for types that do not exist.
	return item
}
