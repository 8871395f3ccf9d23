package launch

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

// failureResponse is what to do about the failures in a reply from EC2, for the members that got no instance and for later
// launches.
type failureResponse struct {
	// refused members are deleted, so that their pods are planned again. Others join a new batch.
	refused         bool
	reason, message string
	// shortages have no expiry yet.
	shortages []cluster.Shortage
	// exhausted are the shortages in which EC2 had no capacity.
	exhausted []cluster.Shortage
	overQuota []cluster.QuotaRefusal
	// pause is set when nothing will launch under this Provisioner until a user has acted.
	pause bool
}

func classifyFailures(spec v1alpha1.MachineSpec, outcome cloud.Outcome) failureResponse {
	result := failureResponse{reason: reasonRetrying}
	for _, failure := range outcome.Failures {
		transient := failure.Kind == cloud.Transient || failure.Kind == cloud.TemplateMissing
		// A reply that launched something disproves a failure that would reach everything.
		pause := stopsProvisioner(failure) && len(outcome.Instances) == 0
		if !result.refused || (pause && !result.pause) {
			result.message = describe(failure)
			result.reason = string(failure.Kind)
			if transient {
				result.reason = reasonRetrying
			}
		}
		result.refused = result.refused || !transient
		result.pause = result.pause || pause
		if !transient && !stopsProvisioner(failure) {
			result.addShortage(spec, failure)
		}
	}
	return result
}

// addShortage records a failure that the next plan can avoid.
func (r *failureResponse) addShortage(spec v1alpha1.MachineSpec, failure cloud.Failure) {
	shortage := cluster.Shortage{Scope: failure.Scope, Reason: failure.Code}
	if tenancy := v1alpha1.TenancyOf(spec.Labels); tenancy == v1alpha1.TenancyDedicated && failure.Scope.InstanceType != "" {
		shortage.Scope.Tenancy = tenancy // A type that has no dedicated capacity may well have shared.
	}
	switch {
	case spec.CapacityReservation != "" && (failure.Kind == cloud.NoCapacity || failure.VCPUQuota):
		shortage.Scope = cluster.Scope{Reservation: spec.CapacityReservation}
	case failure.VCPUQuota:
		r.overQuota = append(r.overQuota, cluster.QuotaRefusal{
			CapacityType: spec.CapacityType, InstanceType: failure.Scope.InstanceType, Size: failure.QuotaSize, Reason: failure.Code,
		})
		return
	case failure.Kind == cloud.NoCapacity:
		r.exhausted = append(r.exhausted, shortage)
	}
	r.shortages = append(r.shortages, shortage)
}

// stopsProvisioner reports whether a user must act before anything can be launched. A failure of only spot, one type or one
// subnet is a shortage instead, since the next plan can avoid it.
func stopsProvisioner(failure cloud.Failure) bool {
	scope := failure.Scope
	return (failure.Kind == cloud.Unauthorized || failure.Kind == cloud.Misconfigured) &&
		scope.InstanceType == "" && scope.Subnet == "" && (scope.CapacityType == "" || scope.CapacityType == v1alpha1.OnDemand)
}

func describe(failure cloud.Failure) string {
	return fmt.Sprintf("%s: %s", failure.Code, failure.Message)
}

// handleFailures acts on a reply's failures. It comes before any member is deleted, so that the next plan knows of them.
func (l *launcher) handleFailures(
	ctx context.Context, snapshot *cluster.Snapshot, leader *v1alpha1.Machine, outcome cloud.Outcome,
) failureResponse {
	result := classifyFailures(leader.Spec, outcome)
	now, ttl := l.Clock.Now(), l.Settings().ShortageTTL
	provisioner := instances.Provisioner(snapshot, leader)
	for _, shortage := range result.shortages {
		// A placement group runs out of capacity long before its zone does.
		if lo.FromPtr(provisioner).Status.PlacementGroup != nil && slices.Contains(result.exhausted, shortage) {
			shortage.Scope.Provisioner = leader.Spec.Provisioner
		}
		shortage.Until = now.Add(ttl)
		l.State.AddShortage(shortage)
	}
	l.State.AddQuotaRefusals(result.overQuota, now, ttl)
	// A batch that was filled says nothing about the offerings that it did not try.
	if batch := leader.Status.Batch; batch != nil && len(outcome.Instances) < int(batch.Size) {
		l.State.InferShortage(leader.Spec.Provisioner, result.exhausted, now, ttl)
	}
	for _, failure := range lo.UniqBy(outcome.Failures, func(f cloud.Failure) string { return f.Code }) {
		l.failures.WithLabelValues(string(failure.Kind), failure.Code).Inc()
		l.Log.Info("AWS refused a launch", "provisioner", leader.Spec.Provisioner, "code", failure.Code, "message", failure.Message)
		if provisioner != nil {
			l.Events.Event(provisioner, corev1.EventTypeWarning, string(failure.Kind), truncate(describe(failure)))
		}
	}
	if result.pause && provisioner != nil {
		l.backOff(ctx, provisioner, leader, result.message)
	}
	return result
}

// backOff only logs its error, because the batch must still be completed, and the next failure tries again.
func (l *launcher) backOff(ctx context.Context, provisioner *v1alpha1.Provisioner, failed *v1alpha1.Machine, message string) {
	if _, err := loop.PatchStatusWithRetry(ctx, l.Env, provisioner, writeAttempts, func(p *v1alpha1.Provisioner) {
		machines.BackOff(p, failed, truncate(message), l.Clock.Now())
	}); err != nil {
		l.Log.Error(err, "Could not pause a Provisioner's launches", "provisioner", provisioner.Name)
	}
}

// truncate shortens AWS's longest messages, such as an encoded authorization failure.
func truncate(message string) string {
	return lo.Ellipsis(message, 1000)
}
