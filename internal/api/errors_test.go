package api

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
)

func TestErrorBodies(t *testing.T) {
	old := item.New(item.Attribute{Name: "pk", Value: item.NewString("a")})
	cases := []struct {
		err    error
		status int
		body   string
	}{
		{fmt.Errorf("wrapped: %w", item.Invalid("bad \xff \"name\"")), 400,
			`{"__type":"com.amazon.coral.validate#ValidationException","message":"bad \ufffd \"name\""}`},
		{&op.Error{Code: op.ConditionFailed, Item: old}, 400,
			`{"__type":"com.amazonaws.dynamodb.v20120810#ConditionalCheckFailedException","message":"The conditional request failed","Item":{"pk":{"S":"a"}}}`},
		{&op.Error{Code: op.Canceled, Reasons: []op.Reason{{}, {Failed: true, Code: op.ConditionFailed, Item: old}}}, 400,
			`{"__type":"com.amazonaws.dynamodb.v20120810#TransactionCanceledException",
			"Message":"Transaction cancelled, please refer cancellation reasons for specific reasons [None, ConditionalCheckFailed]",
			"CancellationReasons":[{"Code":"None"},{"Code":"ConditionalCheckFailed","Message":"The conditional request failed","Item":{"pk":{"S":"a"}}}]}`},
		{op.Errorf(op.Overloaded, "full"), 400, `{"__type":"com.amazon.coral.availability#ThrottlingException","message":"full"}`},
		{op.Errorf(op.Unavailable, "no owner"), 503, `{"__type":"com.amazon.coral.availability#ServiceUnavailableException","message":"no owner"}`},
		{op.Errorf(op.Damaged, "frame 7 is gone"), 500, `{"__type":"com.amazonaws.dynamodb.v20120810#InternalServerError","message":"frame 7 is gone"}`},
		{errors.New("disk"), 500, `{"__type":"com.amazonaws.dynamodb.v20120810#InternalServerError","message":"disk"}`},
		{&Exception{"ExpiredIteratorException", "old"}, 400, `{"__type":"com.amazonaws.dynamodb.v20120810#ExpiredIteratorException","message":"old"}`},
	}
	fail := JSON(func(_ context.Context, _ *Call, request *struct{ Case int }) (struct{}, error) {
		return struct{}{}, cases[request.Case].err
	})
	c := start(t, Config{Operations: []Operation{operation("Fail", fail)}}).dial()
	for i, want := range cases {
		got := c.send(post("Fail", fmt.Sprintf(`{"Case":%d}`, i))).receive()
		require.JSONEq(t, want.body, got.body)
		require.Equal(t, want.status, got.status)
	}
	for _, body := range []string{"", "{", "[]", "null", `{"Case":"1"}`, `{"Case":1}x`, "{\"a\":\"\xff\"}"} {
		c.send(post("Fail", body)).receive().requireError(t, 400, "SerializationException")
	}
}
