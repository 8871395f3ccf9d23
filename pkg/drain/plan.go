// Package drain decides how Leaving nodes are emptied. It is pure: Decide returns a Plan for each node, and
// pkg/controllers/termination carries the plans out and records the results in a History.
//
// Start at Decide. policy.go says why a node is drained and how long it has, stages.go goes through the stages, and pods.go
// decides for each pod. A successor is the pod that a controller creates in place of an evicted one.
package drain

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/internal/eviction"
)

// Node is a node to drain. It is Leaving, and its Node has been closed.
type Node struct {
	*cluster.Node
	// Cordoned is when a node that is not ours was found closed. For one of ours, the Machine says.
	Cordoned time.Time
	// LastStep is when a step was last taken for one of its pods.
	LastStep time.Time
	// Target is TargetUnchecked until AWS has answered.
	Target cloud.Target
}

// Timeouts are the settings that drains depend on.
type Timeouts struct {
	// Volumes and LoadBalancers cap the stages of those names.
	Volumes, LoadBalancers time.Duration
	// Batch is the longest that a pending pod waits before a node is launched for it.
	Batch time.Duration
}

// Decision is what to do now about every drain.
type Decision struct {
	// Plans has one for each node, the most urgent first.
	Plans []*Plan
	// Restores are the steps for released pods whose node is not being drained.
	Restores []Step
	// Steer and Unsteer are the nodes that are to get the steering taint, and to lose it.
	Steer, Unsteer []*cluster.Node
	// Steering is History.Steering for the next decision.
	Steering Steering
	// Recheck is when to look at those pods and taints again, and zero if there are none.
	Recheck time.Time
	// Unplaced is History.Unplaced for the next decision.
	Unplaced map[cluster.WorkloadKey]time.Time
}

// Plan is what to do now about one node.
type Plan struct {
	Node  *cluster.Node
	Stage Stage
	Steps []Step
	// Wait says what keeps the drain in its stage, and is nil once that is Done.
	Wait *Wait
	// Warn is true when the wait is unlikely to end unless somebody acts.
	Warn bool
	// Urgent is true when AWS is about to end the instance.
	Urgent bool
	// Abandoned is true when the instance ends whatever is left on it, since it is dead or its time is up.
	Abandoned bool
	// Volumes is what the condition VolumesDetached is to say, or nil to leave it.
	Volumes *metav1.Condition
	// Recheck is when the plan changes with time alone, and zero if it does not.
	Recheck time.Time
}

// Stage is how far a drain has come.
type Stage string

// The stages, in order.
const (
	// Workloads moves the pods that will run elsewhere.
	Workloads Stage = "Workloads"
	// Volumes waits for volumes to detach, which needs the CSI driver's daemon.
	Volumes Stage = "Volumes"
	// LoadBalancers waits for the instance's targets to drain, which needs kube-proxy and the CNI.
	LoadBalancers Stage = "LoadBalancers"
	// Daemons evicts the DaemonSets' pods.
	Daemons Stage = "Daemons"
	// Done lets the instance end, provided that all of the plan's steps succeed.
	Done Stage = "Done"
)

// Wait is the reason and message of the condition Drained. A message should change seldom, as each change is a write.
type Wait struct{ Reason, Message string }

// The reasons for a Wait, besides those that other loops read, which are in the API package.
const (
	ReasonEvicting      = "Evicting"
	ReasonVolumes       = "VolumesAttached"
	ReasonLoadBalancers = "WaitingForLoadBalancers"
)

// Step is one thing to do to a pod.
type Step struct {
	Verb Verb
	Pod  *cluster.Pod
	// ReliesOn is a ready replica that stays, if an eviction counts on one. The API server must confirm that it is ready.
	ReliesOn *cluster.Pod
	// IfUnready is true for an eviction that is allowed only because the pod is not ready. The API server must confirm that.
	IfUnready bool
	// Replicas is the size of the pod's workload before an eviction or a release.
	Replicas int
	// ExpectRefusal is true for an eviction that a PodDisruptionBudget is expected to refuse.
	ExpectRefusal bool
	// Forced is true when time has run out, so that nothing may delay the step. Why then says which time.
	Forced bool
	Why    string
	// Grace is how long a deleted pod gets to stop.
	Grace time.Duration
}

// Verb is what a Step does.
type Verb string

// The verbs.
const (
	// Evict goes through the eviction API.
	Evict Verb = "Evict"
	// Delete removes a pod whatever protects it.
	Delete Verb = "Delete"
	// Release takes a pod from its ReplicaSet, which then starts a successor while the pod still serves.
	Release Verb = "Release"
	// Restore gives a released pod back to its ReplicaSet.
	Restore Verb = "Restore"
)

func (v Verb) removes() bool { return v == Evict || v == Delete }

// planner holds what the drains share.
type planner struct {
	snapshot *cluster.Snapshot
	now      time.Time
	history  *History
	timeouts Timeouts

	pdbs *eviction.PDBs
	// spent counts the evictions that each PodDisruptionBudget is needed for so far.
	spent map[*policyv1.PodDisruptionBudget]int32
	// allWorkloads visits every pod, so it is called only once a drain has a pod to move.
	allWorkloads func() cluster.Workloads
	members      func() map[*cluster.PodGroup]cluster.Members
	awaited      func() map[string]bool
	replicas     map[cluster.WorkloadKey]*replicas
	recent       func() map[cluster.WorkloadKey]int
	unplaced     map[cluster.WorkloadKey]time.Time
	backlogs     map[string]int

	steering Steering
	// inherited are the nodes that an earlier leader has just given the steering taint.
	inherited []string
	forecast  *disruption.SpreadForecast
}

// Decide plans all drains together, since their pods draw on the same workloads and PodDisruptionBudgets.
func Decide(snapshot *cluster.Snapshot, nodes []Node, history *History, timeouts Timeouts) Decision {
	p := &planner{snapshot: snapshot, now: snapshot.Now, history: history, timeouts: timeouts}
	p.allWorkloads = sync.OnceValue(func() cluster.Workloads { return cluster.NewWorkloads(snapshot) })
	p.awaited = sync.OnceValue(func() map[string]bool { return awaitedShapes(snapshot) })
	p.recent = sync.OnceValue(p.recentSizes)
	p.members = sync.OnceValue(snapshot.Members)
	released := releasedPods(snapshot)
	var decision Decision
	decision.Restores, decision.Recheck = p.restoreLeftovers(released)
	p.resumeSteering()
	if len(nodes) == 0 {
		p.concludeSteering(&decision)
		return decision
	}
	p.pdbs = eviction.NewPDBs(snapshot.DisruptionBudgets)
	p.forecast = disruption.NewSpreadForecast(snapshot)
	p.backlogs = backlogs(snapshot)
	p.spent = p.spentOn(append(released, p.releasedUnseen(nodes)...))
	p.replicas = map[cluster.WorkloadKey]*replicas{}
	p.unplaced = map[cluster.WorkloadKey]time.Time{}

	drains := lo.Map(nodes, func(node Node, _ int) *nodePlanner { return newNodePlanner(p, node) })
	urgent, others := lo.FilterReject(drains, func(d *nodePlanner, _ int) bool { return d.urgent })
	decision.Plans = planInTurn(urgent)
	for _, d := range urgent {
		for _, pod := range d.pods {
			d.countAsAway(pod) // Other drains must not count on the pods of an urgent one.
		}
	}
	decision.Plans = append(decision.Plans, planInTurn(others)...)
	p.assignReliesOn(decision.Plans)
	decision.Unplaced = p.unplaced
	p.concludeSteering(&decision)
	return decision
}

// planInTurn plans the oldest drain first, so that it gets a workload's allowance and nodes finish one by one.
func planInTurn(drains []*nodePlanner) []*Plan {
	slices.SortFunc(drains, func(a, b *nodePlanner) int {
		return cmp.Or(a.started.Compare(b.started), cmp.Compare(a.node.Name, b.node.Name))
	})
	return lo.Map(drains, func(d *nodePlanner, _ int) *Plan { return d.decide() })
}
