package scheduling

import (
	"strconv"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/backoff"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

func isLeaving(node *cluster.Node) bool { return node.Phase == cluster.Leaving }

// Planner answers many questions about one snapshot, and keeps what it derives between them. It is not safe for
// concurrent use.
type Planner struct {
	snapshot *cluster.Snapshot
	state    *constraints.ClusterState
	index    *offerindex.Index
	room     *constraints.RoomIndex
	awaited  awaited
	// earmarked keep their slots for the nodes that they replace. Only a job that moves a Chosen node uses their spare room.
	earmarked map[*cluster.Node]bool
	// departed holds the Leaving nodes, and those that a Commit has removed.
	departed []*cluster.Node
	// settled holds the pods that a Commit has placed.
	settled map[*cluster.Pod]bool
	// successors holds what stands in plans for each running pod whose successor will differ.
	successors map[*cluster.Pod]*cluster.Pod
	// machines counts the planned machines that have been given a name.
	machines int
	// zoneCounts has the nodes that are not going, and those that a Commit has added.
	zoneCounts offerindex.ZoneCounts
	// gate holds back the launches that have been fruitless.
	gate *backoff.Launches
	// replicas is nil until it is first needed.
	replicas *replicaIndex
}

// Options changes what Replan does.
type Options struct {
	// Pending also places the pods that Plan would.
	Pending bool
	// Queued, with Pending, also gives free room to the pods that kube-scheduler has not come to yet.
	Queued bool
	// Closed, if set, picks the existing nodes that take no pod.
	Closed func(*cluster.Node) bool
	// MoveJobs also places the Jobs' pods that would be left to finish on the removed nodes.
	MoveJobs bool
	// KeepDomains counts the removed nodes' domains in required spreads, as kube-scheduler does until those nodes have gone.
	// Without it, a plan may empty a domain where nothing is on sale, and its pods then wait for the end of the drain.
	KeepDomains bool
	// NoRoom closes every existing node.
	NoRoom bool
	// Thorough searches as long as Plan does, and also tries to honour every preference that costs nothing.
	Thorough bool
}

// NewPlanner returns a planner for a snapshot.
func NewPlanner(snapshot *cluster.Snapshot) *Planner {
	p := &Planner{snapshot: snapshot, state: constraints.NewClusterState(snapshot), index: offerindex.New(snapshot), settled: map[*cluster.Pod]bool{}}
	p.earmarked, p.zoneCounts = ReservedForAction(snapshot), offerindex.ZoneCounts{}
	p.gate = backoff.ForLaunches(snapshot)
	p.state.PlanClaims(p.awaitingCapacity)
	var open []*constraints.NodeInfo
	for _, node := range snapshot.Nodes {
		if isLeaving(node) {
			p.departed = append(p.departed, node)
			continue
		}
		if node.Phase == cluster.Closed && node.Object == nil {
			continue
		}
		h := p.state.AddPlanned(node)
		h.MayChangeZone = awaitsZone(node)
		h.Free.Pods = int64(snapshot.AddressableSlots(node, p.index.Addresses, int(h.Free.Pods)))
		countNode(p.zoneCounts, node, 1)
		if takesPods(node) {
			open = append(open, h)
			p.awaited.add(p.state, h)
		}
	}
	for _, pod := range snapshot.Pending {
		if h := p.state.Node(pod.NominatedNode); h != nil && pod.NominatedNode != "" {
			p.state.Reserve(pod.Shape, 1, h)
		}
	}
	p.room = constraints.NewRoomIndex(open)
	p.state.OnChange = p.room.Update
	p.state.Commit()
	return p
}

// newPlannerOfAllNodes also has the Leaving nodes as hosts, for questions about where pods are now.
func newPlannerOfAllNodes(snapshot *cluster.Snapshot) *Planner {
	p := NewPlanner(snapshot)
	for _, node := range p.departed {
		p.state.AddPlanned(node)
	}
	return p
}

// Replan says where the pods of some nodes would go if those nodes went, and changes nothing. The nodes still count
// against limits, and their pods buy machines whatever their priority. The result has no LowerBound.
func (p *Planner) Replan(remove []*cluster.Node, options Options) *Result {
	defer p.state.Rollback(p.state.Checkpoint())
	j := p.newJob(remove, options)
	return j.result(j.solve().best)
}

// Commit makes later calls see a result of Replan as done. Its new machines count for rules and limits, but take
// no more pods.
func (p *Planner) Commit(remove []*cluster.Node, result *Result) {
	p.uncount(p.zoneCounts, remove)
	p.remove(remove)
	p.departed = append(p.departed, remove...)
	for _, placement := range result.Existing {
		h := p.state.Node(placement.Node.Name)
		for _, pod := range placement.Pods {
			p.awaited.receive(p.state, h, pod)
			p.settle(pod, h)
		}
	}
	for _, machine := range result.Machines {
		h := p.addMachine(machine)
		h.MayChangeZone = mayChangeZone(machine.Candidates)
		p.zoneCounts.Add(machine.Source.Name, machine.Offering.Zone, 1)
		for _, pod := range machine.Pods {
			p.settle(pod, h)
		}
		addressed := catalog.AddressedPods(len(machine.Pods), len(machine.Daemons))
		p.index.TakeAddresses(machine.Source, machine.Offering, machine.Subnet, addressed)
		p.index.CountAgainstLimits(machine.Source, machine.Offering, machine.Candidates)
	}
	p.state.Commit()
}

func (p *Planner) settle(pod *cluster.Pod, h *constraints.NodeInfo) {
	p.state.Place(pod, h)
	p.settled[pod] = true
	if isReplica(pod) {
		r := p.replicaIndex().of(pod)
		r.placed = append(r.placed, placedReplica{pod, h})
	}
}

// uncount takes nodes that are about to be removed out of some counts.
func (p *Planner) uncount(counts offerindex.ZoneCounts, nodes []*cluster.Node) {
	for _, node := range nodes {
		if h := p.state.Node(node.Name); h != nil && !h.Removed {
			countNode(counts, node, -1)
		}
	}
}

// remove takes nodes out of the world, and returns the pods that then need a place.
func (p *Planner) remove(nodes []*cluster.Node) []*cluster.Pod {
	var pods []*cluster.Pod
	for _, node := range nodes {
		if h := p.state.Node(node.Name); h != nil && !h.Removed {
			pods = appendMovable(pods, h.Pods())
			p.state.Remove(h)
		} else if isLeaving(node) {
			pods = append(pods, p.displaced(node)...)
		}
	}
	return pods
}

// displaced returns the pods of a Leaving node whose successors will need a place. A pod with no controller has none.
func (p *Planner) displaced(node *cluster.Node) []*cluster.Pod {
	return lo.Filter(node.Pods, func(pod *cluster.Pod, _ int) bool {
		return needsSuccessor(pod) && !p.settled[p.successor(pod)]
	})
}

// successor returns the pod that needs a place when this one moves. It is the same pointer each time.
func (p *Planner) successor(pod *cluster.Pod) *cluster.Pod {
	if pod.Successor == nil {
		return pod
	}
	if p.successors == nil {
		p.successors = map[*cluster.Pod]*cluster.Pod{}
	}
	if p.successors[pod] == nil {
		p.successors[pod] = pod.AsSuccessor()
	}
	return p.successors[pod]
}

// needsSuccessor reports whether a pod's controller will make another in its place, and has not done so yet. A
// StatefulSet does that only once the pod has gone.
func needsSuccessor(pod *cluster.Pod) bool {
	replaced := pod.Released || (pod.Terminating() && pod.Owner.Kind != cluster.KindStatefulSet)
	return pod.Owner.Kind != "" && !pod.BelongsToNode() && !replaced
}

// UrgentWithin is how near the end of an instance must be for its drain to wait for nothing.
const UrgentWithin = 10 * time.Minute

// finishesInPlace reports whether a pod is a Job's that the drain of its node leaves to finish, so that it needs no room.
func (p *Planner) finishesInPlace(pod *cluster.Pod) bool {
	if !pod.IsJob() || pod.SafeToEvict() {
		return false
	}
	node := p.snapshot.Node(pod.NodeName)
	if node == nil || !node.Ready() {
		return false
	}
	deadline := lo.FromPtr(lo.FromPtr(node.Machine).Status.Retirement).Deadline
	return deadline == nil || deadline.Sub(p.snapshot.Now) > UrgentWithin
}

func appendMovable(movable, pods []*cluster.Pod) []*cluster.Pod {
	for _, pod := range pods {
		if pod.Moves() {
			movable = append(movable, pod)
		}
	}
	return movable
}

// addMachine adds a planned machine to the world, with its daemons and no pods.
func (p *Planner) addMachine(machine *Machine) *constraints.NodeInfo {
	p.machines++
	name := "(planned " + strconv.Itoa(p.machines) + ")"
	set := labels.Merge(machine.Source.NodeLabels(machine.Offering), machine.CustomLabels)
	set[corev1.LabelHostname] = name
	return p.state.AddPlanned(&cluster.Node{
		Name: name, Labels: set, Taints: machine.Source.Taints,
		Allocatable: machine.Offering.Allocatable, ExpectedDaemons: machine.Daemons,
	})
}
