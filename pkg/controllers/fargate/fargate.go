// Package fargate reconciles FargateProfiles with EKS, which creates or deletes only one profile at a time. The pure function
// decide gives the next step for a profile, and reconcile carries it out.
package fargate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-base/featuregate"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/owned"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

// +kubebuilder:rbac:groups=fleetwright.sh,resources=fargateprofiles,verbs=get;patch
// +kubebuilder:rbac:groups=fleetwright.sh,resources=fargateprofiles/status,verbs=patch

type controller struct {
	loop.Env
	cloud   cloud.Fargate
	gates   featuregate.FeatureGate
	polling owned.Polling
}

// New returns the loop for Fargate profiles. It calls the provider only if their gate is on.
func New(env loop.Env, provider cloud.Fargate, gates featuregate.FeatureGate) loop.Loop {
	c := &controller{Env: env, cloud: provider, gates: gates}
	return loop.Loop{Name: "fargate", Wakes: state.Other, Pause: 300 * time.Millisecond, Pass: c.pass}
}

// observedProfile is a profile, and what EKS has under its name.
type observedProfile struct {
	profile *v1alpha1.FargateProfile
	found   *cloud.FargateProfile
	err     error
}

func (c *controller) pass(ctx context.Context) (loop.Result, error) {
	snapshot := c.Snapshot()
	// A deleted one without our finalizer has been released, or a user means its profile to stay.
	profiles := lo.Filter(snapshot.FargateProfiles, func(p *v1alpha1.FargateProfile, _ int) bool {
		return p.DeletionTimestamp == nil || controllerutil.ContainsFinalizer(p, v1alpha1.Finalizer)
	})
	if !c.gates.Enabled(settings.FargateProfiles) {
		return loop.Result{}, loop.Do(ctx, profiles, func(profile *v1alpha1.FargateProfile) error {
			return c.save(ctx, profile, *profile.Status.DeepCopy(), owned.GateOff(settings.FargateProfiles, "nothing is done in AWS"))
		})
	}
	if len(profiles) == 0 {
		return loop.Result{}, nil
	}
	generations := lo.Associate(profiles, func(p *v1alpha1.FargateProfile) (types.UID, int64) { return p.UID, p.Generation })
	if wait := c.polling.Remaining(fmt.Sprint(generations), snapshot.Now); wait > 0 {
		return loop.RequeueAfter(wait), nil
	}
	err := c.reconcileAll(ctx, profiles)
	return loop.RequeueAfter(c.polling.Next(c.Clock.Now())), err
}

// reconcileAll serves deletions first, since they may make room under the quota.
func (c *controller) reconcileAll(ctx context.Context, profiles []*v1alpha1.FargateProfile) error {
	ctx, cancel := context.WithTimeout(ctx, instances.CallTimeout)
	defer cancel()
	var busyWith string
	going, staying := lo.FilterReject(profiles, func(p *v1alpha1.FargateProfile, _ int) bool { return p.DeletionTimestamp != nil })
	items := lo.Map(append(going, staying...), func(profile *v1alpha1.FargateProfile, _ int) observedProfile {
		found, err := c.cloud.FargateProfile(ctx, profile.Name, profile.Owner())
		if state := lo.FromPtr(found).State; state == cloud.Creating || state == cloud.Deleting {
			busyWith = profile.Name
		}
		return observedProfile{profile, found, err}
	})
	var errs []error
	for _, it := range items {
		if err := loop.IgnoreGone(c.reconcile(ctx, it, &busyWith)); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", it.profile.Owner(), err))
		}
	}
	return errors.Join(errs...)
}

// reconcile takes one step for a profile. If that makes EKS busy, it sets busyWith to the profile's name.
func (c *controller) reconcile(ctx context.Context, it observedProfile, busyWith *string) (err error) {
	profile, deleting := it.profile, it.profile.DeletionTimestamp != nil
	if it.err != nil && (!deleting || !errors.Is(it.err, cloud.ErrNotOwned)) {
		return errors.Join(owned.IfTransient(it.err), c.save(ctx, profile, *profile.Status.DeepCopy(), owned.ErrorCondition(it.err)))
	}
	if !deleting {
		profile, err = loop.AddFinalizer(ctx, c.Client, profile)
		if err != nil {
			return err
		}
	}
	next := decide(profile, it.found, *busyWith, c.Clock.Now())
	err = c.apply(ctx, profile, it.found, &next)
	switch {
	case err != nil:
		next.ready = owned.ErrorCondition(err)
	case next.action == release:
		return loop.RemoveFinalizer(ctx, c.Client, profile)
	case next.action == create, next.action == remove:
		*busyWith = profile.Name
	}
	return errors.Join(owned.IfTransient(err), c.save(ctx, profile, next.status, next.ready))
}

func (c *controller) apply(ctx context.Context, profile *v1alpha1.FargateProfile, found *cloud.FargateProfile, next *step) error {
	role := owned.Role{
		Cloud: c.cloud, Gates: c.gates, Specified: profile.Spec.Role, Field: "spec.role", Purpose: cloud.FargateRole,
		Owner: cloud.RoleOwner{Name: profile.Owner(), UID: profile.UID, RoleARN: profile.Status.RoleARN},
	}
	var err error
	switch next.action {
	case wait:
		return nil
	case release:
		return owned.IgnoreUnlisted(c.Events, profile, true, role.Release(ctx))
	case remove:
		return c.cloud.DeleteFargateProfile(ctx, profile.Name)
	case create:
		err = c.create(ctx, profile, role)
	case tag:
		err = c.cloud.TagEKS(ctx, found.ARN, owned.TagChange(found.Tags, profile.Spec.Tags, profile.Status.TagKeys))
	}
	if err == nil {
		next.status.TagKeys = owned.TagKeys(profile.Spec.Tags)
	}
	return err
}

func (c *controller) create(ctx context.Context, profile *v1alpha1.FargateProfile, role owned.Role) error {
	subnets, err := c.cloud.PrivateSubnets(ctx, profile.Spec.SubnetSelectorTerms)
	if err != nil {
		return err
	}
	arn, err := role.ARN(ctx)
	if err != nil {
		return err
	}
	return c.cloud.CreateFargateProfile(ctx, profile, arn, subnets)
}

func (c *controller) save(
	ctx context.Context, profile *v1alpha1.FargateProfile, status v1alpha1.FargateProfileStatus, ready metav1.Condition,
) error {
	owned.Set(&status.Conditions, v1alpha1.ConditionReady, ready, profile.Generation, c.Clock.Now())
	saved, err := loop.PatchStatus(ctx, c.Client, profile, func(p *v1alpha1.FargateProfile) { p.Status = status })
	if saved != profile && c.gates.Enabled(settings.FargateProfiles) {
		c.polling.NoteChange(c.Clock.Now())
	}
	return err
}
