package scaledown

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

type replica struct {
	*cluster.Pod
	node *cluster.Node
	cost int32
}

// scalingWorkloads returns those whose replicas have been seen to change. Annotating the pods of all the others would be a write for
// each pod, for nothing. Our own annotations carry the knowledge across a restart.
func scalingWorkloads(workloads cluster.Workloads) sets.Set[*cluster.Workload] {
	scaling := sets.New[*cluster.Workload]()
	for _, workload := range workloads {
		if workload.Rescaled || slices.ContainsFunc(workload.Pods, hasOurCost) {
			scaling.Insert(workload)
		}
	}
	return scaling
}

// deletionCosts returns the cost of each pod that should have one, which is its node's.
func deletionCosts(snapshot *cluster.Snapshot, scaling sets.Set[*cluster.Workload], byNode map[*cluster.Node]int32) map[*cluster.Pod]int32 {
	asReplica := func(pod *cluster.Pod, _ int) (replica, bool) {
		node := snapshot.Node(pod.NodeName)
		ordered := node != nil && !isGoing(node) && pod.Owner.Kind == cluster.KindReplicaSet && !pod.CustomOwner && pod.Moves()
		return replica{pod, node, byNode[node]}, ordered
	}
	costs := map[*cluster.Pod]int32{}
	for workload := range scaling {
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

// SetCost gives a pod our deletion cost and its copy, or takes both off for a cost of 0. A pod with a user's cost only loses the copy.
func SetCost(pod *corev1.Pod, cost int32) {
	_, ours := cluster.OurDeletionCost(pod.Annotations)
	delete(pod.Annotations, v1alpha1.AnnotationDeletionCost)
	if ours {
		delete(pod.Annotations, corev1.PodDeletionCost)
	}
	if cost != 0 && !metav1.HasAnnotation(pod.ObjectMeta, corev1.PodDeletionCost) {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, corev1.PodDeletionCost, strconv.Itoa(int(cost)))
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationDeletionCost, strconv.Itoa(int(cost)))
	}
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
