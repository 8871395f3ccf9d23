package aws

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
)

const (
	// iamTimeout is short, because a private cluster may have no route to IAM, and calls to it then hang.
	iamTimeout = 2 * time.Second
	// iamPause is how long checks are skipped after one has gone unanswered.
	iamPause = 10 * time.Minute
)

var errIAMSilent = errors.New("IAM did not answer the last check")

// iamChecks runs the calls to IAM that only check something, and that a launch can do without.
type iamChecks struct{ pausedUntil atomic.Pointer[time.Time] }

func (c *iamChecks) run(ctx context.Context, now time.Time, call func(context.Context) error) error {
	if until := c.pausedUntil.Load(); until != nil && now.Before(*until) {
		return errIAMSilent
	}
	err := call(calls.WithRequestTimeout(ctx, iamTimeout))
	if calls.Unanswered(err) && ctx.Err() == nil {
		c.pausedUntil.Store(new(now.Add(iamPause)))
	}
	return err
}

func iamLookupError(what string, err error) error {
	return &cloud.IAMLookupError{What: what, Cause: calls.Message(err), Unreachable: calls.Unanswered(err)}
}

// iamARN names something in the cluster's account and partition.
func (c clusterInfo) iamARN(resource string) (arn.ARN, error) {
	location, err := arn.Parse(c.arn)
	if err != nil {
		return location, fmt.Errorf("reading the cluster's ARN: %w", err)
	}
	location.Service, location.Region, location.Resource = "iam", "", resource
	return location, nil
}
