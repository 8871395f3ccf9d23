package pools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/owned"
	"github.com/fleetwright/fleetwright/pkg/controllers/pools/internal/plan"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

// resolveInterval is how soon a new image or subnet is noticed.
const resolveInterval = time.Minute

// A reconciler observes one pool once, and takes the next step. Its View's Pool is a copy, whose status it edits as it goes.
type reconciler struct {
	*controller
	plan.View
	cached *poolCache
	kind   groupKind
	saved  v1alpha1.Pool
	roll   plan.Progress
	// atStart are the nodes that had one of the pool's Machines when the reconcile began.
	atStart []*cluster.Node
}

// groupKind is what differs between the kinds of pool.
type groupKind interface {
	// observe sets the View's Group and Frozen, and the name of the group in the status.
	observe(ctx context.Context) error
	// converge creates the group or updates its settings, and reports whether it did. It sets GroupReady and UpToDate.
	converge(ctx context.Context, size plan.Size) (bool, error)
	// tag brings the tags of all but the Auto Scaling group in step.
	tag(ctx context.Context) error
	// issues is what AWS says is wrong with the group.
	issues() string
	// remove takes a step towards the group's deletion, and reports whether it and its role have gone.
	remove(ctx context.Context) (bool, error)
}

func (c *controller) newReconciler(
	source *cluster.NodeSource, nodes []*cluster.Node, shifts cluster.ZonalShifts, cached *poolCache,
) *reconciler {
	always := c.gates.Enabled(settings.MachinePoolMachines)
	r := &reconciler{controller: c, cached: cached, saved: source.Pool, atStart: nodes, View: plan.View{
		Now: c.Clock.Now(), Pool: source.Pool.DeepCopyObject().(v1alpha1.Pool), Contents: cached.contents,
		KeepsMachines: always || source.Pool.GetDeletionTimestamp() != nil, DrainsOnly: !always, Shifts: shifts,
	}}
	r.Pool.PoolStatus().Learned = source.Learned
	if managed, isManaged := r.Pool.(*v1alpha1.ManagedMachinePool); isManaged {
		r.kind = &nodeGroup{reconciler: r, pool: managed}
	} else {
		r.kind = autoScalingGroup{r}
	}
	return r
}

func (r *reconciler) run(ctx context.Context) (err error) {
	if gate := gateOf[r.Pool.Ref().Kind]; !r.gates.Enabled(gate) {
		r.setNotReady(owned.GateOff(gate, "nothing is done in AWS"))
		return r.save(ctx)
	}
	if r.Pool.GetDeletionTimestamp() == nil {
		r.saved, err = loop.AddFinalizer(ctx, r.Client, r.saved)
		if err != nil {
			return err
		}
	} else if !controllerutil.ContainsFinalizer(r.Pool, v1alpha1.Finalizer) {
		return nil
	}
	call, cancel := context.WithTimeout(ctx, instances.CallTimeout)
	defer cancel()
	if r.Pool.GetDeletionTimestamp() != nil {
		return r.finalize(call)
	}
	return errors.Join(r.reconcile(call), r.save(ctx))
}

// reconcile continues after AWS has refused a setting, since nodes must still be added and removed.
func (r *reconciler) reconcile(ctx context.Context) error {
	if err := r.observe(ctx); err != nil {
		r.setNotReady(owned.ErrorCondition(err))
		return owned.IfTransient(err)
	}
	r.endBackoff()
	r.resolve(ctx)
	if err := r.syncMachines(ctx); err != nil {
		return err
	}
	if err := r.scale(ctx); err != nil {
		return err
	}
	size := plan.SizeOf(r.View)
	wrote, err := r.kind.converge(ctx, size)
	var maintenanceErr error
	if wrote {
		r.cached.polling.NoteChange(r.Now)
	} else if r.Group != nil {
		maintenanceErr = errors.Join(r.protectInstances(ctx), r.resize(ctx, size), r.tag(ctx))
	}
	r.report(maintenanceErr)
	errs := []error{owned.IfTransient(r.cached.err), owned.IfTransient(err), owned.IfTransient(maintenanceErr)}
	// A catalog that is still loading is no failure. Its arrival triggers the next reconcile.
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, errNoCatalog) })...)
}

func (r *reconciler) observe(ctx context.Context) error {
	if err := r.kind.observe(ctx); err != nil {
		return err
	}
	r.KeepsMachines = r.KeepsMachines || r.Shrinks(r.atStart)
	name := r.Pool.PoolStatus().AutoScalingGroup
	if name == "" {
		return nil
	}
	listed, err := r.cloud.GroupInstances(ctx, name)
	if err != nil {
		return err
	}
	r.Instances = lo.KeyBy(listed, func(instance cloud.Instance) string { return instance.ID })
	r.cached.invisible = r.Invisible(r.cached.invisible)
	if r.Group != nil && len(r.Serving()) < int(r.Group.Desired) {
		r.Failure, err = r.cloud.LaunchFailure(ctx, name)
	}
	return err
}

// readContents looks up the template versions that have not been seen before.
func (r *reconciler) readContents(ctx context.Context, versions ...v1alpha1.TemplateVersion) error {
	unseen := lo.Filter(versions, func(v v1alpha1.TemplateVersion, _ int) bool { return v.Version != 0 && !lo.HasKey(r.Contents, v) })
	for _, ofTemplate := range lo.PartitionBy(unseen, func(v v1alpha1.TemplateVersion) string { return v.ID }) {
		contents, err := r.cloud.TemplateContents(ctx, ofTemplate[0].ID)
		if err != nil {
			return err
		}
		for _, version := range ofTemplate {
			r.Contents[version] = contents[version.Version]
		}
	}
	return nil
}

// resolution is the outcome of a pool's look-ups in AWS.
type resolution struct {
	generation int64
	resolvedAt time.Time
	// resources is nil while they are unknown for this generation, and err then says why.
	resources *cloud.PoolResources
	err       error
}

var errNoCatalog = errors.New("the catalog of instance types has not been loaded")

func (r *reconciler) resolve(ctx context.Context) {
	cached, types := &r.cached.resolution, r.Snapshot().Catalog
	if cached.generation != r.Pool.GetGeneration() {
		*cached = resolution{generation: r.Pool.GetGeneration(), err: errNoCatalog}
	}
	if len(types.Types) > 0 && (cached.err != nil || r.Now.Sub(cached.resolvedAt) >= resolveInterval) {
		found, err := r.cloud.ResolvePool(ctx, r.Pool, types)
		cached.resolvedAt = r.Now
		cached.err = err
		if err == nil {
			cached.resources = &found
		} else if owned.IfTransient(err) == nil {
			cached.resources = nil
		}
	}
	if cached.resources == nil {
		return
	}
	status, found := r.Pool.PoolStatus(), cached.resources.Resolved
	if _, isManaged := r.kind.(*nodeGroup); isManaged && r.Group != nil {
		// A node group keeps those that it was created with.
		found.Subnets = lo.Filter(lo.CoalesceSliceOrEmpty(status.Subnets, found.Subnets), func(subnet v1alpha1.Subnet, _ int) bool {
			return slices.Contains(r.Group.Subnets, subnet.ID)
		})
	}
	if template := cached.resources.Template; template != nil {
		r.Contents[*template] = cached.resources.Content
	}
	if cached.resources.AMIType != "" {
		found.AMIs = status.AMIs // EKS picks the image, and only an instance shows which.
		newest := lo.MaxBy(r.Serving(), func(a, b cloud.Instance) bool { return a.LaunchedAt.After(b.LaunchedAt) })
		if t := types.Type(newest.Type); t != nil {
			found.AMIs = []v1alpha1.AMI{{ID: newest.ImageID, Architecture: t.Arch}}
		}
	}
	status.Resolved = found
	status.LaunchTemplate = cached.resources.Template
}

// finalize drains every node before the group is deleted, and lets the pool go only after all that was made for it.
func (r *reconciler) finalize(ctx context.Context) error {
	gone, err := r.deleteGroup(ctx)
	if err != nil {
		r.setNotReady(owned.ErrorCondition(err))
	}
	if !gone || err != nil {
		return errors.Join(owned.IfTransient(err), r.save(ctx))
	}
	return loop.RemoveFinalizer(ctx, r.Client, r.saved)
}

func (r *reconciler) deleteGroup(ctx context.Context) (gone bool, err error) {
	if err := r.observe(ctx); err != nil && !errors.Is(err, cloud.ErrNotOwned) {
		return false, err
	}
	if err := r.syncMachines(ctx); err != nil {
		return false, err
	}
	r.countReplicas()
	if err := loop.Do(ctx, r.Nodes, func(node *cluster.Node) error {
		return instances.DeleteMachine(ctx, r.Env, node.Machine, "PoolDeleted", fmt.Sprintf("%s was deleted", r.Pool.Ref()))
	}); err != nil {
		return false, err
	}
	err = r.releaseDeletedPlaceholders(ctx)
	draining := slices.ContainsFunc(r.Nodes, func(node *cluster.Node) bool {
		return !plan.Drained(node) && !node.Machine.Is(v1alpha1.ConditionInstanceGone)
	})
	if err != nil || draining {
		r.setNotReady(owned.False("Deleting", "Waiting for its Machines to drain"))
		return false, err
	}
	if r.cached.invisible.MayShow(r.Now) {
		r.setNotReady(owned.False("Deleting", "Waiting for EC2 to show a new instance, which must be drained"))
		return false, nil
	}
	r.setNotReady(owned.False("Deleting", "Waiting for AWS to delete the group"))
	if gone, err := r.kind.remove(ctx); !gone || err != nil || len(r.Nodes) > 0 {
		return false, err
	}
	return true, owned.IgnoreUnlisted(r.Events, r.saved, r.Pool.PoolSpec().Provider.Role != "", r.cloud.ReleasePool(ctx, r.Pool))
}
