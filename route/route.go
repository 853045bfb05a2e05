// Package route makes the AWS SDK for Go send each request straight to the Millrace writer that owns
// its item, which saves a hop:
//
//	db := dynamodb.NewFromConfig(cfg, route.Direct)
//
// Invariants:
//  1. The map only saves time. Every service forwards what is not its own, so a request is answered
//     rightly however stale the map is.
//  2. No request waits for the map. Without one, it goes to the client's endpoint.
//  3. A request is sent again here only if no connection was made. Other failures are the SDK's to retry.
package route

import (
	"context"
	"errors"
	"net"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Direct is an option for a DynamoDB client. The writers' advertised addresses must be within the
// client's reach.
func Direct(options *dynamodb.Options) {
	owners := &directory{options: options}
	options.APIOptions = append(options.APIOptions, func(stack *middleware.Stack) error {
		var input any
		return errors.Join(
			stack.Initialize.Add(middleware.InitializeMiddlewareFunc("MillraceInput", func(
				ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
			) (middleware.InitializeOutput, middleware.Metadata, error) {
				input = in.Parameters
				return next.HandleInitialize(ctx, in)
			}), middleware.After),
			// This is inside the SDK's loop of attempts, and the signature covers the host.
			stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("MillraceRoute", func(
				ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
			) (middleware.FinalizeOutput, middleware.Metadata, error) {
				return owners.send(ctx, input, in.Request.(*smithyhttp.Request), next)
			}), "Signing", middleware.Before),
		)
	})
}

func (d *directory) send(ctx context.Context, input any, request *smithyhttp.Request, next middleware.FinalizeHandler,
) (middleware.FinalizeOutput, middleware.Metadata, error) {
	if host := d.owner(request.URL, input); host != "" {
		direct := request.Clone()
		direct.URL.Host, direct.Host = host, ""
		out, metadata, err := next.HandleFinalize(ctx, middleware.FinalizeInput{Request: direct})
		if _, failed := errors.AsType[*smithyhttp.RequestSendError](err); failed || errors.Is(ctx.Err(), context.DeadlineExceeded) {
			d.shun(host)
		}
		if network, ok := errors.AsType[*net.OpError](err); !ok || network.Op != "dial" || request.RewindStream() != nil {
			return out, metadata, err
		}
	}
	return next.HandleFinalize(ctx, middleware.FinalizeInput{Request: request})
}
