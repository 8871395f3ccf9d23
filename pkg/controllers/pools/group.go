package pools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/owned"
	"github.com/fleetwright/fleetwright/pkg/controllers/pools/internal/plan"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

// autoScalingGroup is a MachinePool's Auto Scaling group.
type autoScalingGroup struct{ *reconciler }

func (g autoScalingGroup) observe(ctx context.Context) (err error) {
	name := g.cloud.GroupName(g.Pool.GetName())
	g.Group, err = g.cloud.Group(ctx, name, g.Pool.Ref().String())
	if g.Group == nil {
		return err
	}
	g.Pool.PoolStatus().AutoScalingGroup = name
	g.Frozen = g.Group.Deleting
	inUse := lo.Map(g.Group.Members, func(m cloud.Member, _ int) v1alpha1.TemplateVersion { return m.Template })
	return g.readContents(ctx, append(inUse, g.Group.Template)...)
}

func (g autoScalingGroup) converge(ctx context.Context, size plan.Size) (wrote bool, err error) {
	from, name := g.cached.resources, g.cloud.GroupName(g.Pool.GetName())
	wanted := plan.GroupSettings(g.View, size, from)
	state := owned.True("Active", "")
	switch {
	case g.Group == nil && from == nil:
	case g.Group == nil:
		tags := g.Pool.PoolSpec().Provider.Tags
		err = g.cloud.CreateGroup(ctx, name, g.Pool.Ref().String(), wanted, size.Desired, tags)
		wrote = err == nil
		state = owned.False("Creating", "")
		g.Pool.PoolStatus().TagKeys = owned.TagKeys(tags)
	case g.Group.Deleting:
		state = owned.False("Recreating", "The group is being deleted in AWS, and will be made again")
	case !reflect.DeepEqual(wanted, g.Group.GroupSettings):
		err = g.cloud.UpdateGroup(ctx, g.Group, wanted)
		if err == nil {
			wrote = true
			g.Group.GroupSettings = wanted
		}
	}
	if err != nil {
		state = owned.ErrorCondition(err)
	} else if from == nil {
		state = owned.ErrorCondition(g.cached.err)
	}
	g.set(v1alpha1.ConditionGroupReady, state)
	g.set(v1alpha1.ConditionUpToDate, g.progress())
	return wrote, err
}

// progress is the condition UpToDate for the instances that we replace ourselves.
func (r *reconciler) progress() metav1.Condition {
	left := len(r.ToReplace())
	r.Pool.PoolStatus().OutdatedReplicas = int32(left)
	if left == 0 {
		return owned.True("UpToDate", "")
	}
	if r.DrainsOnly {
		return owned.GateOff(settings.MachinePoolMachines, fmt.Sprintf("%d outdated instance(s) are not replaced", left))
	}
	reason := cmp.Or(r.roll.Reason, v1alpha1.RollReplacing)
	message := fmt.Sprintf("%d instance(s) are outdated", left)
	if r.roll.Message != "" {
		message += ", and " + r.roll.Message
	}
	if (reason == v1alpha1.RollBlocked || reason == v1alpha1.RollHalted) && r.get(v1alpha1.ConditionUpToDate).Reason != reason {
		r.Events.Event(r.saved, corev1.EventTypeWarning, "Roll"+reason, message)
	}
	return owned.False(reason, message)
}

func (autoScalingGroup) tag(context.Context) error { return nil }

func (autoScalingGroup) issues() string { return "" }

func (g autoScalingGroup) remove(ctx context.Context) (bool, error) {
	if g.Group == nil || g.Group.Deleting {
		return g.Group == nil, nil
	}
	g.cached.polling.NoteChange(g.Now)
	return false, g.cloud.DeleteGroup(ctx, g.Group.Name)
}

// protectInstances keeps the group from terminating instances of its own choosing. A node group whose nodes we do not drain
// is left as EKS set it up. It does not wait for EKS to finish creating one, whose first nodes already run pods.
func (r *reconciler) protectInstances(ctx context.Context) (err error) {
	_, isOwn := r.kind.(autoScalingGroup)
	if r.Group.Deleting {
		return nil
	}
	if r.Group.Rebalances && (isOwn || r.ControlsScaleIn()) {
		err = r.cloud.StopRebalancing(ctx, r.Group.Name)
	}
	if isOwn {
		err = errors.Join(err, r.cloud.Protect(ctx, r.Group.Name, plan.WronglyProtected(r.Group), r.Group.Protected))
	}
	return err
}

// resize terminates drained instances, or else sets the desired size. After a termination the size is uncertain until the group
// has been read again.
func (r *reconciler) resize(ctx context.Context, size plan.Size) error {
	desired := lo.Clamp(size.Desired, r.Group.Min, r.Group.Max)
	for _, termination := range size.Terminate {
		r.cached.polling.NoteChange(r.Now)
		if err := r.terminate(ctx, termination); err != nil {
			return err
		}
	}
	if len(size.Terminate) > 0 || r.Frozen || desired == r.Group.Desired {
		return nil
	}
	r.cached.polling.NoteChange(r.Now)
	r.Log.Info("Resizing a pool", "pool", r.Pool.Ref().String(), "from", r.Group.Desired, "to", desired)
	return r.cloud.ResizeGroup(ctx, r.Group.Name, desired)
}

// terminate records the call before making it, so that a restart does not repeat it blindly.
func (r *reconciler) terminate(ctx context.Context, termination plan.Termination) error {
	reason := "WithReplacement"
	if termination.Decrement {
		reason = "WithDecrement"
	}
	machine, err := loop.PatchStatus(ctx, r.Client, termination.Node.Machine, func(m *v1alpha1.Machine) {
		machines.SetEnding(m, reason, r.Clock.Now())
	})
	if err != nil {
		return err
	}
	return r.cloud.EndMember(ctx, machine.Status.InstanceID, termination.Decrement)
}

func (r *reconciler) tag(ctx context.Context) error {
	status, tags := r.Pool.PoolStatus(), r.Pool.PoolSpec().Provider.Tags
	if r.Group.Deleting {
		return nil
	}
	err := errors.Join(r.kind.tag(ctx), r.cloud.TagGroup(ctx, r.Group.Name, owned.TagChange(r.Group.Tags, tags, status.TagKeys)))
	if err == nil {
		status.TagKeys = owned.TagKeys(tags)
	}
	return err
}
