package scheduling

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// standing says what a pod is entitled to.
type standing int8

const (
	mayLaunch standing = iota
	// freeRoomOnly is a pod below the priority cutoff, or one that is only queued.
	freeRoomOnly
	// reservedRoomOnly is a pod that kube-scheduler has not given up on.
	reservedRoomOnly
)

// An applicant is a pod that is to be placed.
type podRequest struct {
	*cluster.Pod
	standing standing
}

// waiting returns the pending pods, and those of the Leaving nodes other than the removed ones.
func (j *problem) waiting() []podRequest {
	applicants := make([]podRequest, 0, len(j.snapshot.Pending))
	add := func(pod *cluster.Pod, needsNode bool) {
		switch {
		case len(j.settled) > 0 && j.settled[pod]:
		case needsNode && pod.Shape.Priority < j.snapshot.Policy.PriorityCutoff:
			applicants = append(applicants, podRequest{pod, freeRoomOnly})
		case needsNode:
			applicants = append(applicants, podRequest{pod, mayLaunch})
		case j.options.Queued:
			applicants = append(applicants, podRequest{pod, freeRoomOnly})
		case j.awaited.byShape[pod.Shape.ID] != nil:
			applicants = append(applicants, podRequest{pod, reservedRoomOnly})
		}
	}
	refused := refusedShapes(j.snapshot.Pending)
	for _, pod := range j.snapshot.Pending {
		if !pod.Terminating() {
			add(pod, pod.Unschedulable || pod.Gated || pod.Volumes == nil && refused[pod.Shape])
		}
	}
	for _, node := range j.snapshot.Nodes {
		if !isLeaving(node) || slices.Contains(j.removed, node) {
			continue
		}
		for _, pod := range j.displaced(node) {
			if !j.finishesInPlace(pod) && (node.NeedsRoom() || j.locksDrain(pod)) {
				add(j.successor(pod), true)
			}
		}
	}
	return applicants
}

// refusedShapes returns the shapes that kube-scheduler has found no node for. It would say the same of their other
// pods, but in a burst takes minutes to get to them. A pod with volumes speaks only for itself.
func refusedShapes(pending []*cluster.Pod) map[*cluster.Shape]bool {
	refused := map[*cluster.Shape]bool{}
	if !slices.ContainsFunc(pending, func(pod *cluster.Pod) bool { return !pod.Unschedulable }) {
		return refused
	}
	for _, pod := range pending {
		if pod.Unschedulable && pod.Volumes == nil && pod.NominatedNode == "" {
			refused[pod.Shape] = true
		}
	}
	return refused
}

// inAction reports whether a disruption action has planned room for a node's pods.
func inAction(node *cluster.Node) bool {
	return node.Machine != nil && node.Machine.Status.Disruption != nil
}

func (j *problem) exclude(a podRequest, reason string) {
	if a.standing != reservedRoomOnly {
		j.excluded = append(j.excluded, Unschedulable{Pod: a.Pod, Reason: reason})
	}
}

const overAllowance = "other pods in its namespace have used up the allowance for elaborate placement rules"

// exclusion says why no node is planned for a pod, or returns "".
func exclusion(pod *cluster.Pod) string {
	switch {
	case pod.Gated:
		return "it has scheduling gates"
	case pod.NominatedNode != "" && pod.NodeName == "":
		return "it is preempting other pods on " + pod.NominatedNode
	case pod.Shape.Unsupported != "":
		return pod.Shape.Unsupported
	case pod.Volumes != nil && pod.Volumes.Problem != "":
		return pod.Volumes.Problem
	default:
		return ""
	}
}
