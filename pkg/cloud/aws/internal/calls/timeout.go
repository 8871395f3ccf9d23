package calls

import (
	"context"
	"errors"
	"net"
	"time"
)

type timeoutKey struct{}

// WithRequestTimeout is for calls to an endpoint that may be unreachable, where a request would hang. The timeout
// applies to each request, such as one page of a listing. A request that times out or cannot connect is not retried.
func WithRequestTimeout(ctx context.Context, timeout time.Duration) context.Context {
	return context.WithValue(ctx, timeoutKey{}, timeout)
}

func timeoutOf(ctx context.Context) (timeout time.Duration, stated bool) {
	if timeout, stated = ctx.Value(timeoutKey{}).(time.Duration); stated {
		return timeout, true
	}
	return attemptTimeout, false
}

// Unanswered reports whether a call failed without any reply from AWS.
func Unanswered(err error) bool { return err != nil && Code(err) == "" }

// finalError is one that the SDK does not retry.
type finalError struct{ error }

func (finalError) RetryableError() bool { return false }

func (e finalError) Unwrap() error { return e.error }

func cannotConnect(err error) bool {
	failure, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork && failure.Op == "dial"
}
