// Package calls holds what every call to AWS has in common: pacing, metrics, paging and the reading of errors.
package calls

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/fleetwright/fleetwright/pkg/internal/version"
	"github.com/fleetwright/fleetwright/pkg/metrics"
)

// attemptTimeout ends a request that hangs, which the SDK would wait for without end.
const attemptTimeout = time.Minute

// Configure returns a copy of the configuration whose clients record metrics and send our user agent. Unless unpaced is
// true, they also share one set of rate limits.
func Configure(config aws.Config, registry *metrics.Registry, unpaced bool) aws.Config {
	each := &attempts{
		count: registry.Counter("aws_requests_total",
			"Requests to AWS, retries included. The result is success, AWS's error code, or no_reply.", "service", "operation", "result"),
		duration: registry.Histogram("aws_request_duration_seconds", "Time that AWS took to answer a request.",
			[]float64{.05, .1, .25, .5, 1, 2.5, 5, 10, 30}, "service", "operation"),
	}
	if unpaced {
		config.Retryer = retryAtOnce
	} else {
		each.pacer = newPacer()
	}
	config.APIOptions = append(slices.Clone(config.APIOptions),
		awsmiddleware.AddUserAgentKeyValue("fleetwright", version.String()),
		func(stack *middleware.Stack) error {
			// After the retry step, so that each attempt is seen. Before signing, so that a wait cannot let a signature
			// expire.
			return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("Fleetwright", each.handle), "Retry", middleware.After)
		})
	return config
}

func retryAtOnce() aws.Retryer {
	return retry.NewStandard(func(options *retry.StandardOptions) {
		options.RateLimiter = ratelimit.None
		options.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
	})
}

type attempts struct {
	pacer    *pacer
	count    *prometheus.CounterVec
	duration *prometheus.HistogramVec
}

func (a *attempts) handle(
	ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
) (middleware.FinalizeOutput, middleware.Metadata, error) {
	service, operation := awsmiddleware.GetServiceID(ctx), awsmiddleware.GetOperationName(ctx)
	if a.pacer != nil {
		if err := a.pacer.limiter(service, operation).Wait(ctx); err != nil {
			return middleware.FinalizeOutput{}, middleware.Metadata{}, err
		}
	}
	in.Request = withPlainBody(in.Request.(*smithyhttp.Request))
	timeout, stated := ctx.Value(timeoutKey{}).(time.Duration)
	if !stated {
		timeout = attemptTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	start := time.Now()
	out, metadata, err := next.HandleFinalize(ctx, in)
	result := "success"
	if err != nil {
		result = cmp.Or(Code(err), "no_reply")
	}
	a.count.WithLabelValues(service, operation, result).Inc()
	a.duration.WithLabelValues(service, operation).Observe(time.Since(start).Seconds())
	if stated && cannotConnect(err) {
		err = finalError{err}
	}
	return out, metadata, err
}

// withPlainBody hides the body's WriteTo. The SDK closes the body once a reply begins, and from then on its WriteTo
// fails. If net/http makes its last read that late, it takes the failure for a broken request and cuts off the reply.
func withPlainBody(request *smithyhttp.Request) *smithyhttp.Request {
	if body, seekable := request.GetStream().(io.ReadSeeker); seekable {
		if plain, err := request.SetStream(struct{ io.ReadSeeker }{body}); err == nil {
			return plain
		}
	}
	return request
}

type timeoutKey struct{}

// WithRequestTimeout is for calls to an endpoint that may be unreachable, where a request would hang. The timeout
// applies to each request, such as one page of a listing. A request that times out or cannot connect is not retried.
func WithRequestTimeout(ctx context.Context, timeout time.Duration) context.Context {
	return context.WithValue(ctx, timeoutKey{}, timeout)
}

// finalError is one that the SDK does not retry.
type finalError struct{ error }

func (finalError) RetryableError() bool { return false }

func (e finalError) Unwrap() error { return e.error }

func cannotConnect(err error) bool {
	failure, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork && failure.Op == "dial"
}
