package wire

import (
	"errors"
	"fmt"
	"net/http"
)

// Error is a refusal by AWS.
type Error struct {
	Status        int
	Code, Message string
	// QueryCode is the code that SQS had before it moved to JSON.
	QueryCode string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Errorf returns an error with the status 400.
func Errorf(code, format string, args ...any) error {
	return StatusErrorf(http.StatusBadRequest, code, format, args...)
}

// StatusErrorf returns an error with another status.
func StatusErrorf(status int, code, format string, args ...any) error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// AsError finds the refusal in an error. Any other error is the simulator's own failure.
func AsError(err error) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	return &Error{Status: http.StatusInternalServerError, Code: "InternalFailure", Message: err.Error()}
}

func (e *Error) blame() string {
	if e.Status >= http.StatusInternalServerError {
		return "Receiver"
	}
	return "Sender"
}

// Throttled is the protocol's answer to too many calls.
func (p Protocol) Throttled() *Error {
	switch p {
	case EC2Query:
		return &Error{Status: http.StatusServiceUnavailable, Code: "RequestLimitExceeded", Message: "Request limit exceeded."}
	case Query:
		return &Error{Status: http.StatusBadRequest, Code: "Throttling", Message: "Rate exceeded"}
	case RESTJSON:
		return &Error{Status: http.StatusTooManyRequests, Code: "TooManyRequestsException", Message: "Too Many Requests"}
	default:
		return &Error{Status: http.StatusBadRequest, Code: "ThrottlingException", Message: "Rate exceeded"}
	}
}

// Denied is the protocol's answer to a call that IAM does not allow.
func (p Protocol) Denied(reason string) *Error {
	switch p {
	case EC2Query:
		return &Error{
			Status: http.StatusForbidden, Code: "UnauthorizedOperation",
			Message: "You are not authorized to perform this operation. " + reason,
		}
	case Query:
		return &Error{Status: http.StatusForbidden, Code: "AccessDenied", Message: reason}
	case RESTJSON:
		return &Error{Status: http.StatusForbidden, Code: "AccessDeniedException", Message: reason}
	default:
		return &Error{Status: http.StatusBadRequest, Code: "AccessDeniedException", Message: reason}
	}
}

// Invalid is the protocol's answer to a parameter that it cannot accept.
func (p Protocol) Invalid(format string, args ...any) error {
	return Errorf([...]string{
		EC2Query: "InvalidParameterValue", Query: "ValidationError", RESTJSON: "InvalidParameterException",
		JSON10: "InvalidParameterValue", JSON11: "ValidationException",
	}[p], format, args...)
}

// Internal is the protocol's answer when the service itself fails.
func (p Protocol) Internal() *Error {
	code := "InternalFailure"
	if p == EC2Query {
		code = "InternalError"
	}
	return &Error{Status: http.StatusInternalServerError, Code: code, Message: "An internal error has occurred"}
}
