package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// View is a way of seeing the cluster's nodes.
type View int

const (
	// AsScheduler sees what kube-scheduler does: the registered Nodes, with their cordons and taints.
	AsScheduler View = iota
	// AsBinder sees nodes as they will be once they open. It looks past our own hold, keeps room for the
	// daemons that are still to come, and counts every node of the snapshot as a domain, booting or not.
	AsBinder
)

// FitChecker judges pods and nodes by kube-scheduler's filters. It is not safe for concurrent use.
type FitChecker struct {
	view      View
	world     *constraints.ClusterState
	nominated map[string][]*cluster.Pod
	asked     map[*cluster.Needs]constraints.NodeRules
}

// NewFitChecker returns a filter for a snapshot. Pods are counted only once a rule asks for them.
func NewFitChecker(snapshot *cluster.Snapshot, view View) *FitChecker {
	f := &FitChecker{
		view: view, world: constraints.NewClusterState(snapshot),
		nominated: map[string][]*cluster.Pod{}, asked: map[*cluster.Needs]constraints.NodeRules{},
	}
	for _, node := range snapshot.Nodes {
		if view == AsBinder {
			f.world.AddExpected(node)
		} else if node.Object != nil {
			f.world.AddObserved(node)
		}
	}
	for _, pod := range snapshot.Pending {
		if pod.NominatedNode != "" {
			f.nominated[pod.NominatedNode] = append(f.nominated[pod.NominatedNode], pod)
		}
	}
	return f
}

// SpansNodes reports whether a shape has a required spread, affinity or anti-affinity over a key other than
// the hostname, so that where one of its pods goes bears on other nodes.
func SpansNodes(shape *cluster.Shape) bool { return constraints.SpansNodes(shape.Needs) }

// Check returns the first rule that keeps a pod off a node, or nil when it fits.
func (f *FitChecker) Check(pod *cluster.Pod, node *cluster.Node) *Refusal {
	h := f.world.Node(node.Name)
	if h == nil {
		return refuse(RuleNotReady, "the node has not registered")
	}
	if !f.world.WithinAllowance(pod.Shape) {
		return refuse(RuleAllowance, overAllowance)
	}
	for _, check := range [...]func(*cluster.Pod, *constraints.NodeInfo) *Refusal{
		f.checkOpen, f.checkNode, f.checkRoom, f.checkVolumes, f.checkTerms,
	} {
		if refusal := check(pod, h); refusal != nil {
			return refusal
		}
	}
	return nil
}

// Place counts a pod as being on a node from now on, whether or not it fits.
func (f *FitChecker) Place(pod *cluster.Pod, node *cluster.Node) {
	if h := f.world.Node(node.Name); h != nil {
		f.world.Place(pod, h)
		f.world.Commit()
	}
	if pod.NominatedNode != "" {
		f.nominated[pod.NominatedNode] = slices.DeleteFunc(f.nominated[pod.NominatedNode], func(other *cluster.Pod) bool { return other == pod })
	}
}

func (f *FitChecker) checkOpen(pod *cluster.Pod, h *constraints.NodeInfo) *Refusal {
	if f.view == AsBinder {
		if !takesPods(h.Node) {
			return refuse(RuleNotReady, "the node takes no new pods: it is %s", h.Node.Phase)
		}
		return nil
	}
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	if h.Node.Object.Spec.Unschedulable && !constraints.Tolerates(pod.Shape.Tolerations, &cordon) {
		return refuse(RuleNotReady, "the node is cordoned")
	}
	return nil
}

func takesPods(node *cluster.Node) bool {
	return node.Phase == cluster.Open || node.Phase == cluster.Held || node.Phase == cluster.Booting
}

func (f *FitChecker) checkNode(pod *cluster.Pod, h *constraints.NodeInfo) *Refusal {
	asked, known := f.asked[pod.Shape.Needs]
	if !known {
		asked = constraints.NodeRulesOf(pod.Shape.Needs)
		f.asked[pod.Shape.Needs] = asked
	}
	if taint, found := asked.Untolerated(h.Taints); found {
		return refuseTaint(taint)
	}
	return checkLabels(RuleLabel, "needs", asked.Selectors, h)
}

func checkLabels(rule Rule, subject string, selectors []constraints.Selector, h *constraints.NodeInfo) *Refusal {
	for _, selector := range selectors {
		if selector.Matches(h.Node.Name, h.Labels) {
			continue
		}
		if len(selector) == 0 {
			return refuse(rule, "%s a node that matches an empty term, and none does", subject)
		}
		for _, r := range selector[0] {
			if !(constraints.Clause{r}).Matches(h.Node.Name, h.Labels) {
				has := "no such label"
				if value, present := h.Labels[r.Key]; present {
					has = value
				} else if r.Key == constraints.NameField {
					has = h.Node.Name
				}
				return refuse(rule, "%s %s; the node has %s", subject, constraints.Describe(r), has)
			}
		}
	}
	return nil
}

func (f *FitChecker) checkRoom(pod *cluster.Pod, h *constraints.NodeInfo) *Refusal {
	free := h.Free
	port, clash := h.PortClash(pod.Shape.HostPorts)
	for _, other := range f.nominated[h.Node.Name] {
		if other.Key() != pod.Key() && other.Shape.Priority >= pod.Shape.Priority {
			free = free.Sub(other.Shape.Requests)
			if !clash {
				port, clash = constraints.PortClash(pod.Shape.HostPorts, other.Shape.HostPorts)
			}
		}
	}
	if clash {
		return refuse(RuleHostPort, "needs host port %d/%s, which is taken", port.Port, port.Protocol)
	}
	return checkRequests(pod.Shape.Requests, free)
}

func checkRequests(requests, free catalog.Resources) *Refusal {
	if requests.Fits(free) {
		return nil
	}
	for _, asked := range requested(requests) {
		if left := free.Get(asked.Name); asked.Value > left {
			return refuse(RuleResources, "needs %s %s; the node has %s free",
				quantity(asked.Name, asked.Value), asked.Name, quantity(asked.Name, left))
		}
	}
	return nil
}

func (f *FitChecker) checkVolumes(pod *cluster.Pod, h *constraints.NodeInfo) *Refusal {
	if pod.Volumes == nil {
		return nil
	}
	if pod.Volumes.Problem != "" {
		return refuse(RuleVolume, "%s", pod.Volumes.Problem)
	}
	if driver, total := h.VolumeExcess(pod.Volumes); driver != "" {
		return refuse(RuleVolume, "would bring the node to %d volumes of %s; its limit is %d", total, driver, h.Node.VolumeLimits[driver])
	}
	if claim, inUse := f.world.ClaimInUse(pod); inUse {
		return refuse(RuleVolume, claimInUse, claim.Name)
	}
	if unmet := f.world.TryClaims(pod.Volumes.Claims, h.VolumeTarget()).Unmet; unmet != nil {
		return refuse(RuleVolume, "its PersistentVolumeClaim %q can get no volume that the node can use", unmet.Name.Name)
	}
	return checkLabels(RuleVolume, "has a volume that needs", constraints.VolumeSelectors(pod.Volumes), h)
}

func (f *FitChecker) checkTerms(pod *cluster.Pod, h *constraints.NodeInfo) *Refusal {
	terms := f.world.Required(pod.Shape)
	for i := range terms {
		if d := terms[i].Counter.Key.Of(h); !terms[i].Allows(d) {
			return refuseTerm(&terms[i], d)
		}
	}
	return nil
}
