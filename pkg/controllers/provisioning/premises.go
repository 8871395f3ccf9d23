package provisioning

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// premises is what the last plan relied on. While they hold, planning again would buy nothing, so the many
// changes of nodes that boot and pods that bind need not each cost a plan.
type premises struct {
	made time.Time
	// failed is true when the plan was not carried out in full.
	failed bool
	// receivers are the nodes that were to take pods, and unopened is how many of them had not opened.
	receivers sets.Set[string]
	unopened  int
	leaving   sets.Set[string]
	// supply is kept only when pods were refused, since nothing else gains from a change to it.
	supply map[string]supply
}

type supply struct {
	menu       *cluster.OfferingSet
	generation int64
	ready      bool
	nodes      int64
	// heldBack counts the pauses and the probes that follow from its fruitless attempts.
	heldBack int
}

func premisesOf(snapshot *cluster.Snapshot, plan *scheduling.Result, bought []purchase) *premises {
	p := &premises{made: snapshot.Now, receivers: sets.New[string](), leaving: sets.New[string](), unopened: len(bought)}
	for _, purchase := range bought {
		p.receivers.Insert(purchase.machine.Name)
	}
	for _, placement := range plan.Existing {
		p.receivers.Insert(identity(placement.Node))
		if unopened(placement.Node) {
			p.unopened++
		}
	}
	for _, node := range snapshot.Nodes {
		if node.NeedsRoom() {
			p.leaving.Insert(identity(node))
		}
	}
	if len(plan.Unschedulable) > 0 {
		p.supply = supplyOf(snapshot)
	}
	return p
}

// broken reports whether pods have lost their place, which calls for a new plan at once.
func (p *premises) broken(snapshot *cluster.Snapshot) bool {
	if p == nil {
		return false
	}
	receivers := 0
	for _, node := range snapshot.Nodes {
		switch name := identity(node); {
		case displacesPods(node) && !p.leaving.Has(name):
			return true
		case p.receivers.Has(name) && (unopened(node) || node.Phase == cluster.Open):
			receivers++
		}
	}
	return receivers < len(p.receivers)
}

// dated reports whether a new plan might do more. That is no reason to cut a batch short: a plan's own purchases
// date it, so one pod that nothing can run would end batching for all the others.
func (p *premises) dated(snapshot *cluster.Snapshot) bool {
	awaited := func(node *cluster.Node) bool { return unopened(node) && p.receivers.Has(identity(node)) }
	return p == nil || p.failed ||
		p.unopened > 0 && !slices.ContainsFunc(snapshot.Nodes, awaited) ||
		p.supply != nil && !maps.Equal(p.supply, supplyOf(snapshot))
}

func supplyOf(snapshot *cluster.Snapshot) map[string]supply {
	supplies := make(map[string]supply, len(snapshot.NodeSources))
	for _, supplier := range snapshot.NodeSources {
		s := supply{menu: supplier.OfferingSet, ready: supplier.NotReady == "", nodes: supplier.Used.Nodes}
		s.heldBack = lo.CountBy(supplier.Fruitless(), func(r v1alpha1.Fruitless) bool { return r.Until.After(snapshot.Now) }) +
			lo.CountBy(supplier.Fruitless(), func(r v1alpha1.Fruitless) bool { return r.Probing })
		if supplier.Provisioner != nil {
			s.generation = supplier.Provisioner.Generation
		} else {
			s.generation = supplier.Pool.GetGeneration()
		}
		supplies[supplier.Name] = s
	}
	return supplies
}

// identity does not change when a Machine gets its Node, as the node's name does.
func identity(node *cluster.Node) string {
	if node.Machine != nil {
		return node.Machine.Name
	}
	return node.Name
}
