package client

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/aws/smithy-go"
)

const maxErrorSize = 16 << 10

// Error is a server's refusal.
type Error struct {
	Status  int
	Code    string // such as "ValidationException"; empty if the reply named none
	Message string
}

func (e *Error) Error() string { return e.Message }

// ErrorCode returns Code, under the name by which the AWS SDK looks for it.
func (e *Error) ErrorCode() string { return e.Code }

// HTTPStatusCode returns Status, under the name by which the AWS SDK looks for it.
func (e *Error) HTTPStatusCode() int { return e.Status }

// ParseError reads an error reply, which is DynamoDB's JSON or plain text.
func ParseError(status int, body []byte) *Error {
	var reply struct {
		Type    string `json:"__type"`
		Message string
	}
	if json.Unmarshal(body, &reply) != nil {
		reply.Message = strings.TrimSpace(string(body))
	}
	code := reply.Type[strings.LastIndexByte(reply.Type, '#')+1:]
	return &Error{status, code, cmp.Or(reply.Message, code, http.StatusText(status))}
}

// Code returns the name of the exception behind an error of Call or of the SDK, or "".
func Code(err error) string {
	var coded interface{ ErrorCode() string }
	if errors.As(err, &coded) {
		return coded.ErrorCode()
	}
	return ""
}

// TurnedAway reports whether an error is a healthy server's way to say "try again".
func TurnedAway(err error) bool {
	if err == nil {
		return false
	}
	switch Code(err) {
	case "ThrottlingException", "ProvisionedThroughputExceededException", "RequestLimitExceeded", "TransactionConflictException":
		return true
	case "TransactionCanceledException":
		return strings.Contains(err.Error(), "TransactionConflict")
	}
	return false
}

// Explain rewords an error of Call or of the SDK for a person. Nil stays nil.
func (c *Client) Explain(err error) error {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%s: %w; set AWS_CA_BUNDLE to the PEM file of the authority that signed the certificate", c.URL, untrusted)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
		return fmt.Errorf("cannot reach %s (%w); check the address, or start a server there with `millrace serve`", c.URL, network.Err)
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		err = &Error{Code: refusal.ErrorCode(), Message: cmp.Or(refusal.ErrorMessage(), refusal.ErrorCode())}
	}
	refusal, ok := errors.AsType[*Error](err)
	switch {
	case !ok:
		return err
	case refusal.Status == http.StatusUnauthorized || IsCredentialFault(err):
		return fmt.Errorf("%s refused the credentials (%w); set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, to a key that it knows", c.URL, err)
	case refusal.Status == http.StatusNotFound && refusal.Code == "":
		return fmt.Errorf("%w; check that %s is a Millrace server of this version", err, c.URL)
	case refusal.Status == http.StatusServiceUnavailable:
		return fmt.Errorf("%s cannot answer now: %w; try again, or see its log", c.URL, err)
	}
	return err
}

// IsCredentialFault reports whether a server refused a request's key or signature.
func IsCredentialFault(err error) bool { return credentialFaults[Code(err)] }

var credentialFaults = map[string]bool{
	"UnrecognizedClientException":         true,
	"InvalidSignatureException":           true,
	"IncompleteSignatureException":        true,
	"MissingAuthenticationTokenException": true,
}
