package drain

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
)

// kube-scheduler puts a successor on any open node with room, even beside the workload's only other replica. So the
// nodes where it would break its workload's spread get a taint from just before the eviction until it is bound.

const (
	// steeringSeenAfter lets kube-scheduler see the taint, whose time is rounded down to a second.
	steeringSeenAfter = 2 * time.Second
	// boundWithin is how long a successor is steered once it can exist. Past that, running matters more than spread.
	boundWithin = 15 * time.Second
	// longestWait caps the wait for a pod that must stop before its successor is made, and for a node that is starting.
	longestWait = 2 * time.Minute
)

// Steering is what the drains remember of the successors that they steer.
type Steering struct {
	Moves []Move
	// Avoided are the nodes that are to have the taint.
	Avoided sets.Set[string]
	// noRoomSince holds since when a pod has had no node to go to that keeps its workload spread.
	noRoomSince map[cluster.WorkloadKey]time.Time
}

// Move is one pod whose successor is steered.
type Move struct {
	Pod *cluster.Pod
	// Avoid and Targets are the nodes with room for it that would break its workload's spread, and those that would not.
	Avoid, Targets []string
	// Placed is how many of the workload's pods had a node before the move.
	Placed int
}

// resumeSteering keeps the moves whose pod has been evicted and whose successor has no node yet.
func (p *planner) resumeSteering() {
	p.steering = Steering{Avoided: sets.New[string](), noRoomSince: map[cluster.WorkloadKey]time.Time{}}
	for _, move := range p.history.Steering.Moves {
		attempt := p.history.Attempts[move.Pod.UID]
		end := attempt.At.Add(boundWithin)
		if move.Pod.Owner.Kind != cluster.KindReplicaSet {
			end = end.Add(min(move.Pod.GracePeriod, longestWait))
		}
		if p.nodeIsComing(move.Pod) { // Other pods may have taken its room, and then a node is launched for it.
			end = lo.Latest(end, attempt.At.Add(longestWait))
		}
		if attempt.mayHaveRemoved() && !p.passed(end) && p.placedBesides(move.Pod) < move.Placed {
			p.steering.add(move)
		}
	}
	if p.history.Steering.Avoided != nil {
		return
	}
	// After a restart, a taint may still be steering a successor.
	for _, node := range p.snapshot.Nodes {
		if since, tainted := node.TaintedAt(v1alpha1.TaintSteering); tainted && p.now.Before(since.Add(boundWithin)) {
			p.inherited = append(p.inherited, node.Name)
		}
	}
}

func (s *Steering) add(move Move) {
	s.Moves = append(s.Moves, move)
	s.Avoided.Insert(move.Avoid...)
}

// conflicts reports whether a move and those under way would close each other's last target.
func (s *Steering) conflicts(move Move) bool {
	return (len(move.Avoid) > 0 && s.Avoided.HasAll(move.Targets...)) || slices.ContainsFunc(s.Moves, func(other Move) bool {
		return len(other.Avoid) > 0 && s.Avoided.Union(sets.New(move.Avoid...)).HasAll(other.Targets...)
	})
}

// placedBesides counts the other pods of a pod's workload that have a node.
func (p *planner) placedBesides(pod *cluster.Pod) int {
	workload := p.allWorkloads().Of(pod)
	if workload == nil {
		return 0
	}
	return lo.CountBy(workload.Pods, func(other *cluster.Pod) bool { return other.UID != pod.UID && other.NodeName != "" && other.Moves() })
}

// steer asks for the taints that a pod's successor needs, and reports whether they are in place so that it may be evicted.
func (d *nodePlanner) steer(pod *cluster.Pod) bool {
	if d.down() || !pod.Moves() || pod.IsJob() || (d.urgent && d.passed(d.stopBy(pod).Add(-boundWithin))) {
		return true
	}
	workload := d.allWorkloads().Of(pod)
	if !d.forecast.AtRisk(pod, workload) || (d.requested && d.stranded(workload)) {
		return true
	}
	// Where a successor may go depends on where the one before it went.
	if len(d.inherited) > 0 || slices.ContainsFunc(d.steering.Moves, func(m Move) bool { return m.Pod.Workload() == workload.Key }) {
		return false
	}
	destinations := d.forecast.Of(pod, workload)
	move := Move{Pod: pod, Avoid: destinations.Breaking, Targets: destinations.Keeping, Placed: d.placedBesides(pod) + 1}
	if len(move.Avoid) > 0 && len(move.Targets) == 0 {
		waits := d.waitForRoom(workload, destinations)
		if waits {
			return false
		}
		move.Avoid = nil
	}
	if d.steering.conflicts(move) {
		return false
	}
	d.steering.add(move)
	return !slices.ContainsFunc(move.Avoid, func(name string) bool {
		since, tainted := d.snapshot.Node(name).TaintedAt(v1alpha1.TaintSteering)
		return !tainted || d.now.Before(since.Add(steeringSeenAfter))
	})
}

// waitForRoom gives provisioning time to launch a node that keeps a workload spread, and reports whether the drain still
// waits.
func (d *nodePlanner) waitForRoom(workload *cluster.Workload, destinations disruption.Destinations) bool {
	since := lo.CoalesceOrEmpty(d.history.Steering.noRoomSince[workload.Key], d.now)
	if destinations.Booting {
		since = d.now
	}
	d.steering.noRoomSince[workload.Key] = since
	if d.passed(since.Add(d.timeouts.Batch + placedWithin)) {
		return false
	}
	d.wait(v1alpha1.DrainWaitingForRoom, fmt.Sprintf("Waiting for a node that keeps %s spread", workload.Key))
	return true
}

// concludeSteering adds to the decision the nodes whose taint is to be added or removed.
func (p *planner) concludeSteering(decision *Decision) {
	for _, node := range p.snapshot.Nodes {
		_, tainted := node.TaintedAt(v1alpha1.TaintSteering)
		switch avoided := p.steering.Avoided.Has(node.Name); {
		case avoided && !tainted && node.Object != nil:
			decision.Steer = append(decision.Steer, node)
		case tainted && !avoided && !slices.Contains(p.inherited, node.Name):
			decision.Unsteer = append(decision.Unsteer, node)
		}
	}
	if len(p.steering.Moves)+len(p.inherited) > 0 {
		decision.Recheck = p.now.Add(time.Second)
	}
	decision.Steering = p.steering
	if len(p.inherited) > 0 {
		decision.Steering.Avoided = nil
	}
}
