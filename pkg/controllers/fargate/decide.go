package fargate

import (
	"cmp"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/owned"
)

type action int

const (
	wait action = iota
	create
	tag
	remove
	// release deletes the role, and lets the object go.
	release
)

// step is what to do about one profile, and what its status says if that succeeds.
type step struct {
	action action
	status v1alpha1.FargateProfileStatus
	ready  metav1.Condition
}

// decide compares a profile with what EKS has, which may be nil. busyWith names the profile that EKS is changing, if any.
func decide(profile *v1alpha1.FargateProfile, found *cloud.FargateProfile, busyWith string, now time.Time) step {
	has, s := lo.FromPtr(found), step{status: *profile.Status.DeepCopy()}
	s.status.State = string(has.State)
	s.status.ARN = has.ARN
	s.status.Subnets = has.Subnets
	s.status.RoleARN = cmp.Or(has.RoleARN, s.status.RoleARN) // The role outlasts the profile.
	deleting := owned.False("Deleting", "")
	switch {
	case found == nil && profile.DeletionTimestamp != nil:
		s.action = release
	case found == nil:
		s.action = create
		s.ready = owned.False("Creating", "")
		s.status.Attempt = &v1alpha1.Attempt{Generation: profile.Generation}
	case has.State == cloud.Creating:
		s.ready = owned.False("Creating", "")
	case has.State == cloud.Deleting:
		s.ready = deleting
		s.status.Attempt = nil
	case has.State == cloud.DeleteFailed:
		s.status.Attempt = owned.Failed(s.status.Attempt, profile.Generation, has.Issues, now)
		s.ready = owned.False("DeleteFailed", has.Issues)
		if now.Sub(s.status.Attempt.FailedAt.Time) >= owned.DeleteAgainAfter {
			s.action = remove
		}
	case profile.DeletionTimestamp != nil:
		s.action = remove
		s.ready = deleting
		s.status.Attempt = nil
	case has.State == cloud.CreateFailed:
		s.status.Attempt = owned.Failed(s.status.Attempt, profile.Generation, has.Issues, now)
		s.ready = owned.False("CreateFailed", has.Issues)
		if owned.MayRetry(s.status.Attempt, profile.Generation, now) {
			s.action = remove
		}
	default:
		s.action = tag
		s.status.Attempt = nil
		s.ready = owned.True("Ready", "")
		if has.Issues != "" {
			s.ready = owned.False("Degraded", has.Issues)
		}
	}
	if busyWith != "" && (s.action == create || s.action == remove) {
		s.action = wait
		s.ready = owned.False("Waiting", "EKS changes one profile at a time, and is busy with "+busyWith)
	}
	return s
}
