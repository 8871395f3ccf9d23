package owned

import (
	"context"
	"errors"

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
	// Specified is the role that the user named, if any, and Field is its path in the spec.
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
		return "", cloud.NewConfigError(r.Field, "it is not set, and the feature gate %s is off", settings.ManageIAMRoles)
	}
}

// Release deletes the role that was made, if that is allowed, and never a given one.
func (r Role) Release(ctx context.Context) error {
	if r.Specified != "" || !r.Gates.Enabled(settings.ManageIAMRoles) {
		return nil
	}
	return r.Cloud.DeleteRole(ctx, r.Owner)
}

// IgnoreUnlisted lets a deletion continue when IAM could not list the object's resources, and warns that some may be left. It
// keeps the error if the spec had us create something in IAM and IAM is reachable, so that the removal is retried.
func IgnoreUnlisted(events record.EventRecorder, object runtime.Object, madeInIAM bool, err error) error {
	unlisted, isUnlisted := errors.AsType[*cloud.IAMLookupError](err)
	if !isUnlisted || madeInIAM && !unlisted.Unreachable {
		return err
	}
	events.Event(object, corev1.EventTypeWarning, "IAMNotChecked", "Deleted without "+unlisted.Error())
	return nil
}
