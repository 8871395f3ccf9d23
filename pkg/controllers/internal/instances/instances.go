// Package instances holds the lookups and API writes about a Machine's instance that several loops share.
package instances

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/history"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

// CallTimeout bounds one request to the cloud provider, with its retries and its waits for the rate limit.
const CallTimeout = time.Minute

// MayBeInvisible reports whether a Machine's instance is so young that its absence from EC2 proves nothing.
func MayBeInvisible(machine *v1alpha1.Machine, now time.Time) bool {
	return now.Sub(machine.TrueSince(v1alpha1.ConditionLaunched)) < cloud.VisibilityDelay
}

// Provisioner returns a Machine's Provisioner, or nil if that has gone or the Machine belongs to a pool.
func Provisioner(snapshot *cluster.Snapshot, machine *v1alpha1.Machine) *v1alpha1.Provisioner {
	return lo.FromPtr(snapshot.NodeSource(machine.Spec.Provisioner)).Provisioner
}

// SetCondition saves one of a Machine's conditions, and returns the Machine as loop.PatchStatus does.
func SetCondition(
	ctx context.Context, env loop.Env, machine *v1alpha1.Machine, condition string, status metav1.ConditionStatus, reason, message string,
) (*v1alpha1.Machine, error) {
	return loop.PatchStatus(ctx, env.Client, machine, func(m *v1alpha1.Machine) {
		machines.SetCondition(m, condition, status, reason, message, env.Clock.Now())
	})
}

// SetGone records that a Machine's instance no longer runs, so that no drain waits for it. Termination then deletes it.
func SetGone(ctx context.Context, env loop.Env, machine *v1alpha1.Machine, reason, message string) error {
	_, err := SetCondition(ctx, env, machine, v1alpha1.ConditionInstanceGone, metav1.ConditionTrue, reason, message)
	if err == nil && machine.DeletionTimestamp == nil && !machine.Is(v1alpha1.ConditionInitialized) {
		if provisioner := Provisioner(env.Snapshot(), machine); provisioner != nil {
			env.Events.Eventf(provisioner, corev1.EventTypeWarning, "InstanceEndedEarly",
				"Machine %s lost its instance before its node was initialized: %s", machine.Name, message)
		}
	}
	return loop.IgnoreGone(err)
}

// DeleteMachine deletes a Machine and says why, unless it is being deleted already.
func DeleteMachine(ctx context.Context, env loop.Env, machine *v1alpha1.Machine, reason, message string) error {
	if machine.DeletionTimestamp != nil {
		return nil
	}
	if machine.Status.InstanceID != "" && history.RemovalCause(machine).Reason != reason {
		// The annotation only explains the drain, so a failure to write it must not delay that.
		annotate := func(m *v1alpha1.Machine) { machines.AnnotateRemoval(m, reason, message) }
		if _, err := loop.Patch(ctx, env.Client, machine, annotate); err != nil {
			env.Log.V(1).Info("Could not record why a Machine is deleted", "machine", machine.Name, "error", err.Error())
		}
	}
	if err := loop.Delete(ctx, env.Client, machine); err != nil {
		return fmt.Errorf("deleting Machine %s: %w", machine.Name, err)
	}
	env.Events.Event(machine, corev1.EventTypeWarning, reason, message)
	env.Log.Info("Deleted a Machine", "machine", machine.Name, "reason", reason, "message", message)
	return nil
}

// Retire deletes a Machine whose instance ends at a deadline. It first saves that deadline, unless an earlier one is known, so that
// the drain has it from the start.
func Retire(ctx context.Context, env loop.Env, machine *v1alpha1.Machine, reason, message string, deadline time.Time) error {
	machine, err := loop.PatchStatus(ctx, env.Client, machine, func(m *v1alpha1.Machine) {
		if known := lo.FromPtr(m.Status.Retirement).Deadline; known == nil || known.After(deadline) {
			machines.SetRetirement(m, v1alpha1.Retirement{Reason: reason, Message: message, Deadline: new(metav1.NewTime(deadline))})
		}
	})
	if err != nil {
		return err
	}
	return DeleteMachine(ctx, env, machine, reason, message)
}

// Index looks up Machines by instance and by batch.
type Index struct {
	// Owned holds the ids of the instances that have a Machine.
	Owned map[string]bool
	// Open holds, by batch id, the Machines that await a batch's outcome.
	Open map[string][]*v1alpha1.Machine
}

// NewIndex indexes Machines.
func NewIndex(all []*v1alpha1.Machine) Index {
	index := Index{Owned: map[string]bool{}, Open: map[string][]*v1alpha1.Machine{}}
	for _, machine := range all {
		if id := machine.Status.InstanceID; id != "" {
			index.Owned[id] = true
		} else if machine.AwaitsLaunch() {
			index.Open[machine.Status.Batch.ID] = append(index.Open[machine.Status.Batch.ID], machine)
		}
	}
	return index
}

// ReadMachines asks the API server for every Machine, for decisions that a stale cache must not make.
func ReadMachines(ctx context.Context, env loop.Env) ([]*v1alpha1.Machine, error) {
	var list v1alpha1.MachineList
	if err := env.Reader.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing Machines: %w", err)
	}
	return lo.ToSlicePtr(list.Items), nil
}

// SetGoneWithCause is SetGone with the cause that EC2 gives, which may be empty.
func SetGoneWithCause(ctx context.Context, env loop.Env, machine *v1alpha1.Machine, reason, message string, cause cloud.StateReason) error {
	reclaimed := cause.Code == "Server.SpotInstanceTermination"
	if reclaimed {
		env.State.AddSpotInterruption(machine, env.Clock.Now())
	}
	if reclaimed || cause.Code == "Server.InsufficientInstanceCapacity" {
		RecordShortage(env, machine, cause.Code)
	}
	if stated := cmp.Or(cause.Message, cause.Code); stated != "" {
		message += " (" + stated + ")"
	}
	if strings.Contains(cause.Message, "Client.InternalError") || strings.Contains(cause.Message, "KMS") {
		message += ". The usual cause is a KMS key that the launch may not use: the disk's own, or the account's default key for EBS"
	}
	return SetGone(ctx, env, machine, reason, message)
}

// RecordShortage keeps launches away from the offering or reservation of a Machine's instance, where EC2 has no capacity.
func RecordShortage(env loop.Env, machine *v1alpha1.Machine, reason string) {
	scope := cluster.Scope{CapacityType: machine.Status.CapacityType, InstanceType: machine.Status.InstanceType, Zone: machine.Status.Zone}
	if reservation := machine.Spec.CapacityReservation; reservation != "" {
		scope = cluster.Scope{Reservation: reservation}
	}
	env.State.AddShortage(cluster.Shortage{Scope: scope, Reason: reason, Until: env.Clock.Now().Add(env.Settings().ShortageTTL)})
}
