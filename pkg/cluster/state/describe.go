package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// describe derives an entry's Node, and what it counts for against limits. It returns nil if the entry is
// not to appear in Snapshots.
func (s *Cache) describe(entry *nodeEntry, now time.Time) *cluster.Node {
	node := s.identify(entry)
	if node == nil {
		return nil
	}
	node.Phase = s.phaseOf(node)
	if node.Object != nil {
		s.readObject(node, entry)
	}
	s.applyShift(node)
	src := s.sourceOf(node.Source)
	if node.Machine != nil {
		_, node.ReclaimAt = src.reservationOf(node.Machine)
		node.PlacementGroup = src.placementGroupOf(node.Machine)
	}
	if isStarting(node) {
		s.predictNode(node, src)
		node.Labels[v1alpha1.LabelRegistered], node.Labels[v1alpha1.LabelInitialized] = "true", "true"
	}

	node.Pods = entry.pods.List()
	for _, pod := range node.Pods {
		node.Requested = node.Requested.Add(pod.Shape.Requests)
	}
	node.ExpectedPods = s.expectedPods(node)
	s.addBookedRoom(node)
	s.findMissing(node, src)
	node.PodsChanged = s.podsChanged(node, entry, now)
	node.Past = entry.past

	at := offeringKeyOf(node)
	node.Zone, node.CapacityType = at.Zone, at.CapacityType
	node.SpotPools = spotPoolsOf(node, at)
	node.Type = s.typeOn(node, at.InstanceType)
	if node.Type != nil {
		// Spot never costs more than on-demand, so that is a safe price when its own is unknown.
		list := cmp.Or(cluster.ListPrice(node.Type, at.Zone, at.CapacityType), node.Type.OnDemand)
		node.Price, node.Cost = src.costs.Quote(list, at.CapacityType, diskGiBOf(node), func() labels.Set { return node.Labels })
		node.Cost += node.Price * s.spot.risk.Premium(node.Type, at.Zone, at.CapacityType)
	}
	node.ExpectedDaemons = s.expectedDaemons(node, src)
	node.Usage = s.usageOf(node, src)
	return node
}

// identify returns a Node with only its name, objects and source. It returns nil for an entry with neither a Node nor a
// Machine, and for a Machine that appears under its Node's entry.
func (s *Cache) identify(entry *nodeEntry) *cluster.Node {
	var node cluster.Node
	switch {
	case entry.object != nil:
		node = cluster.Node{Name: entry.object.Name, Object: entry.object, Machine: s.machineOf(entry.object)}
	case entry.machine != nil:
		if _, paired := s.nodes.pairOf(entry.machine.Status.ProviderID); paired == entry.machine {
			return nil
		}
		node = cluster.Node{Name: entry.machine.Name, Machine: entry.machine}
	default:
		return nil
	}
	if node.Machine != nil {
		node.Source = node.Machine.Supplier()
	}
	return &node
}

func (s *Cache) machineOf(object *corev1.Node) *v1alpha1.Machine {
	switch paired, machine := s.nodes.pairOf(object.Spec.ProviderID); {
	case paired == object:
		return machine
	case paired == nil && s.options.Offline && object.Labels[v1alpha1.LabelProvisioner] != "":
		return impliedMachine(object)
	default:
		return nil
	}
}

func (s *Cache) readObject(node *cluster.Node, entry *nodeEntry) {
	object := node.Object
	node.Labels = withoutOurExclusion(object.Labels)
	for _, taint := range object.Spec.Taints {
		if !ignoresTaint(node, taint) {
			node.Taints = append(node.Taints, taint)
		}
	}
	node.Allocatable = catalog.ResourcesOf(lo.CoalesceMapOrEmpty(object.Status.Allocatable, object.Status.Capacity))
	s.readDevices(node)
	if entry.csi != nil {
		node.VolumeLimits = map[string]int{}
		for _, driver := range entry.csi.Spec.Drivers {
			node.VolumeDrivers = append(node.VolumeDrivers, driver.Name)
			if driver.Allocatable != nil && driver.Allocatable.Count != nil {
				node.VolumeLimits[driver.Name] = int(*driver.Allocatable.Count)
			}
		}
		slices.Sort(node.VolumeDrivers)
	}
	for _, name := range slices.Sorted(maps.Keys(entry.attached)) {
		node.Attached = append(node.Attached, entry.attached[name])
	}
}

// podsChanged returns the time of the Snapshot that first saw the latest arrival or departure of a pod. The very first
// Snapshot has no history, so it uses the pods' creation times.
func (s *Cache) podsChanged(node *cluster.Node, entry *nodeEntry, now time.Time) time.Time {
	switch {
	case entry.podsMoved && s.hasSnapshot:
		entry.podsChanged = now
	case entry.podsMoved:
		for _, pod := range node.Pods {
			if !pod.BelongsToNode() {
				entry.podsChanged = lo.Latest(entry.podsChanged, pod.Created)
			}
		}
	}
	entry.podsMoved = false
	return lo.Latest(entry.podsChanged, node.OpenedAt())
}

var (
	// unplannedTaints are those of our taints that plans ignore on any node.
	unplannedTaints = append(cluster.Surplus.Taints(), v1alpha1.TaintSteering, v1alpha1.TaintWindows)
	ourTaints       = append([]string{
		v1alpha1.TaintUnregistered, v1alpha1.TaintHeld, v1alpha1.TaintDisrupted, v1alpha1.TaintEnding,
	}, unplannedTaints...)
)

// isOurTaint reports whether Fleetwright set a taint. Our own taints and labels must not change which DaemonSets belong
// on a node, or whether it meets its requirements. Otherwise an action would remove the reason for which it was started.
func isOurTaint(taint corev1.Taint) bool {
	return slices.Contains(ourTaints, taint.Key)
}

func withoutOurExclusion(set labels.Set) labels.Set {
	if set[corev1.LabelNodeExcludeBalancers] != cluster.ExcludeBalancersValue {
		return set
	}
	set = maps.Clone(set)
	delete(set, corev1.LabelNodeExcludeBalancers)
	return set
}

// offeringKeyOf returns the offering that a node runs in or, before its launch, is planned for.
func offeringKeyOf(node *cluster.Node) cluster.OfferingKey {
	if node.Machine == nil {
		return cluster.OfferingKeyOf(node.Labels)
	}
	spec, status := &node.Machine.Spec, &node.Machine.Status
	planned := lo.FirstOrEmpty(spec.Candidates)
	labelled := cluster.OfferingKeyOf(lo.FromPtr(node.Object).Labels)
	return cluster.OfferingKey{
		InstanceType: cmp.Or(status.InstanceType, labelled.InstanceType, planned.InstanceType),
		Zone:         cmp.Or(status.Zone, labelled.Zone, lo.FirstOrEmpty(planned.Zones)),
		CapacityType: cmp.Or(status.CapacityType, spec.CapacityType, labelled.CapacityType),
	}
}
