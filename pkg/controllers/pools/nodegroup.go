package pools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/owned"
	"github.com/fleetwright/fleetwright/pkg/controllers/pools/internal/plan"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/internal/eviction"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

var updating = owned.False("Updating", "EKS is updating the node group")

// nodeGroup is a ManagedMachinePool's node group.
type nodeGroup struct {
	*reconciler
	pool *v1alpha1.ManagedMachinePool
	// found is nil while there is none.
	found *cloud.NodeGroup
}

func (g *nodeGroup) role() owned.Role {
	return owned.Role{
		Cloud: g.cloud, Gates: g.gates, Specified: g.pool.Spec.Provider.Role, Field: "spec.provider.role", Purpose: cloud.NodeRole,
		Owner: cloud.RoleOwner{Name: g.pool.Ref().String(), UID: g.pool.UID, RoleARN: g.pool.Status.RoleARN},
	}
}

// observe reads the update before the group, so that the group is at least as new as the update's outcome.
func (g *nodeGroup) observe(ctx context.Context) error {
	running, err := g.followUpdate(ctx)
	if err != nil {
		return err
	}
	g.found, err = g.cloud.NodeGroup(ctx, g.pool.Name, g.pool.Ref().String())
	if err != nil {
		return err
	}
	status, found := &g.pool.Status, lo.FromPtr(g.found)
	if running && (found.State == cloud.Active || found.State == cloud.Degraded) {
		g.found.State = cloud.Updating
		found.State = cloud.Updating
	}
	status.State = string(found.State)
	status.Version = found.Kubernetes
	status.ReleaseVersion = found.Release
	status.RoleARN = cmp.Or(found.RoleARN, status.RoleARN) // The role outlasts the group.
	if err := g.readContents(ctx, lo.FromPtr(found.Template)); err != nil {
		return err
	}
	g.Frozen = found.State != cloud.Active && found.State != cloud.Degraded
	if found.AutoScalingGroup != "" {
		status.AutoScalingGroup = found.AutoScalingGroup
		g.Group, err = g.cloud.Group(ctx, found.AutoScalingGroup, "")
	}
	return err
}

func (g *nodeGroup) followUpdate(ctx context.Context) (running bool, _ error) {
	attempt := g.pool.Status.Attempt
	if attempt == nil || attempt.UpdateID == "" || attempt.FailedAt != nil {
		return false, nil
	}
	update, err := g.cloud.NodeGroupUpdate(ctx, g.pool.Name, attempt.UpdateID)
	switch {
	case err != nil || update.Running:
	case update.Failure == "":
		g.pool.Status.Attempt = nil
	default:
		g.pool.Status.Attempt = owned.Failed(attempt, g.pool.Generation, update.Failure, g.Now)
		g.Events.Event(g.saved, corev1.EventTypeWarning, "UpdateFailed", update.Failure)
	}
	return update.Running, err
}

func (g *nodeGroup) converge(ctx context.Context, size plan.Size) (wrote bool, err error) {
	var state metav1.Condition
	switch lo.FromPtr(g.found).State {
	case "":
		state = owned.False("Creating", "")
		err = g.create(ctx, size)
		wrote = err == nil
	case cloud.Creating:
		state = owned.False("Creating", "")
	case cloud.Updating:
		state = updating
	case cloud.CreateFailed:
		// EKS cannot update such a group, so a correction takes a new one.
		g.pool.Status.Attempt = owned.Failed(g.pool.Status.Attempt, g.pool.Generation, g.found.Issues, g.Now)
		state = owned.False("CreateFailed", g.found.Issues)
		if owned.MayRetry(g.pool.Status.Attempt, g.pool.Generation, g.Now) {
			wrote = true
			err = g.discard(ctx)
		}
	case cloud.Deleting:
		state = owned.False("Recreating", "The node group is being deleted, and will be made again")
	case cloud.DeleteFailed:
		state = owned.False("DeleteFailed", g.found.Issues)
		err = g.deleteAgain(ctx)
	default:
		return g.update(ctx, size)
	}
	if err != nil {
		state = owned.ErrorCondition(err)
	}
	g.set(v1alpha1.ConditionGroupReady, state)
	g.set(v1alpha1.ConditionUpToDate, state)
	return wrote, err
}

// discard deletes a group that failed to create. Some of its nodes may work, and EKS would end their pods whatever
// their budgets, so those are drained first.
func (g *nodeGroup) discard(ctx context.Context) error {
	undrained := g.Undrained()
	if len(undrained) == 0 && !g.cached.invisible.MayShow(g.Now) {
		return g.cloud.DeleteNodeGroup(ctx, g.pool.Name)
	}
	return loop.Do(ctx, undrained, func(node *cluster.Node) error {
		return instances.DeleteMachine(ctx, g.Env, node.Machine, "CreateFailed", "Its node group failed to create, and is to be made again")
	})
}

func (g *nodeGroup) create(ctx context.Context, size plan.Size) error {
	if g.cached.resources == nil {
		return g.cached.err
	}
	role, err := g.role().ARN(ctx)
	if err != nil {
		return err
	}
	config := plan.NodeGroupConfig(g.pool, size, size.Desired)
	if err := g.cloud.CreateNodeGroup(ctx, g.pool, *g.cached.resources, role, config); err != nil {
		return err
	}
	g.pool.Status.Attempt = &v1alpha1.Attempt{Generation: g.pool.Generation}
	g.pool.Status.TagKeys = owned.TagKeys(g.pool.Spec.Provider.Tags)
	return nil
}

// update starts at most one update: of the configuration, or else of the version. A degraded group takes them
// too, since one may be the cure.
func (g *nodeGroup) update(ctx context.Context, size plan.Size) (wrote bool, err error) {
	status, from := &g.pool.Status, g.cached.resources
	config := plan.NodeGroupConfig(g.pool, size, lo.FromPtrOr(g.Group, cloud.Group{Desired: g.found.Desired}).Desired)
	configured := plan.SameConfig(config, g.found.NodeGroupConfig)
	var next *cloud.NodeGroupVersion
	err = g.cached.err
	if from != nil {
		next, err = g.nextVersion(from.Template)
	}
	var id string
	progress := updating
	status.OutdatedReplicas = 0 // Once EKS has begun, it does not say how many are left.
	switch blocker := g.upgradeBlocker(); {
	case configured && next == nil:
		status.Attempt = nil
		progress = g.progress()
	case !owned.MayRetry(status.Attempt, g.pool.Generation, g.Now):
		progress = owned.False("UpdateFailed", status.Attempt.Message)
	case !configured:
		id, err = g.cloud.ConfigureNodeGroup(ctx, g.found, config)
	case blocker.Reason != "":
		status.OutdatedReplicas = int32(len(g.Serving()))
		progress = owned.False(blocker.Reason, "The upgrade waits, as "+blocker.Message)
	case g.resizing(size):
		progress = owned.False("Waiting", "The upgrade starts once the change of size has ended")
	default:
		id, err = g.cloud.UpgradeNodeGroup(ctx, g.pool.Name, *next)
	}
	if err != nil {
		progress = owned.ErrorCondition(err)
	} else if id != "" {
		wrote = true
		status.Attempt = &v1alpha1.Attempt{UpdateID: id, Generation: g.pool.Generation}
	}
	g.set(v1alpha1.ConditionUpToDate, progress)
	groupReady := progress
	if configured && from != nil && !wrote {
		groupReady = owned.True("Active", "")
	}
	g.set(v1alpha1.ConditionGroupReady, groupReady)
	return wrote, err
}

// nextVersion leaves a change of tags for the next upgrade, since EKS replaces the nodes for any new template version.
func (g *nodeGroup) nextVersion(template *v1alpha1.TemplateVersion) (*cloud.NodeGroupVersion, error) {
	has := g.found.NodeGroupVersion
	if g.SameNodes(lo.FromPtr(has.Template), lo.FromPtr(template)) {
		has.Template = template
	}
	return plan.Upgrade(g.pool, has, template)
}

// upgradeBlocker says what keeps an upgrade from starting. Once it has started, EKS respects only PodDisruptionBudgets.
func (g *nodeGroup) upgradeBlocker() plan.Progress {
	if allowed, exhausted := disruption.RollBudget(g.pool, len(g.Serving()), g.Now); allowed == 0 {
		return plan.Progress{Reason: v1alpha1.RollBudget, Message: exhausted}
	}
	for _, subnet := range g.pool.Status.Subnets {
		if shift := g.Shifts.Of(subnet.Zone, subnet.ZoneID); shift != nil {
			return plan.Progress{Reason: v1alpha1.RollBlocked, Message: cluster.DescribeShift(shift)}
		}
	}
	for _, node := range g.Nodes {
		if disruption.HasDoNotDisrupt(node) {
			message := fmt.Sprintf("node %s has the annotation %s", node.Name, v1alpha1.AnnotationDoNotDisrupt)
			return plan.Progress{Reason: v1alpha1.RollBlocked, Message: message}
		}
		for _, pod := range node.Pods {
			if protection := eviction.Annotated(pod, g.Now); protection != nil {
				return plan.Progress{Reason: v1alpha1.RollBlocked, Message: protection.Message}
			}
		}
	}
	return plan.Progress{}
}

// resizing is true while a change of size is under way, which an upgrade would freeze halfway.
func (g *nodeGroup) resizing(size plan.Size) bool {
	return (g.Group != nil && g.Group.Desired != size.Desired) ||
		slices.ContainsFunc(g.Nodes, func(node *cluster.Node) bool { return node.Phase == cluster.Leaving })
}

func (g *nodeGroup) tag(ctx context.Context) error {
	return g.cloud.TagEKS(ctx, g.found.ARN, owned.TagChange(g.found.Tags, g.pool.Spec.Provider.Tags, g.pool.Status.TagKeys))
}

func (g *nodeGroup) issues() string { return lo.FromPtr(g.found).Issues }

func (g *nodeGroup) remove(ctx context.Context) (bool, error) {
	switch lo.FromPtr(g.found).State {
	case "":
		return true, owned.IgnoreUnlisted(g.Events, g.saved, true, g.role().Release(ctx))
	case cloud.Deleting:
		return false, nil
	case cloud.DeleteFailed:
		g.setNotReady(owned.False("DeleteFailed", g.found.Issues))
		return false, g.deleteAgain(ctx)
	default:
		g.cached.polling.NoteChange(g.Now)
		return false, g.cloud.DeleteNodeGroup(ctx, g.pool.Name)
	}
}

func (g *nodeGroup) deleteAgain(ctx context.Context) error {
	g.cached.deleteFailedAt = cmp.Or(g.cached.deleteFailedAt, g.Now)
	if g.Now.Sub(g.cached.deleteFailedAt) < owned.DeleteAgainAfter {
		return nil
	}
	g.cached.deleteFailedAt = time.Time{}
	return g.cloud.DeleteNodeGroup(ctx, g.pool.Name)
}
