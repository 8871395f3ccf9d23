package state

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/samber/lo"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
	"github.com/fleetwright/fleetwright/pkg/devices"
)

// sliceTable holds the ResourceSlices that are local to a node, and what they show of each instance type.
type sliceTable struct {
	objects collections.Store[*resourcev1.ResourceSlice]
	// byNode holds the slices' names, and sets caches what they come to.
	byNode collections.Index[string, string]
	sets   map[string]*devices.Set
	// taintRules holds the DeviceTaintRules, and sortedRules has them by name.
	taintRules  collections.Store[*resourcev1.DeviceTaintRule]
	sortedRules []*resourcev1.DeviceTaintRule

	// observed holds the nodes that new ones can be expected to resemble. changed is set until samples follows from it.
	observed map[*nodeEntry]deviceSample
	changed  bool
	// samples keeps an entry after its node has gone, so that a type can be launched again from none.
	samples map[sampleKey]deviceSample
	// drivers are those of all samples.
	drivers []string
}

// sampleKey has no source for the best sample of a type from any.
type sampleKey struct{ source, instanceType string }

type deviceSample struct {
	sampleKey
	set     *devices.Set
	node    string
	created time.Time
	// running is false once its node has gone.
	running bool
}

func (s *Cache) applySlice(slice *resourcev1.ResourceSlice, gone bool) (change Change) {
	t := &s.devices
	gone = gone || lo.FromPtr(slice.Spec.NodeName) == ""
	old := t.objects.Apply(slice, gone)
	if !gone && old != nil && old != slice && reflect.DeepEqual(old.Spec, slice.Spec) {
		return 0
	}
	edit := func(slice *resourcev1.ResourceSlice, index func(node, name string)) {
		node := *slice.Spec.NodeName
		index(node, slice.Name)
		delete(t.sets, node)
		if entry := s.nodes.byNodeName[node]; entry != nil {
			s.nodes.dirty.Insert(entry)
		}
		change = Nodes
	}
	if old != nil {
		edit(old, t.byNode.Remove)
	}
	if !gone {
		edit(slice, t.byNode.Add)
	}
	return change
}

func (s *Cache) applyDeviceTaintRule(rule *resourcev1.DeviceTaintRule, gone bool) Change {
	t := &s.devices
	if old := t.taintRules.Apply(rule, gone); !gone && old != nil && old != rule && reflect.DeepEqual(old.Spec, rule.Spec) {
		return 0
	}
	t.sortedRules = t.taintRules.Sorted()
	clear(t.sets)
	s.predictions = devicePredictions{}
	s.stale |= staleOfferings | staleAllNodes
	return PendingPods | NodeSources | Nodes
}

// published returns the devices of a Node's complete pools, or nil.
func (t *sliceTable) published(node string) *devices.Set {
	set, known := t.sets[node]
	if !known && len(t.byNode[node]) > 0 {
		set = devices.NewSet(node, lo.Map(t.byNode[node].UnsortedList(), func(name string, _ int) *resourcev1.ResourceSlice {
			return t.objects.Named(name)
		})).TaintedBy(t.sortedRules)
		t.sets[node] = set
	}
	return set
}

// observeDevices replaces the sample of one node. One that is leaving may have lost some of its drivers.
func (s *Cache) observeDevices(entry *nodeEntry) {
	t := &s.devices
	var next deviceSample
	if object := entry.object; object != nil && t.published(object.Name) != nil {
		node, set := s.identify(entry), t.published(object.Name)
		if hasItsDrivers(node, set) && s.phaseOf(node) != cluster.Leaving {
			node.Labels = object.Labels
			key := sampleKey{node.Source, offeringKeyOf(node).InstanceType}
			next = deviceSample{key, set, object.Name, object.CreationTimestamp.Time, true}
		}
	}
	if next == t.observed[entry] {
		return
	}
	t.observed[entry], t.changed = next, true
	if !next.running {
		delete(t.observed, entry)
	}
}

// hasItsDrivers is true for a new node as soon as the drivers that it was launched for have published. If their devices are not what was
// predicted, the very next plan must know that, or it would launch the same type again.
func hasItsDrivers(node *cluster.Node, published *devices.Set) bool {
	if !isStarting(node) {
		return true
	}
	wanted := node.Machine.Spec.DeviceDrivers
	return len(wanted) > 0 && lo.Every(published.Drivers(), wanted)
}

// refreshDeviceSamples picks for each type the node with the most devices, and among those the newest.
func (s *Cache) refreshDeviceSamples() {
	t := &s.devices
	if !t.changed {
		return
	}
	samples := lo.MapValues(t.samples, func(sample deviceSample, _ sampleKey) deviceSample {
		sample.running = false
		return sample
	})
	for _, sample := range slices.SortedFunc(maps.Values(t.observed), func(a, b deviceSample) int {
		return cmp.Or(a.set.Len()-b.set.Len(), a.created.Compare(b.created), cmp.Compare(a.node, b.node))
	}) {
		samples[sample.sampleKey], samples[sampleKey{instanceType: sample.instanceType}] = sample, sample
	}
	if !maps.Equal(samples, t.samples) {
		s.stale |= staleOfferings | stalePredictions
	}
	t.samples, t.changed = samples, false
	t.drivers = lo.Uniq(lo.FlatMap(lo.Values(samples), func(sample deviceSample, _ int) []string { return sample.set.Drivers() }))
}
