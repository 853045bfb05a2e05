package api

import (
	"context"

	"github.com/millrace-db/millrace/internal/item"
)

// AsOfHeader asks a read to answer as of an earlier time.
const AsOfHeader = "X-Millrace-As-Of"

// PresentOnly makes operations refuse AsOfHeader: their answer would be taken for one from the past.
func PresentOnly(operations []Operation) []Operation {
	for i, o := range operations {
		operations[i].Serve = func(ctx context.Context, call *Call) error {
			if len(call.Header.PeekAll(AsOfHeader)) > 0 {
				return item.Invalidf("%s applies only to GetItem, Query and Scan, not to %s", AsOfHeader, operationName(o.Target))
			}
			return o.Serve(ctx, call)
		}
	}
	return operations
}
