package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// An accelerator type that no requirement names is launched only for a pod that requests or claims the accelerator, but other
// pods may backfill the room that it leaves. The packer cannot express that. So one extra attempt opens such types to every pod,
// and is thrown away if it launches one for backfill alone.

// canBackfillAccelerators reports whether some of the problem's pods justify types that others do not.
func (p *problem) canBackfillAccelerators() bool {
	return len(p.wants.Extended) > 0 &&
		slices.ContainsFunc(p.groups, func(g *group) bool { return p.index.UsableBy(g.wants) != p.index.UsableBy(p.wants) })
}

// extendedResourcesOf returns one of each extended resource that some group requests and some offering has.
func extendedResourcesOf(space *offerindex.ResourceSpace) catalog.Resources {
	var all catalog.Resources
	for _, name := range space.Resources {
		all = all.With(name, 1)
	}
	return catalog.Resources{Extended: all.Extended}
}

// justifiedOfferings returns the offerings that may be launched for some pod of a bin.
func justifiedOfferings(p *problem, bin binpack.Bin, items []*packItem) *offerindex.Set {
	set := p.index.None()
	for _, content := range bin.Contents {
		for _, m := range items[content.Item].like.members {
			set = set.Or(p.index.UsableBy(m.queue.group.wants))
		}
	}
	return set
}

// hasUnusedAccelerator reports whether validation removed every pod that needed a node's accelerator.
func hasUnusedAccelerator(node newNode) bool {
	isRequested := func(name corev1.ResourceName) bool {
		return slices.ContainsFunc(node.queues, func(q *podQueue) bool { return q.group.wants.Get(name) > 0 })
	}
	accelerators := node.machine.Offering.OnlyForResources
	return len(accelerators) > 0 && !slices.ContainsFunc(accelerators, isRequested)
}
