package state

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/fingerprint"
)

// settleTime is how long a node has to get its labels, devices and daemons. Until then, what it lacks says nothing.
const settleTime = 10 * time.Minute

// A fact is one thing that a node can show, such as one label.
type fact struct {
	kind factKind
	name string
}

func (f fact) compare(other fact) int {
	return cmp.Or(cmp.Compare(f.kind, other.kind), cmp.Compare(f.name, other.name))
}

type factKind uint8

const (
	factMemory factKind = iota
	// factAllocatable is CPU, memory, ephemeral storage or pods.
	factAllocatable
	factVolumeLimit
	// factDaemonSet is the size of a DaemonSet's pod.
	factDaemonSet
	// factResource is huge pages or an extended resource.
	factResource
	factLabel
	// factOtherDaemon is a static pod, or a daemon of another controller.
	factOtherDaemon
)

// optional reports whether one node may have the fact by accident, so that its twins must agree that it is there at all.
func (f fact) optional() bool { return f.kind >= factResource }

// factValue has the fields that its fact's kind needs.
type factValue struct {
	// text is a label's value. In a lesson, a DaemonSet has the ID of its template here.
	text   string
	amount int64
	size   podSize
}

func (v factValue) compare(other factValue) int {
	return cmp.Or(cmp.Compare(v.amount, other.amount), v.size.compare(other.size), cmp.Compare(v.text, other.text))
}

// podSize is the requests that can differ between one daemon's pods.
type podSize struct{ milliCPU, memory, storage int64 }

func sizeOf(requests catalog.Resources) podSize {
	return podSize{requests.MilliCPU, requests.Memory, requests.Storage}
}

func (s podSize) requests() catalog.Resources {
	return catalog.Resources{MilliCPU: s.milliCPU, Memory: s.memory, Storage: s.storage}
}

func (s podSize) compare(other podSize) int {
	return cmp.Or(cmp.Compare(s.milliCPU, other.milliCPU), cmp.Compare(s.memory, other.memory), cmp.Compare(s.storage, other.storage))
}

// A reading is a fact with its value.
type reading struct {
	fact
	value factValue
}

// cohortKey is what twins have in common. Only the type is known of a node that is not ours.
type cohortKey struct{ source, instanceType, image, fingerprint string }

// observation is what one Node shows.
type observation struct {
	key      cohortKey
	settled  bool
	readings []reading
}

// observe brings a host's part in the tallies up to date. A node that is being drained loses its daemons and
// devices, so it has no part.
func (s *Cache) observe(entry *nodeEntry, now time.Time) {
	delete(s.learning.settling, entry)
	if entry.object == nil {
		s.learning.record(entry, observation{})
		return
	}
	node := s.identify(entry)
	if phaseOf(node, s.assume.nodesReady) == cluster.Leaving {
		s.learning.record(entry, observation{})
		return
	}
	settles := entry.object.CreationTimestamp.Add(settleTime)
	next := observation{key: cohortKey{instanceType: offeringKeyFromLabels(entry.object.Labels).instanceType}}
	next.addAmount(factMemory, "", catalog.ValueOf(corev1.ResourceMemory, entry.object.Status.Capacity[corev1.ResourceMemory]))
	if machine := node.Machine; machine != nil {
		next.key = cohortKey{
			source: node.Source, instanceType: cmp.Or(machine.Status.InstanceType, next.key.instanceType),
			image: machine.Status.ImageID, fingerprint: fingerprint.Sizing(machine.Spec.Fingerprint),
		}
		next.settled = !now.Before(settles) && isReady(entry.object, s.assume.nodesReady)
		next.addResources(node)
		next.addVolumeLimits(entry.csi)
		next.addLabels(node)
		if now.Before(settles) {
			s.learning.settling[entry] = settles
		}
	}
	for _, pod := range entry.pods.list() {
		next.addDaemon(pod)
	}
	for pod := range s.learning.pendingDaemons[entry.object.Name] {
		next.addDaemon(pod)
	}
	// Of a daemon's two pods in a rollout, the larger counts.
	slices.SortFunc(next.readings, func(a, b reading) int {
		return cmp.Or(a.compare(b.fact), b.value.compare(a.value))
	})
	next.readings = slices.CompactFunc(next.readings, func(a, b reading) bool { return a.fact == b.fact })
	s.learning.record(entry, next)
}

func (o *observation) add(kind factKind, name string, value factValue) {
	o.readings = append(o.readings, reading{fact{kind, name}, value})
}

func (o *observation) addAmount(kind factKind, name corev1.ResourceName, amount int64) {
	if amount > 0 {
		o.add(kind, string(name), factValue{amount: amount})
	}
}

var standardResources = []corev1.ResourceName{
	corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods,
}

func (o *observation) addResources(node *cluster.Node) {
	status := &node.Object.Status
	for _, name := range standardResources {
		// A disk that the plan sized says nothing of the next one.
		if name != corev1.ResourceEphemeralStorage || diskGiBOf(node) == 0 {
			o.addAmount(factAllocatable, name, catalog.ValueOf(name, status.Allocatable[name]))
		}
	}
	// The larger of the two counts, since an unhealthy device stays in the capacity.
	for _, list := range []corev1.ResourceList{status.Capacity, status.Allocatable} {
		for name, quantity := range list {
			switch amount := catalog.ValueOf(name, quantity); {
			case catalog.IsHugePages(name):
				o.addAmount(factResource, name, amount)
			case strings.Contains(string(name), "/"):
				o.add(factResource, string(name), factValue{amount: amount})
			}
		}
	}
}

// isUnknown is true of a device that is listed with an amount of 0, as it is while its plugin is down.
func (r reading) isUnknown() bool { return r.kind == factResource && r.value.amount == 0 }

func (o *observation) addVolumeLimits(csi *storagev1.CSINode) {
	if csi == nil {
		return
	}
	for _, driver := range csi.Spec.Drivers {
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			o.add(factVolumeLimit, driver.Name, factValue{amount: int64(*driver.Allocatable.Count)})
		}
	}
}

// addLabels leaves out the labels that we give a node, and those that tell which instance it is or where.
func (o *observation) addLabels(node *cluster.Node) {
	set, machine := node.Object.Labels, node.Machine
	shortName, _, _ := strings.Cut(node.Name, ".")
	own := [...]string{
		node.Name, shortName, set[corev1.LabelHostname], machine.Status.InstanceID,
		machine.Status.Zone, set[v1alpha1.LabelZoneID], string(machine.Status.CapacityType),
	}
	for key, value := range set {
		if isKnownLabel(key) {
			continue
		}
		_, given := machine.Spec.Labels[key]
		if !given && (value == "" || !slices.Contains(own[:], value)) {
			o.add(factLabel, key, factValue{text: value})
		}
	}
}

// knownLabels are the prefixes of the labels that follow from the offering, or that say what state a node is in.
var knownLabels = []string{
	instanceLabelPrefix, "karpenter.sh/", v1alpha1.Group + "/", "topology.", "beta.kubernetes.io/", "failure-domain.beta.kubernetes.io/",
	corev1.LabelHostname, corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelInstanceTypeStable,
	corev1.LabelNodeExcludeBalancers, eksCapacityType,
}

func isKnownLabel(key string) bool {
	return slices.ContainsFunc(knownLabels, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

func (o *observation) addDaemon(pod *cluster.Pod) {
	switch {
	case !pod.BelongsToNode() || pod.Terminating():
	case pod.Owner.Kind == cluster.KindDaemonSet && !pod.CustomOwner:
		o.add(factDaemonSet, daemonNameOf(pod), factValue{size: sizeOf(pod.Shape.Requests)})
	case o.key.source != "":
		o.add(factOtherDaemon, daemonNameOf(pod), factValue{size: sizeOf(pod.Shape.Requests)})
	}
}

// daemonNameOf is the same for a daemon's pods on all nodes.
func daemonNameOf(pod *cluster.Pod) string {
	name := pod.Owner.Name
	if pod.Owner.Kind == cluster.KindNode || pod.Owner.Kind == "" {
		name = pod.Name
	}
	return daemonName(pod.Namespace, pod.Owner.Kind, strings.TrimSuffix(name, "-"+cmp.Or(pod.NodeName, pod.TargetNode)))
}

func daemonName(namespace, kind, name string) string { return namespace + "/" + kind + "/" + name }

// trackPendingDaemon follows the daemons' pods that wait for a node, since one that does not fit shows its size too.
func (s *Cache) trackPendingDaemon(old, next *cluster.Pod) {
	note := func(pod *cluster.Pod, edit func(string, *cluster.Pod)) {
		if pod == nil || pod.NodeName != "" || pod.TargetNode == "" {
			return
		}
		edit(pod.TargetNode, pod)
		if entry := s.nodes.byNodeName[pod.TargetNode]; entry != nil {
			s.nodes.dirty.Insert(entry)
		}
	}
	note(old, s.learning.pendingDaemons.remove)
	note(next, s.learning.pendingDaemons.add)
}
