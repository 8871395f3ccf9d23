package machines

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

const (
	firstBackoff   = 10 * time.Second
	longestBackoff = 10 * time.Minute
)

// BackOff pauses a Provisioner's launches after AWS has refused one, for twice as long as the last time. A refusal costs
// nothing, so the pauses are far shorter than those of pkg/backoff. A Machine that was created before the last pause ended
// belongs to an attempt that has already been counted, and changes nothing.
func BackOff(provisioner *v1alpha1.Provisioner, failed *v1alpha1.Machine, message string, now time.Time) {
	var failures int32
	if last := provisioner.Status.Backoff; last != nil {
		if failed.CreationTimestamp.Before(&last.Until) {
			return
		}
		failures = last.Failures
	}
	pause := min(firstBackoff<<min(failures, 10), longestBackoff)
	provisioner.Status.Backoff = &v1alpha1.Backoff{Failures: failures + 1, Until: metav1.NewTime(now.Add(pause)), Message: message}
}
