package drain

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

const (
	// createdWithin is how long a controller whose replicas are not known gets to make an evicted pod's successor.
	createdWithin = 30 * time.Second
	// placedWithin is how long, beyond a batch, a refused pod may take to get a Machine or to bind to a node that has opened.
	placedWithin = 15 * time.Second
	// missingFor is how long a successor may go unmade or unscheduled, as under a quota, before it is given up.
	// kube-controller-manager may be that far behind a large drain.
	missingFor = 2 * time.Minute
)

// replicas is a workload as it will be once the steps that have been taken or planned have had their effect.
type replicas struct {
	workload cluster.Workload
	// serving are the ready pods that its controller counts, and released those that serve until their successors do.
	serving, released sets.Set[*cluster.Pod]
	// size is how many pods it should have.
	size int
	// oldestUnready is when the oldest of its unready pods was created.
	oldestUnready time.Time
}

// serves reports whether a pod takes requests, as far as the snapshot shows.
func (p *planner) serves(pod *cluster.Pod) bool {
	node := p.snapshot.Node(pod.NodeName)
	return pod.Ready && node != nil && !isDown(node)
}

// replicasOf returns the replicas of a pod's workload. The pod must not be a daemon or a static pod.
func (p *planner) replicasOf(pod *cluster.Pod) *replicas {
	key := pod.Workload()
	if known := p.replicas[key]; known != nil {
		return known
	}
	r := &replicas{workload: *p.allWorkloads()[key], serving: sets.New[*cluster.Pod](), released: sets.New[*cluster.Pod]()}
	for _, replica := range r.workload.Pods {
		last := p.history.Attempts[replica.UID]
		released := replica.Released || last.mayHaveReleased()
		if released && p.serves(replica) && !replica.Terminating() && !last.mayHaveRemovedReady() {
			r.released.Insert(replica)
		}
		if !replica.Moves() {
			continue
		}
		r.size++
		if p.serves(replica) && !released && !last.mayHaveRemovedReady() && !p.history.isUnconfirmed(replica.UID, p.now) {
			r.serving.Insert(replica)
		}
		if !replica.Ready && (r.oldestUnready.IsZero() || replica.Created.Before(r.oldestUnready)) {
			r.oldestUnready = replica.Created
		}
	}
	if r.workload.Observed {
		r.size = r.workload.Replicas
	} else {
		r.size = max(r.size, p.recent()[key])
		r.workload.Replicas = max(r.workload.Replicas, r.size)
	}
	p.replicas[key] = r
	return r
}

// recentSizes returns each workload's size before its latest evictions. Without it, a workload that is known only by its pods
// would seem complete between the end of an evicted pod and the creation of its successor.
func (p *planner) recentSizes() map[cluster.WorkloadKey]int {
	sizes := map[cluster.WorkloadKey]int{}
	for _, attempt := range p.history.Attempts {
		if attempt.mayHaveRemoved() && !p.passed(attempt.At.Add(createdWithin)) {
			workload := attempt.Pod.Workload()
			sizes[workload] = max(sizes[workload], attempt.Replicas)
		}
	}
	return sizes
}

// including returns the workload with a pod counted as ready, even if the evictions of others cannot rely on it.
func (r *replicas) including(pod *cluster.Pod) *cluster.Workload {
	workload := r.workload
	workload.Ready = r.serving.Len()
	if !r.serving.Has(pod) && !pod.Released {
		workload.Ready++
	}
	return &workload
}

func (p *planner) countAsAway(pod *cluster.Pod) {
	if !pod.BelongsToNode() {
		p.replicasOf(pod).serving.Delete(pod)
		p.replicasOf(pod).released.Delete(pod)
	}
}

// whole reports whether as many pods serve as the workload should have.
func (r *replicas) whole() bool { return r.serving.Len()+r.released.Len() >= r.size }

// wholeWithout reports whether that would still hold after the eviction of a released pod.
func (r *replicas) wholeWithout(pod *cluster.Pod) bool {
	return r.whole() && (!r.released.Has(pod) || r.serving.Len()+r.released.Len() > r.size)
}

// takesLastReplica returns an error if the drain is optional, and ending these pods together would leave a workload with no
// ready pod.
func (d *nodePlanner) takesLastReplica(pods []*cluster.Pod) error {
	for _, pod := range pods {
		r := d.replicasOf(pod)
		if !r.serving.Has(pod) || pod.IsJob() {
			continue
		}
		workload := r.including(pod)
		workload.Ready -= lo.CountBy(pods, r.serving.Has) - 1
		if d.keepsLast(pod, workload) {
			return fmt.Errorf("%s has no ready pod elsewhere", workload.Key)
		}
	}
	return nil
}

// assignReliesOn sets ReliesOn for each eviction of a ready pod, to a replica that is left once all plans are carried out.
func (p *planner) assignReliesOn(plans []*Plan) {
	left := map[*replicas]*cluster.Pod{}
	for _, plan := range plans {
		for i := range plan.Steps {
			step := &plan.Steps[i]
			if pod := step.Pod; !step.Verb.removes() || step.Forced || plan.Urgent || pod.BelongsToNode() || pod.IsJob() || !p.serves(pod) {
				continue
			}
			r := p.replicasOf(step.Pod)
			if _, known := left[r]; !known {
				left[r], _ = lo.Find(r.workload.Pods, r.serving.Has)
			}
			step.ReliesOn = left[r]
		}
	}
}

// stranded reports whether a workload's successors clearly have nowhere to go. It must have looked so for a while, since it
// also does in the gaps between an eviction, a launch and a binding.
func (p *planner) stranded(workload *cluster.Workload) bool {
	pending := lo.Filter(workload.Pods, func(pod *cluster.Pod, _ int) bool { return pod.NodeName == "" })
	placed := lo.CountBy(workload.Pods, func(pod *cluster.Pod) bool { return pod.NodeName != "" && pod.Moves() })
	if placed >= workload.Replicas || slices.ContainsFunc(pending, p.nodeIsComing) {
		return false
	}
	timeout := missingFor
	if slices.ContainsFunc(pending, func(pod *cluster.Pod) bool { return pod.Unschedulable }) {
		timeout = p.timeouts.Batch + placedWithin
	}
	since := lo.CoalesceOrEmpty(p.history.Unplaced[workload.Key], p.now)
	stranded := p.passed(since.Add(timeout))
	if !stranded && slices.ContainsFunc(workload.Pods, p.isStoppingInTime) {
		since = p.now // A successor may need the name or the place of the pod before it.
	}
	p.unplaced[workload.Key] = since
	return stranded
}

func (p *planner) isStoppingInTime(pod *cluster.Pod) bool {
	return pod.Terminating() && p.now.Before(pod.DeletedAt)
}

// awaitedShapes has the ID of each shape that a node keeps room for. The value is true while such a node is still booting.
func awaitedShapes(snapshot *cluster.Snapshot) map[string]bool {
	booting := map[string]bool{}
	for node := range snapshot.Machines() {
		if node.Unopened() {
			for _, shape := range node.Machine.Spec.Shapes {
				booting[shape.ID] = booting[shape.ID] || node.Phase == cluster.Booting
			}
		}
		for _, expected := range node.ExpectedPods {
			booting[expected.ShapeID] = lo.ValueOr(booting, expected.ShapeID, false)
		}
	}
	return booting
}

func (p *planner) nodeIsComing(pod *cluster.Pod) bool {
	return lo.HasKey(p.awaited(), pod.NextShape().ID)
}

// nodeIsBooting reports whether a node that was launched for pods like this one cannot take them yet.
func (p *planner) nodeIsBooting(pod *cluster.Pod) bool { return p.awaited()[pod.NextShape().ID] }
