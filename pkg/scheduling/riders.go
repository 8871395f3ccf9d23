package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// An accelerator type that no requirement names is bought only for a pod that requests the accelerator. Other
// pods may ride in the room that it leaves. An attempt with riders opens such types to every pod, and is void if
// it then buys one for riders alone.

// hasRiders reports whether some of the job's pods open types that others do not.
func (j *problem) hasRiders() bool {
	return len(j.devices.Extended) > 0 &&
		slices.ContainsFunc(j.groups, func(g *group) bool { return j.index.UsableBy(g.shape.Requests) != j.index.UsableBy(j.devices) })
}

// devicesOf returns one of each extended resource that some group requests, and some offering has.
func devicesOf(space *offerindex.ResourceSpace) catalog.Resources {
	list := corev1.ResourceList{}
	for _, name := range space.Resources {
		list[name] = *resource.NewQuantity(1, resource.DecimalSI)
	}
	return catalog.Resources{Extended: catalog.ResourcesOf(list).Extended}
}

// opened returns the offerings that may be bought for some pod of a bin.
func (a *attempt) opened(bin binpack.Bin, stocks []*stock) *offerindex.Set {
	set := a.index.None()
	for _, share := range bin.Contents {
		for _, m := range stocks[share.Item].members {
			set = set.Or(a.index.UsableBy(m.task.shape.Requests))
		}
	}
	return set
}

// carriesOnlyRiders is true of a machine that a rehearsal has taken its reason from.
func carriesOnlyRiders(p purchase) bool {
	return len(p.Offering.OnlyForResources) > 0 && !slices.ContainsFunc(p.Offering.OnlyForResources, func(name corev1.ResourceName) bool {
		return slices.ContainsFunc(p.Pods, func(pod *cluster.Pod) bool { return pod.Shape.Requests.Get(name) > 0 })
	})
}
