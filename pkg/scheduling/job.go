package scheduling

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/market"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/rules"
)

// A job is one set of pods to place. It makes one attempt at that, or a few with different terms.
type job struct {
	*Planner
	options Options
	groups  []*group
	// removed are the nodes whose pods it places anew.
	removed []*cluster.Node
	// excluded are the pods that no node is planned for.
	excluded []Unschedulable
	space    *market.Space
	// devices has the extended resources that the groups request, and that are on sale.
	devices catalog.Resources
	// daemonsIn holds the daemons that each tally would count on a new machine.
	daemonsIn map[*rules.Tally][]int
}

// standing says what a pod is entitled to.
type standing int8

const (
	mayBuy standing = iota
	// roomOnly is a pod below the priority cutoff, or one that is only queued.
	roomOnly
	// awaitedOnly is a pod that kube-scheduler has not given up on.
	awaitedOnly
)

// An applicant is a pod that is to be placed.
type applicant struct {
	*cluster.Pod
	standing standing
}

func (p *Planner) newJob(remove []*cluster.Node, options Options) *job {
	j := &job{Planner: p, options: options, removed: remove}
	var applicants []applicant
	if options.Pending {
		applicants = j.waiting()
	}
	for _, pod := range p.remove(remove) {
		applicants = append(applicants, applicant{pod, mayBuy})
	}
	j.admit(applicants)
	return j
}

// waiting returns the pending pods, and those of the Leaving nodes other than the removed ones.
func (j *job) waiting() []applicant {
	applicants := make([]applicant, 0, len(j.snapshot.Pending))
	add := func(pod *cluster.Pod, needsNode bool) {
		switch {
		case len(j.settled) > 0 && j.settled[pod]:
		case needsNode && pod.Shape.Priority < j.snapshot.Policy.PriorityCutoff:
			applicants = append(applicants, applicant{pod, roomOnly})
		case needsNode:
			applicants = append(applicants, applicant{pod, mayBuy})
		case j.options.Queued:
			applicants = append(applicants, applicant{pod, roomOnly})
		case j.awaited.byShape[pod.Shape.ID] != nil:
			applicants = append(applicants, applicant{pod, awaitedOnly})
		}
	}
	refused := refusedShapes(j.snapshot.Pending)
	for _, pod := range j.snapshot.Pending {
		if !pod.Terminating() {
			add(pod, pod.Unschedulable || pod.Gated || pod.Volumes == nil && refused[pod.Shape])
		}
	}
	for _, node := range j.snapshot.Nodes {
		if isLeaving(node) && !inAction(node) && !slices.Contains(j.removed, node) {
			for _, pod := range j.displaced(node) {
				add(pod, true)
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

// admit sorts the applicants into groups, and prepares the market for them.
func (j *job) admit(applicants []applicant) {
	applicants = slices.DeleteFunc(applicants, func(a applicant) bool {
		reason := exclusion(a.Pod)
		if reason != "" {
			j.exclude(a, reason)
		}
		return reason != ""
	})
	if len(applicants) == 0 {
		return
	}
	for _, daemon := range j.snapshot.Daemons {
		j.world.Subject(daemon.Shape)
	}
	j.groups = j.group(applicants)
	j.daemonsIn = map[*rules.Tally][]int{}
	for i, daemon := range j.snapshot.Daemons {
		for _, tally := range j.world.Subject(daemon.Shape).Tallies() {
			j.daemonsIn[tally] = append(j.daemonsIn[tally], i)
		}
	}
	requests := make([]catalog.Resources, len(j.groups))
	var volumes []*cluster.Volumes
	for i, g := range j.groups {
		if requests[i] = g.shape.Requests; g.volumes != nil {
			volumes = append(volumes, g.volumes)
		}
	}
	j.space = j.market.Space(requests, volumes)
	j.devices = devicesOf(j.space)
	for _, g := range j.groups {
		g.size = j.space.Size(g.shape.Requests, g.volumes)
	}
	if j.market.HasChoices() {
		j.market.Prepare(labelWishes(j.groups))
	}
}

func (j *job) exclude(a applicant, reason string) {
	if a.standing != awaitedOnly {
		j.excluded = append(j.excluded, Unschedulable{Pod: a.Pod, Reason: reason})
	}
}

const overburdened = "other pods in its namespace have used up the allowance for elaborate placement rules"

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

func (j *job) result(o *outcome) *Result {
	result := &Result{Machines: o.machines, Unschedulable: append(j.excluded, o.unschedulable...)}
	for _, machine := range o.machines {
		result.Price += machine.Offering.Price
	}
	slices.SortStableFunc(o.onHosts, func(a, b placement) int { return a.host.ID - b.host.ID })
	for i, placed := range o.onHosts {
		if i == 0 || placed.host != o.onHosts[i-1].host {
			result.Existing = append(result.Existing, Placement{Node: placed.host.Node})
		}
		last := &result.Existing[len(result.Existing)-1]
		last.Pods = append(last.Pods, placed.pod)
	}
	return result
}
