// Package sweep periodically compares EC2's instances with the Machines. It adopts or terminates instances that have no Machine
// (orphans.go, adopt.go), flags Machines whose instance has gone, and deletes unused launch templates. Start with pass.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

// +kubebuilder:rbac:groups=fleetwright.sh,resources=machines,verbs=get;list;create;patch;delete
// +kubebuilder:rbac:groups="",resources=nodes;pods,verbs=list
// +kubebuilder:rbac:groups=fleetwright.sh,resources=machines/status;provisioners/status,verbs=patch

// interval leaves room for one failed pass within the minute in which an ended instance is to be noticed.
const interval = 20 * time.Second

type controller struct {
	loop.Env
	cloud cloud.Provider

	swept, adopted  *prometheus.CounterVec
	orphans, halted *prometheus.GaugeVec

	// absent holds the ids of the Machines' instances that the last list lacked.
	absent         map[string]bool
	clean          cleanListing
	templatesSwept time.Time
	haltReported   time.Time
	// lastSeen is when each Provisioner or pool, or a Machine of it, last existed.
	lastSeen map[string]time.Time
}

// New returns the sweep loop.
func New(env loop.Env, provider cloud.Provider) loop.Loop {
	c := &controller{Env: env, cloud: provider, templatesSwept: env.Clock.Now(), lastSeen: map[string]time.Time{}}
	c.swept = env.Metrics.Counter("swept_total",
		"What the sweep removed: an instance with no Machine, a machine with no instance, or an unused launch template.", "kind")
	c.adopted = env.Metrics.Counter("instances_adopted_total", "Running instances whose Machine, or its status, was lost and made again.")
	c.orphans = env.Metrics.Gauge("orphaned_instances", "Instances with this cluster's tags that the last sweep found to have no Machine.")
	c.halted = env.Metrics.Gauge("sweep_halted", "1 while there are more such instances than orphan-limit, and so none is terminated.")
	return loop.Loop{Name: "sweep", Pass: c.pass}
}

func (c *controller) pass(ctx context.Context) (loop.Result, error) {
	// Take the snapshot before the listing, so that every instance in the snapshot was launched before the listing too.
	snapshot := c.Snapshot()
	c.dropOldSeries(snapshot)
	call, cancel := context.WithTimeout(ctx, instances.CallTimeout)
	defer cancel()
	if c.listingStands(call, snapshot) {
		return loop.RequeueAfter(interval), nil
	}
	c.clean = cleanListing{}
	listed, err := c.cloud.Instances(call)
	if err != nil {
		return loop.Result{}, err
	}
	paired := withNodes(snapshot, listed)
	// One instance or template that cannot be removed must not slow the sweep of the others.
	err = errors.Join(c.reconcileOwnership(ctx, snapshot, paired), c.sweepMachines(ctx, snapshot, listed),
		c.sweepInstances(call, snapshot, paired), c.sweepTemplates(call, listed))
	if err == nil {
		c.clean = newCleanListing(snapshot, listed)
	} else if !loop.OnlyConflicts(err) {
		c.Log.Error(err, "The sweep left something for its next pass")
	}
	return loop.RequeueAfter(interval), nil
}

// sweepMachines sets InstanceGone on the Machines whose instance no longer runs.
func (c *controller) sweepMachines(ctx context.Context, snapshot *cluster.Snapshot, listed []cloud.Instance) error {
	byID := lo.KeyBy(listed, func(i cloud.Instance) string { return i.ID })
	absent := map[string]bool{}
	var dead []*v1alpha1.Machine
	for node := range snapshot.Machines() {
		machine, id := node.Machine, node.Machine.Status.InstanceID
		if id == "" || machine.Status.Batch == nil || machine.Is(v1alpha1.ConditionInstanceGone) {
			continue // Only what a batch launched is in the list.
		}
		instance, found := byID[id]
		// An instance whose tag was removed is absent too, but its Node is still ready.
		absent[id] = !found && !instances.MayBeInvisible(machine, snapshot.Now) && !node.Ready()
		stopped := found && !instance.State.Runs()
		if stopped || (absent[id] && c.absent[id]) {
			dead = append(dead, machine)
		}
	}
	c.absent = absent
	return loop.Do(ctx, dead, func(machine *v1alpha1.Machine) error {
		id := machine.Status.InstanceID
		message := fmt.Sprintf("Instance %s is %s", id, lo.CoalesceOrEmpty(byID[id].State, "unknown to EC2"))
		err := instances.SetGoneWithCause(ctx, c.Env, machine, "InstanceGone", message, byID[id].StateReason)
		if err == nil && machine.DeletionTimestamp == nil {
			c.swept.WithLabelValues("machine").Inc()
		}
		return err
	})
}

// seriesRetention lets the last counts of a deleted Provisioner or pool be scraped.
const seriesRetention = 10 * time.Minute

// dropOldSeries drops the counters of deleted sources, so that short-lived names do not pile up.
func (c *controller) dropOldSeries(snapshot *cluster.Snapshot) {
	for _, source := range snapshot.NodeSources {
		c.lastSeen[source.Name] = snapshot.Now
	}
	for node := range snapshot.Machines() {
		c.lastSeen[node.Source] = snapshot.Now
	}
	for name, seen := range c.lastSeen {
		if snapshot.Now.Sub(seen) > seriesRetention {
			c.Metrics.DropCounts("provisioner", name)
			delete(c.lastSeen, name)
		}
	}
}
