package owned

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	"k8s.io/component-base/featuregate"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

// Role is the IAM role of one node group or Fargate profile.
type Role struct {
	Cloud cloud.Roles
	Gates featuregate.FeatureGate
	Owner cloud.RoleOwner
	// Specified is the user's role, and Field is where the spec would name it.
	Specified, Field string
	Purpose          cloud.RolePurpose
}

// ARN returns the given role, or else makes one.
func (r Role) ARN(ctx context.Context) (string, error) {
	switch {
	case r.Specified != "":
		return r.Cloud.RoleARN(ctx, r.Specified)
	case r.Gates.Enabled(settings.ManageIAMRoles):
		return r.Cloud.EnsureRole(ctx, r.Owner, r.Purpose)
	default:
		return "", &cloud.ConfigError{Problems: []string{fmt.Sprintf("%s is not set, and the feature gate %s is off", r.Field, settings.ManageIAMRoles)}}
	}
}

// Release deletes the role that was made, if that is allowed, and never a given one.
func (r Role) Release(ctx context.Context) error {
	if r.Specified != "" || !r.Gates.Enabled(settings.ManageIAMRoles) {
		return nil
	}
	return r.Cloud.DeleteRole(ctx, r.Owner)
}

// IgnoreUnlisted lets a deletion go on when IAM did not say what was made for the object, and warns of what may be left.
// If the spec had something made there and IAM does answer, the error stands, so that the removal is tried again.
func IgnoreUnlisted(events record.EventRecorder, object runtime.Object, madeInIAM bool, err error) error {
	unlisted, isUnlisted := errors.AsType[*cloud.UnlistedError](err)
	if !isUnlisted || madeInIAM && !unlisted.Unreachable {
		return err
	}
	events.Event(object, corev1.EventTypeWarning, "IAMNotChecked", "Deleted without "+unlisted.Error())
	return nil
}
