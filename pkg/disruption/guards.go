package disruption

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// cordonGrace is how long someone else's cordon keeps a node. Whoever drains a node by hand wants to look at it.
const cordonGrace = time.Hour

// obstacle is what keeps a node. The zero value is nothing.
type obstacle struct {
	code    Code
	message string
	// until is when it ends by itself, if it does.
	until time.Time
}

// guards knows what protects nodes and their pods. It is not safe for concurrent use.
type guards struct {
	now       time.Time
	budgets   *PodBudgets
	workloads func() cluster.Workloads
	landings  *Landings
	// foreign are the open nodes that are not ours.
	foreign []*cluster.Node
}

func newGuards(snapshot *cluster.Snapshot) guards {
	return guards{
		now: snapshot.Now, budgets: NewPodBudgets(snapshot.DisruptionBudgets), landings: NewLandings(snapshot),
		workloads: sync.OnceValue(func() cluster.Workloads { return cluster.NewWorkloads(snapshot) }),
		foreign:   lo.Filter(snapshot.Nodes, func(node *cluster.Node, _ int) bool { return node.Machine == nil && node.Phase == cluster.Open }),
	}
}

// check returns what keeps a node from going for a reason. What lasts comes before what may pass.
func (g guards) check(node *cluster.Node, reason v1alpha1.DisruptionReason) obstacle {
	if key := keepingAnnotation(node, reason); key != "" {
		return obstacle{code: NodeAnnotation, message: fmt.Sprintf("the node has the annotation %s=true", key)}
	}
	if until := cordonedAt(node).Add(cordonGrace); until.After(g.now) {
		return obstacle{code: Unavailable, message: "someone else has cordoned it, which keeps it for an hour", until: until}
	}
	rules := []func(*cluster.Pod) obstacle{g.protection}
	switch reason {
	case v1alpha1.ReasonUnhealthy:
		// A sick node's pods are what keeps their workloads from recovering. The drain still asks for each eviction.
	case v1alpha1.ReasonUnderutilized:
		rules = append(rules, g.outage, g.unsteerable, g.podBudget, g.degraded)
	default:
		rules = append(rules, g.podBudget, g.longDegraded)
	}
	for _, rule := range rules {
		for _, pod := range node.Pods {
			if found := rule(pod); found.code != "" {
				return found
			}
		}
	}
	return obstacle{}
}

func (g guards) protection(pod *cluster.Pod) obstacle {
	if protection := Protected(pod, g.now); protection.Message != "" {
		return obstacle{ProtectedPod, protection.Message, protection.Until}
	}
	return obstacle{}
}

// outage keeps the pods whose eviction would lose work or leave a service with no pod.
func (g guards) outage(pod *cluster.Pod) obstacle {
	if !pod.Moves() || pod.SafeToEvict() {
		return obstacle{}
	}
	if pod.IsJob() {
		return obstacle{code: RunningJob, message: fmt.Sprintf("pod %s runs to completion, and is not evicted to save money", pod.Key())}
	}
	workload := g.workloads().Of(pod)
	servesElsewhere := func(other *cluster.Pod) bool { return other.Ready && other.Moves() && other.NodeName != pod.NodeName }
	switch {
	case workload.Replicas == 1 && !canSurge(pod, workload):
		return obstacle{code: LoneReplica, message: fmt.Sprintf(
			"pod %s is the only replica of %s, and no successor can be started before it stops", pod.Key(), workload.Key)}
	case Sticks(pod) && !slices.ContainsFunc(workload.Pods, servesElsewhere):
		return obstacle{code: LoneReplica, message: fmt.Sprintf(
			"%s runs on no other node, and tolerates the taint and the cordon that would move it", workload.Key)}
	}
	return obstacle{}
}

// unsteerable keeps a pod whose successor could break its workload's spread on a node that is not ours to taint.
func (g guards) unsteerable(pod *cluster.Pod) obstacle {
	hasRoom := func(node *cluster.Node) bool {
		return pod.NextShape().Requests.Fits(node.Allocatable.Sub(node.Requested))
	}
	if !pod.Moves() || pod.IsJob() || !slices.ContainsFunc(g.foreign, hasRoom) {
		return obstacle{}
	}
	workload := g.workloads().Of(pod)
	if !g.landings.AtRisk(pod, workload) {
		return obstacle{}
	}
	if breaking := g.landings.among(g.foreign, pod, workload).Foreign; len(breaking) > 0 {
		return obstacle{code: NothingCheaper, message: fmt.Sprintf(
			"kube-scheduler could move pod %s to node %s, which is not ours, and leave %s less spread", pod.Key(), breaking[0], workload.Key)}
	}
	return obstacle{}
}

func (g guards) podBudget(pod *cluster.Pod) obstacle {
	if pod.BelongsToNode() && Sticks(pod) {
		return obstacle{} // A drain evicts all the others, daemons included.
	}
	if refusal := g.budgets.Refusal(pod); refusal != "" {
		return obstacle{code: PodDisruptionBudget, message: refusal}
	}
	return obstacle{}
}

// degraded keeps a ready pod with no PodDisruptionBudget while too many of its fellows are away.
func (g guards) degraded(pod *cluster.Pod) obstacle {
	if !pod.Ready || !pod.Moves() || pod.IsJob() || len(g.budgets.Matching(pod.Shape)) > 0 {
		return obstacle{}
	}
	if workload := g.workloads().Of(pod); Allowance(workload) == 0 {
		return obstacle{code: ReplicasUnready, message: fmt.Sprintf("%s has too few ready replicas to spare one", workload.Key)}
	}
	return obstacle{}
}

// longDegraded is degraded for a roll, which buys its next replacement while the last one's pods are starting.
func (g guards) longDegraded(pod *cluster.Pod) obstacle {
	found := g.degraded(pod)
	if found.code == "" {
		return found
	}
	starting := func(other *cluster.Pod) bool {
		return other.Terminating() || (!other.Ready && g.now.Sub(other.Created) < startupPatience)
	}
	if slices.ContainsFunc(g.workloads().Of(pod).Pods, starting) {
		return obstacle{}
	}
	return found
}

// cordonedAt returns when someone else cordoned a node, and zero if nobody has.
func cordonedAt(node *cluster.Node) time.Time {
	if !node.CordonedByOther() {
		return time.Time{}
	}
	at, _ := node.TaintedAt(corev1.TaintNodeUnschedulable)
	return lo.CoalesceOrEmpty(at, node.PodsChanged)
}

// Kept reports whether an annotation on one of our nodes, or on its Machine, forbids every voluntary disruption.
func Kept(node *cluster.Node) bool { return keepingAnnotation(node, v1alpha1.ReasonDrifted) != "" }

func keepingAnnotation(node *cluster.Node, reason v1alpha1.DisruptionReason) string {
	keys := []string{v1alpha1.AnnotationDoNotDisrupt, v1alpha1.AnnotationDoNotConsolidate, v1alpha1.AnnotationScaleDownDisabled}
	if !reason.SavesMoney() {
		keys = keys[:1]
	}
	for _, key := range keys {
		if (node.Object != nil && strings.EqualFold(node.Object.Annotations[key], "true")) ||
			strings.EqualFold(node.Machine.Annotations[key], "true") {
			return key
		}
	}
	return ""
}
