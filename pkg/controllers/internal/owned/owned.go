// Package owned is shared by the loops whose objects own AWS resources: provisioner, pools and fargate. It has their rules for
// retries, tags, IAM roles and conditions.
package owned

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
)

const (
	// retryAfter is how long a failed creation or update stands without an edit. Each try may disturb pods.
	retryAfter = 30 * time.Minute
	// DeleteAgainAfter is how long a failed deletion is shown before it is tried again.
	DeleteAgainAfter = 15 * time.Second

	shortestPoll = time.Second
	longestPoll  = 15 * time.Second
)

// PollAfter returns the delay until the next poll of AWS, which grows with the time since the last change.
func PollAfter(quiet time.Duration) time.Duration {
	return lo.Clamp(quiet/5, shortestPoll, longestPoll)
}

// MayRetry reports whether nothing failed, or else an edit or the passing of time calls for another attempt.
func MayRetry(attempt *v1alpha1.Attempt, generation int64, now time.Time) bool {
	return attempt == nil || attempt.FailedAt == nil || attempt.Generation != generation || now.Sub(attempt.FailedAt.Time) >= retryAfter
}

// Failed returns the attempt, marked as failed. Without a record of it, it counts as the present generation's.
func Failed(attempt *v1alpha1.Attempt, generation int64, message string, now time.Time) *v1alpha1.Attempt {
	failed := lo.FromPtrOr(attempt, v1alpha1.Attempt{Generation: generation})
	if failed.FailedAt == nil {
		failed.FailedAt = new(metav1.NewTime(now))
	}
	failed.Message = message
	return &failed
}

// TagChange returns what makes a resource's tags follow the spec. It removes only keys that once came from there.
func TagChange(has, wanted map[string]string, applied []string) cloud.TagChange {
	return cloud.TagChange{
		Set:    lo.OmitBy(wanted, func(key, value string) bool { return lo.HasKey(has, key) && has[key] == value }),
		Remove: lo.Filter(applied, func(key string, _ int) bool { return lo.HasKey(has, key) && !lo.HasKey(wanted, key) }),
	}
}

// TagKeys returns what a status records of the tags that were applied.
func TagKeys(tags map[string]string) []string { return slices.Sorted(maps.Keys(tags)) }
