package api

import (
	"errors"
	"fmt"
	"time"
)

// Code is the kind of an Error.
type Code string

// The error codes.
const (
	CodeInvalidRequest  Code = "invalid_request"
	CodeUnauthorized    Code = "unauthorized"
	CodeForbidden       Code = "forbidden"
	CodeTierNotAllowed  Code = "tier_not_allowed"
	CodeNotFound        Code = "not_found"
	CodeTooLarge        Code = "too_large"
	CodeTierUnsuitable  Code = "tier_unsuitable"
	CodeRateLimited     Code = "rate_limited"
	CodeQuotaExceeded   Code = "quota_exceeded"
	CodeInternal        Code = "internal"
	CodeTierUnavailable Code = "tier_unavailable"
	CodeOverloaded      Code = "overloaded"
	// CodeStoreUnavailable means that Redis is down.
	CodeStoreUnavailable Code = "store_unavailable"
	// CodeSessionUnavailable means that the node which holds a session is gone.
	CodeSessionUnavailable Code = "session_unavailable"
	// CodeWorkspaceFull means that a file doesn't fit in a session's workspace.
	CodeWorkspaceFull Code = "workspace_full"
	// CodeInstallFailed means that the packages couldn't be installed. The message has the installer's reason.
	CodeInstallFailed Code = "install_failed"
)

// Error is a refusal. Its message is meant for the caller, and names the cause and the cure.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// RetryAfter travels as the Retry-After header.
	RetryAfter time.Duration `json:"-"`
}

// ErrorReply is the body of every reply that isn't a success.
type ErrorReply struct {
	Error *Error `json:"error"`
}

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// CodeOf returns the code of the Error in err's chain, or "" if there is none.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}
