package disruption

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// Landings foretells where an evicted pod's successor could land, and what that would do to its workload's spread.
// It does no work until it is asked, and is not safe for concurrent use.
type Landings struct {
	snapshot *cluster.Snapshot
	spread   *scheduling.SpreadChecker
	filter   *scheduling.Filter
}

// Landing sorts the nodes that could take a successor.
type Landing struct {
	// Breaking are our nodes, open or about to be, where it would break the spread. Foreign are those that are not ours to taint.
	Breaking, Foreign []string
	// Keeping are the open nodes where it would not, and the held ones that await it.
	Keeping []string
	// Booting is true when such a node is still starting.
	Booting bool
}

// NewLandings returns the Landings of a snapshot.
func NewLandings(snapshot *cluster.Snapshot) *Landings {
	return &Landings{snapshot: snapshot, spread: scheduling.NewSpreadChecker(snapshot)}
}

// AtRisk reports whether it can matter where a pod's successor lands. It is quick for most pods: their fellows that
// stay are in two zones, and they prefer no more than that.
func (l *Landings) AtRisk(pod *cluster.Pod, workload *cluster.Workload) bool {
	if workload.Replicas < 2 {
		return false
	}
	stays := func(node *cluster.Node) bool { return node.Name != pod.NodeName && node.Phase == cluster.Open }
	if l.fellowsInTwoZones(pod, workload, stays) {
		return prefersSpread(pod.Shape) && l.spread.DependsOn(pod)
	}
	// A second zone that only fellows on leaving nodes hold would be lost if they all went at once.
	return l.fellowsInTwoZones(pod, workload, func(*cluster.Node) bool { return true }) || l.spread.DependsOn(pod)
}

func prefersSpread(shape *cluster.Shape) bool {
	soft := func(spread corev1.TopologySpreadConstraint) bool {
		return spread.WhenUnsatisfiable == corev1.ScheduleAnyway
	}
	if affinity := shape.Affinity; affinity != nil && affinity.PodAntiAffinity != nil &&
		len(affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 {
		return true
	}
	return slices.ContainsFunc(shape.Spread, soft)
}

func (l *Landings) fellowsInTwoZones(pod *cluster.Pod, workload *cluster.Workload, counts func(*cluster.Node) bool) bool {
	var first string
	for _, other := range workload.Pods {
		node := l.snapshot.Node(other.NodeName)
		if node == nil || other == pod || !counts(node) || !other.Moves() || other.Owner != pod.Owner {
			continue
		}
		switch zone := node.Labels[corev1.LabelTopologyZone]; {
		case first == "":
			first = zone
		case zone != "" && zone != first:
			return true
		}
	}
	return false
}

// Of looks at every node with room for a pod.
func (l *Landings) Of(pod *cluster.Pod, workload *cluster.Workload) Landing {
	return l.among(l.snapshot.Nodes, pod, workload)
}

func (l *Landings) among(nodes []*cluster.Node, pod *cluster.Pod, workload *cluster.Workload) Landing {
	breaks := l.breaksFor(pod, workload)
	awaits := func(awaited cluster.ExpectedPods) bool { return awaited.ShapeID == pod.NextShape().ID }
	var landing Landing
	for _, node := range nodes {
		awaited := slices.ContainsFunc(node.ExpectedPods, awaits)
		switch {
		case !awaited && mayOpenFor(pod, node) && breaks(node):
			landing.Breaking = append(landing.Breaking, node.Name)
		case node.Name == pod.NodeName, !awaited && (node.Phase != cluster.Open || !l.fits(pod, node, breaks)):
		case awaited && breaks(node): // Our binder prefers the other zones.
		case node.Phase == cluster.Booting || node.MissingFor(pod) != nil:
			landing.Booting = true
		case !breaks(node):
			landing.Keeping = append(landing.Keeping, node.Name)
		case node.Machine == nil:
			landing.Foreign = append(landing.Foreign, node.Name)
		default:
			landing.Breaking = append(landing.Breaking, node.Name)
		}
	}
	return landing
}

// mayOpenFor reports whether a new node has room for a pod, and could open before the pod's successor is bound.
func mayOpenFor(pod *cluster.Pod, node *cluster.Node) bool {
	registered := node.Phase == cluster.Held || (node.Phase == cluster.Booting && node.Object != nil)
	return registered && pod.NextShape().Requests.Fits(node.Allocatable.Sub(node.Requested))
}

// breaksFor asks once for each zone about the nodes that have none of the workload's pods.
func (l *Landings) breaksFor(pod *cluster.Pod, workload *cluster.Workload) func(*cluster.Node) bool {
	occupied, byZone := map[string]bool{}, map[string]bool{}
	for _, other := range workload.Pods {
		occupied[other.NodeName] = true
	}
	return func(node *cluster.Node) bool {
		if occupied[node.Name] {
			return l.spread.Breaks(pod, node)
		}
		zone := node.Labels[corev1.LabelTopologyZone]
		if _, known := byZone[zone]; !known {
			byZone[zone] = l.spread.Breaks(pod, node)
		}
		return byZone[zone]
	}
}

// fits passes over a refusal by a spread, which counts the very pod that is about to go. Room that is kept for
// daemons to come is not relied on, but kube-scheduler can still break a spread with it.
func (l *Landings) fits(pod *cluster.Pod, node *cluster.Node, breaks func(*cluster.Node) bool) bool {
	if !pod.NextShape().Requests.Fits(node.Allocatable.Sub(node.Requested)) {
		return false
	}
	if l.filter == nil {
		l.filter = scheduling.NewFilter(l.snapshot, scheduling.AsBinder)
	}
	refusal := l.filter.Check(pod.AsSuccessor(), node)
	return node.MissingFor(pod) == nil &&
		(refusal == nil || refusal.Rule == scheduling.RuleSpread || (refusal.Rule == scheduling.RuleResources && breaks(node)))
}
