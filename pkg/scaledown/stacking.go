package scaledown

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// A service is a workload whose pods keep running, as seen from the nodes of one NodeSource.
type service struct {
	// one is what one replica requests, and all what all of them do.
	one, all catalog.Resources
	// node is one that it runs on, and apart is true if it runs on another too.
	node  *cluster.Node
	apart bool
}

// servicesOn lists the services that run on some nodes.
func servicesOn(loads []nodeLoad, workloads cluster.Workloads) (services []*service) {
	byWorkload := map[*cluster.Workload]*service{}
	for _, load := range loads {
		for _, pod := range load.Pods {
			if !pod.Moves() || pod.IsJob() {
				continue
			}
			w := workloads.Of(pod)
			if s := byWorkload[w]; s != nil {
				s.apart = s.apart || s.node != load.Node
				continue
			}
			one, replicas := pod.Shape.Requests, int64(w.Replicas)
			all := catalog.Resources{MilliCPU: replicas * one.MilliCPU, Memory: replicas * one.Memory, Pods: replicas}
			byWorkload[w] = &service{one: one, all: all, node: load.Node}
			services = append(services, byWorkload[w])
		}
	}
	return services
}

// nodesToKeep is 2 where a service runs on several nodes. The taint outweighs kube-scheduler's preference for spreading, so with
// one node left a deploy would put every replica there.
func nodesToKeep(services []*service) int {
	if slices.ContainsFunc(services, func(s *service) bool { return s.apart }) {
		return 2
	}
	return 1
}

// avoidStacking puts a node a step later while a deploy would put all of a service's replicas on it: it has room for them all,
// and no other node that is filled as early has room for one. A taint outweighs kube-scheduler's preference for spreading them.
func avoidStacking(orders map[*cluster.Node]cluster.FillOrder, loads []nodeLoad, services []*service, mayTaint func(*cluster.Node) bool) {
	services = lo.Filter(services, func(s *service, _ int) bool { return s.all.Pods > 1 })
	free := lo.SliceToMap(loads, func(load nodeLoad) (*cluster.Node, catalog.Resources) { return load.Node, load.Free() })
	for step := cluster.FillFirst; step < cluster.FillThird; step++ {
		early := lo.Filter(loads, func(load nodeLoad, _ int) bool { return orders[load.Node] <= step })
		for changed := true; changed; {
			changed = false
			for _, s := range services {
				fitsOne := func(load nodeLoad) bool { return s.one.Fits(free[load.Node]) }
				i := slices.IndexFunc(early, fitsOne)
				if i < 0 || !s.all.Fits(free[early[i].Node]) || slices.ContainsFunc(early[i+1:], fitsOne) || !mayTaint(early[i].Node) {
					continue
				}
				orders[early[i].Node] = step + 1
				early, changed = slices.Delete(early, i, i+1), true
			}
		}
	}
}
