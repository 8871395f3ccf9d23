package cluster

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// expectedPods returns what a node was bought for and has not received.
func (s *State) expectedPods(node *Node) []ExpectedPods {
	if !keepsRoom(node) {
		return nil
	}
	var awaited []ExpectedPods
	add := func(id string, count int) {
		if at := slices.IndexFunc(awaited, func(a ExpectedPods) bool { return a.ShapeID == id }); at >= 0 {
			awaited[at].Count += count
		} else if count > 0 {
			awaited = append(awaited, ExpectedPods{ShapeID: id, Shape: s.shapes.withID(id), Count: count})
		}
	}
	assigned := map[*Pod]bool{}
	for _, shape := range outstandingShapes(node) {
		count := int(shape.Count)
		if isReplacement(node) {
			// Nobody can foresee all that admission does, so the room goes to the successors as they turn out.
			for _, pod := range s.pendingSuccessors(shape) {
				if count > 0 && !assigned[pod] {
					assigned[pod] = true
					count--
					add(pod.Shape.ID, 1)
				}
			}
		}
		add(shape.ID, count)
	}
	return awaited
}

func keepsRoom(node *Node) bool {
	switch {
	case node.Machine == nil:
		return false
	case node.Machine.AwaitsInitialization():
		return node.Phase == Held || node.Phase == Open
	default:
		return (node.Phase == Booting || node.Phase == Held) && !node.Machine.Is(v1alpha1.ConditionDelivered)
	}
}

// outstandingShapes returns a Machine's shapes, less the pods that have come. One that has another shape by now counts too.
func outstandingShapes(node *Node) []v1alpha1.ShapeCount {
	shapes := slices.Clone(node.Machine.Spec.Shapes)
	receive := func(suits func(v1alpha1.ShapeCount) bool) bool {
		at := slices.IndexFunc(shapes, func(shape v1alpha1.ShapeCount) bool { return shape.Count > 0 && suits(shape) })
		if at >= 0 {
			shapes[at].Count--
		}
		return at >= 0
	}
	var others []*Pod
	for _, pod := range node.Pods {
		if !receive(func(shape v1alpha1.ShapeCount) bool { return shape.ID == pod.Shape.ID }) && !pod.BelongsToNode() {
			others = append(others, pod)
		}
	}
	for _, pod := range others {
		receive(func(shape v1alpha1.ShapeCount) bool { return shape.ID == pod.NextShape().ID || isSuccessor(pod, shape) })
	}
	return slices.DeleteFunc(shapes, func(shape v1alpha1.ShapeCount) bool { return shape.Count <= 0 })
}

func exampleOf(shape v1alpha1.ShapeCount) types.NamespacedName {
	namespace, name, _ := strings.Cut(shape.Example, "/")
	return types.NamespacedName{Namespace: namespace, Name: name}
}

// isSuccessor reports whether a pod is of the same ReplicaSet as a shape's example or, as under a StatefulSet, has its name.
func isSuccessor(pod *Pod, shape v1alpha1.ShapeCount) bool {
	example := exampleOf(shape)
	return pod.Namespace == example.Namespace && (pod.Name == example.Name || pod.Owner == Owner{KindReplicaSet, shape.ReplicaSet})
}

// pendingSuccessors returns the pending pods for which succeeds is true.
func (s *State) pendingSuccessors(shape v1alpha1.ShapeCount) []*Pod {
	t, example := &s.pods, exampleOf(shape)
	if t.pendingByReplicaSet == nil {
		t.pendingByReplicaSet = map[types.NamespacedName][]*Pod{}
		for _, pod := range t.pending.list() {
			if pod.Owner.Kind == KindReplicaSet {
				owner := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Owner.Name}
				t.pendingByReplicaSet[owner] = append(t.pendingByReplicaSet[owner], pod)
			}
		}
	}
	if shape.ReplicaSet != "" {
		return t.pendingByReplicaSet[types.NamespacedName{Namespace: example.Namespace, Name: shape.ReplicaSet}]
	}
	if entry := t.entries[example]; entry != nil && entry.pod.NodeName == "" {
		return []*Pod{entry.pod}
	}
	return nil
}

// expectedPodsAreStale reports whether pods elsewhere may have changed a node's Awaited.
func (s *State) expectedPodsAreStale(node *Node) bool {
	outdated := func(awaited ExpectedPods) bool { return awaited.Shape != s.shapes.withID(awaited.ShapeID) }
	return (isReplacement(node) && s.pods.pendingByReplicaSet == nil) || (s.shapes.changed && slices.ContainsFunc(node.ExpectedPods, outdated))
}
