// Package owned has the rules for retries, tags and IAM roles of the loops whose objects own AWS resources: provisioner, pools and
// fargate. Its conditions serve every loop that writes the status of a user's object.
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

// Polling schedules the polls of AWS for something. They grow rarer with the time since its last change.
type Polling struct {
	summary       string
	changed, next time.Time
}

// Remaining returns how long the next poll can wait. A summary that differs from the last one is a change, and calls for a poll now.
func (p *Polling) Remaining(summary string, now time.Time) time.Duration {
	if summary == p.summary {
		return p.next.Sub(now)
	}
	p.summary, p.changed = summary, now
	return 0
}

// NoteChange makes the next polls come soon.
func (p *Polling) NoteChange(now time.Time) { p.changed = now }

// Next records a poll, and returns the delay before the next one.
func (p *Polling) Next(now time.Time) time.Duration {
	delay := lo.Clamp(now.Sub(p.changed)/5, shortestPoll, longestPoll)
	p.next = now.Add(delay)
	return delay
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
