package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/millrace-db/millrace/internal/item"
)

// JSON adapts a function on structs to an Operation's Serve. It uses reflection, so it is for
// operations that are off the hot path.
func JSON[Request, Response any](serve func(context.Context, *Call, *Request) (Response, error)) func(context.Context, *Call) error {
	return func(ctx context.Context, call *Call) error {
		var request *Request
		if err := decode(call.Body, &request); err != nil {
			return err
		}
		if request == nil {
			return &Exception{"SerializationException", "The request is not a JSON object"}
		}
		response, err := serve(ctx, call, request)
		if err != nil {
			return err
		}
		reply, err := json.Marshal(response)
		call.Reply.Raw(reply)
		return err
	}
}

// Decode reads a request as JSON does, for an operation that writes its own reply.
func Decode[Request any](call *Call) (request Request, err error) {
	err = decode(call.Body, &request)
	return request, err
}

func decode[Request any](body []byte, request *Request) error {
	if !utf8.Valid(body) { // encoding/json would quietly replace the bad bytes
		return &Exception{"SerializationException", "The request is not valid UTF-8"}
	}
	err := json.Unmarshal(body, request)
	if _, invalid := errors.AsType[item.Invalid](err); invalid || err == nil {
		return err
	}
	message := "The request is not valid JSON: " + err.Error()
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		message = fmt.Sprintf("Unexpected %.40s at '%s'", mismatch.Value, mismatch.Field)
	}
	return &Exception{"SerializationException", message}
}
