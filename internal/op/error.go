package op

import (
	"errors"
	"fmt"

	"github.com/millrace-db/millrace/internal/item"
)

// Code classifies an Error. The API maps each to one of DynamoDB's exceptions.
type Code byte

// The codes.
const (
	Internal        Code = iota // a write may or may not have happened
	Invalid                     // ValidationException
	NotFound                    // no such table or index
	InUse                       // the table exists, or is busy with another change
	LimitExceeded               // too many of something
	ConditionFailed             // Item is set if it was asked for
	Canceled                    // a transaction did not happen: see Reasons
	Conflict                    // a transaction holds the item
	TokenMismatch               // the token was used for another transaction
	TokenInProgress             // the transaction with this token is still running
	Overloaded                  // nothing happened; try again more slowly
	Unavailable                 // nothing happened; no service can answer now
	Moved                       // nothing happened; another service can answer. Never reaches users.
	Damaged                     // stored data is incomplete, so there is no right answer
)

// Error is an operation's failure in a form that travels between services.
type Error struct {
	Code    Code
	Message string
	Item    item.Item
	Reasons []Reason // one for each item of a canceled transaction
}

// Reason is one item's part in a canceled transaction: Invalid, ConditionFailed or Conflict.
type Reason struct {
	Failed  bool
	Code    Code
	Message string
	Item    item.Item
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error with a formatted message.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// AsError classifies any error that is not nil. One of unknown kind is Internal.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if invalid, ok := errors.AsType[item.Invalid](err); ok {
		return &Error{Code: Invalid, Message: string(invalid)}
	}
	return &Error{Code: Internal, Message: err.Error()}
}

// Is reports whether err has the given code.
func Is(err error, code Code) bool { return err != nil && AsError(err).Code == code }
