package bench

import (
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// sdkClient makes a worker's point operations through the AWS SDK.
type sdkClient struct {
	w    *worker
	api  *dynamodb.Client
	item map[string]types.AttributeValue // of which each put replaces what varies
}

func newSDKClient(w *worker) (*sdkClient, error) {
	template, err := attributevalue.UnmarshalMapJSON(w.data.appendItem(nil, 0, firstVersion))
	// A hidden retry could apply an update twice.
	api := dynamodb.New(w.table.Server.DynamoDB.Options(), func(o *dynamodb.Options) { o.Retryer = aws.NopRetryer{} })
	return &sdkClient{w, api, template}, err
}

func sdkString(text []byte) types.AttributeValue {
	return &types.AttributeValueMemberS{Value: string(text)}
}

func sdkKey(id int) map[string]types.AttributeValue {
	return map[string]types.AttributeValue{"pk": sdkString(appendPK(nil, id)), "sk": sdkString(appendSK(nil, id))}
}

func (c *sdkClient) get(id int) error {
	reply, err := c.api.GetItem(c.w.ctx, &dynamodb.GetItemInput{TableName: &c.w.table.name, Key: sdkKey(id), ConsistentRead: new(true)})
	if err != nil {
		return err
	}
	if len(reply.Item) != len(c.item) {
		return fmt.Errorf("wanted %d attributes in the item %s, got %d", len(c.item), appendKey(nil, id), len(reply.Item))
	}
	if !c.w.sampled() {
		return nil
	}
	text, err := attributevalue.MarshalMapJSON(reply.Item)
	if err != nil {
		return err
	}
	_, err = c.w.data.readOnly(fmt.Appendf(nil, `{"Item":%s}`, text), id)
	return err
}

func (c *sdkClient) put(r row) error {
	c.item["pk"], c.item["sk"] = sdkString(appendPK(nil, r.id)), sdkString(appendSK(nil, r.id))
	c.item["g"], c.item["h"] = sdkString(appendG(nil, r.id)), sdkString(appendH(nil, r.id))
	c.item["v"] = &types.AttributeValueMemberN{Value: strconv.FormatInt(r.version, 10)}
	if padding := c.w.data.padding(r.id); len(padding) > 0 {
		c.item["note"] = sdkString(padding)
	}
	_, err := c.api.PutItem(c.w.ctx, &dynamodb.PutItemInput{TableName: &c.w.table.name, Item: c.item})
	return err
}

func (c *sdkClient) update(id int) error {
	_, err := c.api.UpdateItem(c.w.ctx, &dynamodb.UpdateItemInput{
		TableName:                 &c.w.table.name,
		Key:                       sdkKey(id),
		UpdateExpression:          new(updateExpression),
		ConditionExpression:       new(updateCondition),
		ExpressionAttributeValues: map[string]types.AttributeValue{":one": &types.AttributeValueMemberN{Value: "1"}},
	})
	return err
}
