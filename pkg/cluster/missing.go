package cluster

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// Missing is what stands between a new Node and pods that it was bought for. Each list is in a stable order.
type Missing struct {
	// Taints are other controllers', which they are expected to lift.
	Taints    []corev1.Taint
	Resources []corev1.ResourceName
	Drivers   []string
	// Labels are keys.
	Labels []string
}

func (m *Missing) orNil() *Missing {
	if len(m.Taints)+len(m.Resources)+len(m.Drivers)+len(m.Labels) == 0 {
		return nil
	}
	return m
}

// maxNamed bounds a message, which is stored in a status.
const maxNamed = 5

func (m *Missing) String() string {
	var parts []string
	for _, taint := range m.Taints {
		parts = append(parts, "the Node still has the taint "+taint.Key)
	}
	for _, name := range m.Resources {
		parts = append(parts, "the Node reports no "+string(name))
	}
	for _, driver := range m.Drivers {
		parts = append(parts, "the CSI driver "+driver+" has not registered")
	}
	for _, key := range m.Labels {
		parts = append(parts, "the Node lacks the label "+key)
	}
	return strings.Join(parts[:min(len(parts), maxNamed)], ", and ")
}

// MissingFor returns the part of Missing that a pod needs, and nil when it needs none.
func (n *Node) MissingFor(pod *Pod) *Missing {
	all := n.Missing
	if all == nil {
		return nil
	}
	var own Missing
	own.Taints = lo.Filter(all.Taints, func(taint corev1.Taint, _ int) bool { return !pod.Shape.tolerates(taint) })
	own.Resources = lo.Filter(all.Resources, func(name corev1.ResourceName, _ int) bool { return pod.Shape.Requests.Get(name) > 0 })
	if pod.Volumes != nil {
		own.Drivers = lo.Filter(all.Drivers, func(driver string, _ int) bool {
			return slices.ContainsFunc(pod.Volumes.Attachments, func(a Attachment) bool { return a.Driver == driver })
		})
	}
	if len(all.Labels) > 0 {
		own.Labels = lo.Intersect(all.Labels, pod.Shape.absentLabels(n.Object))
	}
	return own.orNil()
}

// Initializing reports whether one of our nodes is still waited for, by all of its pods or by some.
func (n *Node) Initializing() bool {
	return !n.Machine.Is(v1alpha1.ConditionInitialized) || n.Machine.AwaitsInitialization() || n.Missing != nil
}

// PodsOfIncompleteNodes shares out the pending pods among the nodes that await them and have something Missing.
func (s *Snapshot) PodsOfIncompleteNodes() map[*Node][]*Pod {
	type room struct {
		node  *Node
		count int
	}
	rooms := map[string][]room{}
	for _, node := range s.Nodes {
		for _, awaited := range node.ExpectedPods {
			if node.Missing != nil {
				rooms[awaited.ShapeID] = append(rooms[awaited.ShapeID], room{node, awaited.Count})
			}
		}
	}
	if len(rooms) == 0 {
		return nil
	}
	pods := map[*Node][]*Pod{}
	for _, pod := range s.Pending {
		left := rooms[pod.Shape.ID]
		if len(left) == 0 {
			continue
		}
		pods[left[0].node] = append(pods[left[0].node], pod)
		left[0].count--
		if left[0].count == 0 {
			rooms[pod.Shape.ID] = left[1:]
		}
	}
	return pods
}

// mayMissSomething is true from a Node's registration until it has its pods, or the wait for it has ended. Another
// controller's taint can come after the initialization.
func mayMissSomething(node *Node) bool {
	machine := node.Machine
	switch {
	case machine == nil || node.Object == nil || machine.GaveUpInitialization():
		return false
	case !machine.Is(v1alpha1.ConditionInitialized):
		return true
	default:
		return len(node.ExpectedPods) > 0 || (machine.AwaitsInitialization() && (node.Phase == Held || node.Phase == Open))
	}
}

// findMissing compares a new Node with what is expected of it.
func (s *State) findMissing(node *Node, src *sourceEntry) {
	if !mayMissSomething(node) {
		return
	}
	expected := *node
	if !node.isStarting() {
		s.predictNode(&expected, src)
	}
	spec := &node.Machine.Spec
	missing := Missing{
		Taints:  foreignTaints(node),
		Drivers: lo.Without(spec.VolumeDrivers, node.VolumeDrivers...),
		Labels:  lateLabels(node, expected.Labels),
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Requests)) {
		if requested, reported := spec.Requests[name], node.Object.Status.Allocatable[name]; !requested.IsZero() && reported.IsZero() {
			missing.Resources = append(missing.Resources, name)
		}
	}
	node.Missing = missing.orNil()
	if node.Missing != nil {
		node.assumeMissingArrives(&expected)
	}
}

func (n *Node) assumeMissingArrives(expected *Node) {
	n.Taints = lo.Reject(n.Taints, func(taint corev1.Taint, _ int) bool {
		return slices.ContainsFunc(n.Missing.Taints, func(foreign corev1.Taint) bool { return foreign.MatchTaint(&taint) })
	})
	n.Labels = labels.Merge(n.Labels, lo.PickByKeys(expected.Labels, n.Missing.Labels))
	n.VolumeLimits = expected.VolumeLimits
	for _, amounts := range []corev1.ResourceList{expected.Allocatable.List(), n.Machine.Spec.Requests} {
		n.Allocatable = n.Allocatable.Max(catalog.ResourcesOf(lo.PickByKeys(amounts, n.Missing.Resources)))
	}
}

// foreignTaints returns the readiness taints, and any other that was not planned and keeps an awaited pod off.
func foreignTaints(node *Node) []corev1.Taint {
	planned := node.Machine.Spec.Taints
	if !node.Machine.Is(v1alpha1.ConditionInitialized) {
		planned = slices.Concat(planned, node.Machine.Spec.StartupTaints) // The whole node waits for those.
	}
	return lo.Filter(node.Object.Spec.Taints, func(taint corev1.Taint, _ int) bool {
		isIt := func(own v1alpha1.Taint) bool { return own.Key == taint.Key && own.Effect == taint.Effect }
		if !isHard(taint) || isStateTaint(taint) || slices.ContainsFunc(planned, isIt) {
			return false
		}
		repelled := func(awaited ExpectedPods) bool { return awaited.Shape != nil && !awaited.Shape.tolerates(taint) }
		return IsReadinessTaint(taint) || slices.ContainsFunc(node.ExpectedPods, repelled)
	})
}

// lateLabels returns the expected labels that the Node lacks and an awaited pod needs.
func lateLabels(node *Node, expected labels.Set) []string {
	var keys []string
	for _, awaited := range node.ExpectedPods {
		if awaited.Shape != nil {
			keys = append(keys, awaited.Shape.absentLabels(node.Object)...)
		}
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return !expected.Has(key) || key == v1alpha1.LabelInitialized })
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (n *Needs) tolerates(taint corev1.Taint) bool {
	return helpers.TolerationsTolerateTaint(logr.Discard(), n.Tolerations, &taint, true)
}

// absentLabels returns the keys that a Node lacks, of those that keep such a pod off it.
func (n *Needs) absentLabels(node *corev1.Node) []string {
	var keys []string
	for _, spread := range n.Spread {
		if spread.WhenUnsatisfiable != corev1.ScheduleAnyway {
			keys = append(keys, spread.TopologyKey)
		}
	}
	affinity := lo.FromPtr(n.Affinity)
	for _, term := range lo.FromPtr(affinity.PodAffinity).RequiredDuringSchedulingIgnoredDuringExecution {
		keys = append(keys, term.TopologyKey)
	}
	required := lo.FromPtr(affinity.NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution
	// A selector that does not parse matches nothing, for kube-scheduler too.
	if matches, _ := nodeaffinity.NewRequiredNodeAffinity(n.NodeSelector, n.Affinity).Match(node); !matches {
		keys = slices.AppendSeq(keys, maps.Keys(n.NodeSelector))
		for _, term := range lo.FromPtr(required).NodeSelectorTerms {
			for _, expression := range term.MatchExpressions {
				keys = append(keys, expression.Key)
			}
		}
	}
	return slices.DeleteFunc(keys, labels.Set(node.Labels).Has)
}
