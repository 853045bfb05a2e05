package cli

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"syscall"

	"github.com/millrace-db/millrace/internal/client"
)

// Scripts depend on these numbers.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitDenied      = 4
	exitInUse       = 5
	exitDamaged     = 6
	exitUnchecked   = 7
	exitInterrupted = 130
)

const exitCodes = `Exit codes: 0 done, 1 failed, 2 wrong usage, 3 server unreachable, 4 credentials refused, 5 port or directory in use, 6 damage found, 7 not all checked, 130 interrupted.`

// usageError is a mistake in the flags that the parser cannot see.
type usageError string

func (e usageError) Error() string { return string(e) }

// verdict is the failure of a command that did its job and found something wrong.
type verdict struct {
	code int
	text string
}

func (v verdict) Error() string { return v.text }

// exitCode classifies the error of a command that ran under ctx.
func exitCode(ctx context.Context, err error) int {
	is := func(causes ...error) bool {
		return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
	}
	_, misused := errors.AsType[usageError](err)
	_, nameless := errors.AsType[*net.DNSError](err)
	refusal, refused := errors.AsType[*client.Error](err)
	found, judged := errors.AsType[verdict](err)
	switch {
	case judged:
		return found.code
	case ctx.Err() != nil && is(context.Canceled, context.Cause(ctx)):
		return exitInterrupted
	case misused:
		return exitUsage
	case nameless || is(syscall.ECONNREFUSED, syscall.EHOSTUNREACH, syscall.ENETUNREACH):
		return exitUnreachable
	case client.IsCredentialFault(err) || client.Code(err) == "AccessDeniedException" || refused && refusal.Status == http.StatusUnauthorized:
		return exitDenied
	case is(syscall.EADDRINUSE, syscall.EBUSY):
		return exitInUse
	}
	return exitFailed
}
