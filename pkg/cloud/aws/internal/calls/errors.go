package calls

import (
	"errors"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Code returns AWS's code for an error, or "" if AWS did not answer.
func Code(err error) string {
	if answer, answered := errors.AsType[smithy.APIError](err); answered {
		return answer.ErrorCode()
	}
	return ""
}

// Message returns AWS's own words for an error, which hold no request id and so do not change between calls.
func Message(err error) string {
	if answer, answered := errors.AsType[smithy.APIError](err); answered {
		return answer.ErrorMessage()
	}
	return err.Error()
}

// IsThrottle reports whether an error code means that a call was turned away for its rate.
func IsThrottle(code string) bool {
	_, listed := retry.DefaultThrottleErrorCodes[code]
	return listed
}

// Refused reports whether AWS received the last attempt of a call and rejected it. It is false for throttling. It is
// also false after a server error or a lost reply, when the call may have taken effect.
func Refused(err error) bool {
	reply, replied := errors.AsType[*smithyhttp.ResponseError](err)
	if !replied || Code(err) == "" || IsThrottle(Code(err)) || strings.HasPrefix(Code(err), "RequestTimeout") {
		return false
	}
	status := reply.HTTPStatusCode()
	return status >= http.StatusBadRequest && status < http.StatusInternalServerError
}

// Unanswered reports whether a call failed without any reply from AWS.
func Unanswered(err error) bool { return err != nil && Code(err) == "" }

// Denied reports whether IAM forbade a call.
func Denied(err error) bool {
	return Code(err) == "UnauthorizedOperation" || strings.HasPrefix(Code(err), "AccessDenied")
}
