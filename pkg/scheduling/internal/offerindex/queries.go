package offerindex

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// query returns the offerings that a function picks from each template. It is cached by name, which must identify the function.
func (x *Index) query(name string, pick func(*nodeTemplate) bitset.Set) *Set {
	set := x.queries[name]
	if set == nil {
		subsets := make([]*subset, len(x.templates))
		for i, t := range x.templates {
			subsets[i] = x.subset(t, pick(t))
		}
		set = x.set(subsets)
		x.queries[name] = set
	}
	return set
}

// where is a query for the offerings that pass a test.
func (x *Index) where(name string, test func(*cluster.Offering) bool) *Set {
	return x.query(name, func(t *nodeTemplate) bitset.Set { return t.where(test) })
}

// whereSource is a query for all offerings of the node sources that pass a test.
func (x *Index) whereSource(name string, test func(*cluster.NodeSource) bool) *Set {
	return x.query(name, func(t *nodeTemplate) bitset.Set {
		if !test(t.NodeSource) {
			return nil
		}
		return t.all()
	})
}

// None returns the empty set.
func (x *Index) None() *Set { return x.set(nil) }

// Admitting returns the offerings whose nodes would match all of a pod's selectors, and whose taints it tolerates.
func (x *Index) Admitting(rules constraints.NodeRules) *Set {
	return x.query("rules "+string(rules.CacheKey()), func(t *nodeTemplate) bitset.Set { return t.admitting(rules) })
}

// Matching returns the offerings whose nodes would match some selectors, whatever their taints.
func (x *Index) Matching(selectors ...constraints.Selector) *Set {
	return x.Admitting(constraints.AnyTaints(selectors...))
}

// FromSource returns all of a node source's offerings.
func (x *Index) FromSource(source *cluster.NodeSource) *Set {
	return x.whereSource("source "+source.Name, func(other *cluster.NodeSource) bool { return other == source })
}

// Windows returns the offerings whose nodes run Windows.
func (x *Index) Windows() *Set { return x.whereSource("windows", (*cluster.NodeSource).IsWindows) }

// RunningDaemon returns the offerings that one of the snapshot's daemons runs on.
func (x *Index) RunningDaemon(daemon int) *Set {
	return x.query("daemon "+strconv.Itoa(daemon), func(t *nodeTemplate) bitset.Set { return t.daemonOfferings[daemon] })
}

// UsableBy returns all offerings but the accelerator types that are kept for pods with other requests.
func (x *Index) UsableBy(requests catalog.Resources) *Set {
	name := "usable by"
	for _, amount := range requests.Extended {
		if x.extended[amount.Name] {
			name += " " + string(amount.Name)
		}
	}
	requested := func(resource corev1.ResourceName) bool { return requests.Get(resource) > 0 }
	return x.where(name, func(o *cluster.Offering) bool {
		return len(o.OnlyForResources) == 0 || slices.ContainsFunc(o.OnlyForResources, requested)
	})
}

// WithAccelerator returns the offerings that have one of the requested accelerators.
func (x *Index) WithAccelerator(requests catalog.Resources) *Set {
	set := x.None()
	for _, amount := range requests.Extended {
		has := func(o *cluster.Offering) bool { return o.Type.Accelerators().Get(amount.Name) > 0 }
		set = set.Or(x.where("accelerator "+string(amount.Name), has))
	}
	return set
}

// Available returns the Launchable offerings of the sources that launch nodes for pods.
func (x *Index) Available() *Set {
	return x.Launchable().Without(x.whereSource("fixed", (*cluster.NodeSource).IsFixed))
}

// Launchable returns the offerings that can be launched at present, limits aside.
func (x *Index) Launchable() *Set {
	return x.withinClusterZones(x.query("launchable", func(t *nodeTemplate) bitset.Set {
		return t.where(func(o *cluster.Offering) bool { return t.NotReady == "" && o.Unavailable == "" })
	})).Without(x.InFullSubnets())
}

// OnlyByName returns the offerings that are launched only for pods that name them. Selecting a capacity reservation counts as
// naming its type.
func (x *Index) OnlyByName() *Set {
	return x.where("only by name", func(o *cluster.Offering) bool { return o.OnlyByName && !o.InReservation() })
}

// OnlyByFamily returns the offerings that naming a category is not enough for.
func (x *Index) OnlyByFamily() *Set {
	return x.where("only by family", func(o *cluster.Offering) bool { return o.Type.OnlyByFamily() })
}

// OnlyIfDedicatedAsked returns the offerings that are launched only for pods that ask for dedicated tenancy. A capacity
// reservation is paid for already, so any pod may use it.
func (x *Index) OnlyIfDedicatedAsked() *Set {
	return x.where("only if dedicated", func(o *cluster.Offering) bool { return o.OnlyIfDedicatedAsked && !o.InReservation() })
}
