package api

import (
	"cmp"
	"errors"
	"strings"

	"github.com/go-faster/jx"
	"github.com/valyala/fasthttp"

	"github.com/millrace-db/millrace/internal/auth"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
)

// The namespaces of an error's __type.
const (
	dynamoDBErrors     = "com.amazonaws.dynamodb.v20120810#"
	serviceErrors      = "com.amazon.coral.service#"
	validationErrors   = "com.amazon.coral.validate#"
	availabilityErrors = "com.amazon.coral.availability#"
)

// MaxReplyBytes ends a reply of several items. JSON can be fifty times an item's size, as with a list
// of numbers like 1e125.
const MaxReplyBytes = 32_000_000

// form is how an exception is written. The zero value suits most.
type form struct {
	namespace string
	status    int
	capital   bool // its text is under "Message", not "message"
}

var forms = map[string]form{
	"ValidationException":                  {namespace: validationErrors},
	"TransactionCanceledException":         {capital: true},
	"TransactionInProgressException":       {capital: true},
	"IdempotentParameterMismatchException": {capital: true},
	"InternalServerError":                  {status: fasthttp.StatusInternalServerError},
	"ThrottlingException":                  {namespace: availabilityErrors},
	"ServiceUnavailableException":          {namespace: availabilityErrors, status: fasthttp.StatusServiceUnavailable},
	"SerializationException":               {namespace: serviceErrors, capital: true},
	"AccessDeniedException":                {namespace: serviceErrors, capital: true},
	"UnknownOperationException":            {namespace: serviceErrors},
	"MissingAuthenticationTokenException":  {namespace: serviceErrors},
	"IncompleteSignatureException":         {namespace: serviceErrors},
	"InvalidSignatureException":            {namespace: serviceErrors},
	"UnrecognizedClientException":          {namespace: serviceErrors},
	"MalformedHttpRequestException":        {namespace: serviceErrors},
	"NotFoundException":                    {namespace: serviceErrors, status: fasthttp.StatusNotFound},
	"RequestTimeoutException":              {namespace: serviceErrors, status: fasthttp.StatusRequestTimeout},
	"RequestEntityTooLargeException":       {namespace: serviceErrors, status: fasthttp.StatusRequestEntityTooLarge},
	"RequestHeaderFieldsTooLargeException": {namespace: serviceErrors, status: fasthttp.StatusRequestHeaderFieldsTooLarge},
}

// meaning is what DynamoDB calls an op.Code: as an exception, and as one item's reason for
// canceling a transaction. The message stands in where the error has none.
type meaning struct{ exception, reason, message string }

var meanings = map[op.Code]meaning{
	op.Invalid:         {"ValidationException", "ValidationError", ""},
	op.NotFound:        {"ResourceNotFoundException", "ResourceNotFound", "Requested resource not found"},
	op.InUse:           {"ResourceInUseException", "DuplicateItem", "Attempt to change a resource which is still in use"},
	op.LimitExceeded:   {"LimitExceededException", "", ""},
	op.ConditionFailed: {"ConditionalCheckFailedException", "ConditionalCheckFailed", "The conditional request failed"},
	op.Canceled:        {"TransactionCanceledException", "", ""},
	op.Conflict:        {"TransactionConflictException", "TransactionConflict", "Transaction is ongoing for the item"},
	op.TokenMismatch:   {"IdempotentParameterMismatchException", "", "Specified idempotent token was used with different request parameters within the idempotency window"},
	op.TokenInProgress: {"TransactionInProgressException", "", "The transaction with the given request token is already in progress"},
	op.Overloaded:      {"ThrottlingException", "ThrottlingError", "Rate of requests exceeds the allowed throughput."},
	op.Unavailable:     {"ServiceUnavailableException", "", "The service is unavailable. Try again."},
	op.Moved:           {"ServiceUnavailableException", "", "The service is unavailable. Try again."},
}

// ReasonCode returns what DynamoDB calls a failure of one item among several.
func ReasonCode(code op.Code) string { return cmp.Or(meanings[code].reason, "InternalServerError") }

// failure is an error as it goes on the wire.
type failure struct {
	Exception
	item    item.Item
	reasons []op.Reason
}

func classify(err error) failure {
	if e, ok := errors.AsType[*Exception](err); ok {
		return failure{Exception: *e}
	}
	if refusal, ok := errors.AsType[*auth.Refusal](err); ok {
		return failure{Exception: Exception(*refusal)}
	}
	e := op.AsError(err)
	m := meanings[e.Code]
	f := failure{Exception{cmp.Or(m.exception, "InternalServerError"), cmp.Or(e.Message, m.message)}, e.Item, e.Reasons}
	if len(e.Reasons) > 0 {
		codes := make([]string, len(e.Reasons))
		for i, reason := range e.Reasons {
			codes[i] = reasonCode(reason)
		}
		f.Message = "Transaction cancelled, please refer cancellation reasons for specific reasons [" + strings.Join(codes, ", ") + "]"
	}
	return f
}

func reasonCode(reason op.Reason) string {
	if !reason.Failed {
		return "None"
	}
	return ReasonCode(reason.Code)
}

// fail makes err the reply.
func (x *exchange) fail(err error) result {
	f := classify(err)
	form := forms[f.Name]
	x.Reply.Reset()
	f.write(&x.Reply, form)
	x.send(cmp.Or(form.status, fasthttp.StatusBadRequest))
	switch {
	case form.status == fasthttp.StatusInternalServerError:
		x.server.failures.Do(func() { x.server.logger.Error("request failed", "error", err) })
		return failed
	case form.status == fasthttp.StatusServiceUnavailable:
		return failed
	case f.Name == "ThrottlingException":
		return throttled
	}
	return refused
}

func (f *failure) write(w *jx.Writer, form form) {
	w.RawStr(`{"__type":`)
	w.Str(cmp.Or(form.namespace, dynamoDBErrors) + f.Name)
	if len(f.reasons) > 0 {
		w.RawStr(`,"CancellationReasons":[`)
		for i, reason := range f.reasons {
			if i > 0 {
				w.Comma()
			}
			writeReason(w, reason)
		}
		w.ArrEnd()
	}
	field := `,"message":`
	if form.capital {
		field = `,"Message":`
	}
	writeDetails(w, field, f.Message, f.item)
	w.ObjEnd()
}

func writeReason(w *jx.Writer, reason op.Reason) {
	w.RawStr(`{"Code":`)
	w.Str(reasonCode(reason))
	if reason.Failed {
		message, it := cmp.Or(reason.Message, meanings[reason.Code].message), reason.Item
		if it.Exists() && len(w.Buf) > MaxReplyBytes {
			message, it = message+". Its item is left out, because those before it take more than 32 MB of JSON", nil
		}
		writeDetails(w, `,"Message":`, message, it)
	}
	w.ObjEnd()
}

func writeDetails(w *jx.Writer, field, message string, it item.Item) {
	w.RawStr(field)
	w.Str(strings.ToValidUTF8(message, "\uFFFD")) // it may quote any bytes of the request
	if it.Exists() {
		w.RawStr(`,"Item":`)
		it.WriteJSON(w)
	}
}
