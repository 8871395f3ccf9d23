// Package scheduling holds the placement rules, and packs pods into the cheapest machines. It is pure.
//
// A Planner holds a snapshot as a world of hosts and a market of offerings. Each question is a job, which sorts its
// pods into groups and makes one attempt or a few. In an attempt each group is a task, whose pods go to existing
// hosts, or are booked as lots in the cells of the market that its rules allow. Lots that pack alike are one stock
// to the packer, whose bins become Machines.
package scheduling

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Result says where each pod goes. A running pod is in it as its successor: see Pod.AsSuccessor.
type Result struct {
	// Machines are to be launched.
	Machines []*Machine
	// Existing are the running and booting nodes that receive pods.
	Existing      []Placement
	Unschedulable []Unschedulable
	// Unspread are the workloads that the plan leaves less spread than they are, and than their placement asks.
	Unspread []cluster.WorkloadKey
	// Price is the sum over the Machines' planned offerings.
	Price float64
	// LowerBound is a Price that no plan for the placed pods can beat.
	LowerBound float64
}

// Machine is a node to be launched.
type Machine struct {
	Source *cluster.NodeSource
	// Offering is the planned one.
	Offering *cluster.Offering
	// Candidates are all that would serve as well, with the planned type and its planned zone first.
	// Like machines share the list, and Chosen and Daemons too, so copy one before changing it.
	Candidates []v1alpha1.Candidate
	// Subnet is set when the launch is not to use the emptiest subnet of the planned zone, which earlier machines fill.
	Subnet string
	// CustomLabels holds the values picked for the Supplier's Choices.
	CustomLabels labels.Set
	Pods         []*cluster.Pod
	Daemons      []*cluster.Daemon
}

// Placement is the pods that one existing node receives.
type Placement struct {
	Node *cluster.Node
	Pods []*cluster.Pod
}

// Unschedulable is a pod that the plan has no place for.
type Unschedulable struct {
	Pod *cluster.Pod
	// Reason is one line for a person, with the rule that stopped each Supplier.
	Reason string
	// Refusals has, for each Supplier, the rule that removed its last offering, with the nearest miss first. It is empty
	// for a pod that may not buy a node at all. Pods that schedule alike share the list.
	Refusals []Refusal
}
