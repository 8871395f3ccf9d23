package state

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/devices"
)

// This file says which devices nodes have, and predicts those of nodes that have not published any yet.

// devicePredictions gives equal predictions one pointer, so that they share the allocator's answers.
type devicePredictions struct {
	byHardware map[devices.Hardware]*devices.Set
	byDigest   map[[sha256.Size]byte]*devices.Set
}

// maxDevicePredictions is how many are remembered before all are forgotten.
const maxDevicePredictions = 1 << 13

func (p *devicePredictions) of(hardware devices.Hardware, rules []*resourcev1.DeviceTaintRule) *devices.Set {
	if set, known := p.byHardware[hardware]; known {
		return set
	}
	if p.byHardware == nil || len(p.byHardware) >= maxDevicePredictions {
		*p = devicePredictions{map[devices.Hardware]*devices.Set{}, map[[sha256.Size]byte]*devices.Set{}}
	}
	set := devices.Predict(hardware).TaintedBy(rules)
	digest := set.Digest()
	set = cmp.Or(p.byDigest[digest], set)
	p.byHardware[hardware], p.byDigest[digest] = set, set
	return set
}

// DeviceDriverOf returns the driver that a DaemonSet runs, if it is one whose devices follow from the catalog, or "".
func DeviceDriverOf(set *appsv1.DaemonSet) string {
	return cmp.Or(devices.DriverNamedBy(set.Name), devices.DriverNamedBy(driverImage(&set.Spec.Template.Spec)))
}

// driverImage returns the image by which a driver can be recognised, or "".
func driverImage(spec *corev1.PodSpec) string {
	container, _ := lo.Find(spec.Containers, func(c corev1.Container) bool { return devices.DriverNamedBy(c.Image) != "" })
	return container.Image
}

// predictDevices returns the devices of a node that has the given Source, Type, Labels, Taints and Allocatable.
func (s *Cache) predictDevices(node cluster.Node) *devices.Set {
	if len(s.resourceClaims.classes) == 0 || node.Type.Windows {
		return nil
	}
	own := s.devices.samples[sampleKey{node.Source, node.Type.Name}]
	hardware := devices.Hardware{
		Type: node.Type, EFAs: int(node.Allocatable.Get(catalog.ResourceEFA)),
		Sample: cmp.Or(own.set, s.devices.samples[sampleKey{instanceType: node.Type.Name}].set),
	}
	if hardware.Sample == nil && hardware.EFAs == 0 && !node.Type.Accelerated() {
		return nil
	}
	if node.Type.GPUManufacturer == "nvidia" {
		node.Labels = s.withGPULabels(&node)
	}
	for i, driver := range devices.PredictedDrivers {
		hardware.Runs[i] = (own.running && slices.Contains(own.set.Drivers(), driver)) || s.willRun(driver, &node)
	}
	return s.predictions.of(hardware, s.devices.sortedRules)
}

// willRun reports whether a driver will run on a node. Its DaemonSets decide that. If none is known, its slices on other nodes do.
func (s *Cache) willRun(driver string, node *cluster.Node) bool {
	daemons := lo.Filter(s.daemons.entries, func(entry daemonEntry, _ int) bool { return entry.DeviceDriver == driver })
	if len(daemons) == 0 {
		return slices.Contains(s.devices.drivers, driver) || slices.Contains(s.options.DeviceDrivers, driver)
	}
	return slices.ContainsFunc(daemons, func(entry daemonEntry) bool { return entry.matches(node) })
}

// refreshOfferedDevices gives offerings their devices only while some pod could use one, since predicting them takes time.
func (s *Cache) refreshOfferedDevices() {
	hasHeadroom := func(_ string, src *sourceEntry) bool { return src.provisioner.Spec.HasHeadroom() } // Its amounts may name devices.
	wanted := len(s.resourceClaims.classes) > 0 && (s.shapes.withDevices > 0 || len(lo.PickBy(s.sources, hasHeadroom)) > 0)
	if wanted != s.offersDevices {
		s.offersDevices = wanted
		s.stale |= staleOfferings | stalePredictions
	}
}

// addDevices completes a type's capacity. A custom label counts for a driver's DaemonSet only if it has a single value.
func (b *offeringBuilder) addDevices(sized *cluster.TypeCapacity) {
	if !b.state.offersDevices {
		return
	}
	node := cluster.Node{
		Source: b.source.provisioner.Name, Type: sized.Type, Labels: labels.Merge(sized.Labels, b.set.Labels),
		Taints: b.set.Taints, Allocatable: sized.Allocatable,
	}
	for _, label := range b.set.CustomLabels {
		if len(label.Values) == 1 {
			node.Labels[label.Key] = label.Values[0]
		}
	}
	b.state.setDevices(&node, b.state.predictDevices(node))
	sized.Devices, sized.DeviceResources, sized.Allocatable = node.Devices, node.DeviceResources, node.Allocatable
}

// readDevices gives a Node the devices that it has published. In files that have no slices, it has those of its type.
func (s *Cache) readDevices(node *cluster.Node) {
	if !s.options.AssumeSlices {
		node.Published = s.devices.published(node.Name)
		s.setDevices(node, node.Published)
		return
	}
	if t := s.typeOn(node, offeringKeyOf(node).InstanceType); t != nil {
		s.predictNodeDevices(node, t)
		node.Published = node.Devices
	}
}

// predictNodeDevices adds the devices of the drivers that a node has yet to hear from.
func (s *Cache) predictNodeDevices(node *cluster.Node, t *catalog.InstanceType) {
	expected := cluster.Node{Source: node.Source, Type: t, Labels: node.Labels, Taints: node.Taints, Allocatable: node.Allocatable}
	s.setDevices(node, node.Published.CompletedBy(s.predictDevices(expected)))
}

// setDevices also adds the extended resources that classes serve with the devices. As in kube-scheduler, a device plugin comes first.
func (s *Cache) setDevices(node *cluster.Node, set *devices.Set) {
	node.Devices, node.DeviceResources = set, nil
	if set == nil {
		return
	}
	for _, amount := range s.resourceClaims.deviceClasses().Resources(set) {
		if reported := lo.FromPtr(node.Object).Status.Allocatable[amount.Name]; reported.IsZero() {
			node.DeviceResources = append(node.DeviceResources, amount.Name)
			node.Allocatable = node.Allocatable.With(amount.Name, amount.Value)
		}
	}
}
