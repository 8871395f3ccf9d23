package scaledown

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// A ReplicaSet deletes the pods of lowest cost first, and a pod without the annotation costs 0. All of our costs are below that.
// Each follows from the pod's node alone, so it seldom has to be written again.
const (
	// stepCost is added for each step of the fill order, so that pods leave the nodes first that get new ones last.
	stepCost = -500_000_000
	// ageStep is the difference in nodes' ages that lowers the cost by one.
	ageStep = time.Second
)

// costEpoch is when a node's pods would cost -1. Later nodes' cost less, as far as stepCost after 15 years.
var costEpoch = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

// nodeCost puts the newest node of a step first. It was launched for the replicas that came last, so a scale-in that undoes a
// scale-out leaves it empty.
func nodeCost(node *cluster.Node, order cluster.FillOrder) int32 {
	return stepCost*int32(order) - 1 - int32(min(max(node.Machine.CreationTimestamp.Sub(costEpoch)/ageStep, 0), -stepCost-1))
}

type replica struct {
	*cluster.Pod
	node *cluster.Node
	cost int32
}

// deletionCosts returns the cost of each pod that should have one.
func deletionCosts(
	snapshot *cluster.Snapshot, workloads cluster.Workloads, removable sets.Set[*cluster.Node], orders map[*cluster.Node]cluster.FillOrder,
) map[*cluster.Pod]int32 {
	asReplica := func(pod *cluster.Pod, _ int) (replica, bool) {
		r := replica{Pod: pod, node: snapshot.Node(pod.NodeName)}
		if removable.Has(r.node) {
			r.cost = nodeCost(r.node, orders[r.node])
		}
		return r, r.node != nil && !isGoing(r.node) && pod.Owner.Kind == cluster.KindReplicaSet && !pod.CustomOwner && pod.Moves()
	}
	costs := map[*cluster.Pod]int32{}
	for _, workload := range workloads {
		// Annotating the pods of workloads that never scale would be a write for each pod, for nothing. Our own annotations carry
		// the knowledge across a restart.
		if !workload.Rescaled && !slices.ContainsFunc(workload.Pods, hasOurCost) {
			continue
		}
		byReplicaSet := lo.GroupBy(lo.FilterMap(workload.Pods, asReplica), func(r replica) string { return r.Owner.Name })
		for _, replicas := range byReplicaSet {
			if slices.ContainsFunc(replicas, replica.hasUsersCost) {
				continue
			}
			// A pod that is not Ready is deleted first whatever it costs, and its status is still changing. One on a cordoned
			// or failing node must not count among those that a scale-in keeps.
			replicas = slices.DeleteFunc(replicas, func(r replica) bool { return !r.Ready || r.node.Phase == cluster.Closed })
			for _, r := range withoutLastReplicas(replicas) {
				costs[r.Pod] = r.cost
			}
		}
	}
	return costs
}

func hasOurCost(pod *cluster.Pod) bool {
	_, ours := cluster.OurDeletionCost(pod.Annotations)
	return ours
}

func (r replica) hasUsersCost() bool {
	_, set := r.Annotations[corev1.PodDeletionCost]
	return set && !hasOurCost(r.Pod)
}

// evenShare is how much of an even spread each zone keeps, for pods that ask for one.
const evenShare = 0.7

// withoutLastReplicas leaves out the pods that a scale-in should keep longest. Costs override the ReplicaSet's own preference
// for spreading, so two of these are in different zones, or failing that on different nodes.
func withoutLastReplicas(replicas []replica) []replica {
	if len(replicas) == 0 {
		return nil
	}
	slices.SortStableFunc(replicas, func(a, b replica) int {
		return cmp.Or(cmp.Compare(b.cost, a.cost), a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
	})
	perZone, most := 1, 2
	if len(replicas[0].Shape.Spread) > 0 {
		zones := lo.UniqBy(replicas, func(r replica) string { return r.node.Zone })
		perZone, most = max(int(evenShare*float64(len(replicas)/len(zones))), 1), len(replicas)
	}
	var last, rest []replica
	inZone := map[string]int{}
	for _, r := range replicas {
		if inZone[r.node.Zone] < perZone && len(last) < most {
			inZone[r.node.Zone]++
			last = append(last, r)
		} else {
			rest = append(rest, r)
		}
	}
	elsewhere := func(r replica) bool { return r.node != last[0].node }
	if i := slices.IndexFunc(rest, elsewhere); i >= 0 && !slices.ContainsFunc(last, elsewhere) {
		return slices.Delete(rest, i, i+1)
	}
	return rest
}
