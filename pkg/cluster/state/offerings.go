package state

import (
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/learning"
)

// offeringBuilder filters the catalog down to what one Provisioner can launch. To explain an empty result, it remembers
// the test that stopped the type that got furthest.
type offeringBuilder struct {
	state   *Cache
	source  *sourceEntry
	rules   rules
	set     *cluster.OfferingSet
	subnets map[string][]v1alpha1.Subnet
	// anyImage and anyZone are set when a source from a file lists no images, or no subnets.
	anyImage, anyZone bool
	// candidate holds the offering that the rules are reading, which saves an allocation for each.
	candidate cluster.Offering
	// furthest is the most tests that any type has passed, and obstacle says what stopped it.
	furthest int
	obstacle string
}

// buildOfferingSet returns a source's offerings and, if there are none, the reason.
func (s *Cache) buildOfferingSet(src *sourceEntry) (*cluster.OfferingSet, string) {
	b := offeringBuilder{
		state:    s,
		source:   src,
		rules:    rulesOf(src.provisioner, src.placementGroup(), s.catalog.Region),
		subnets:  lo.GroupBy(src.provisioner.Status.Subnets, func(subnet v1alpha1.Subnet) string { return subnet.Zone }),
		anyImage: s.options.Offline && len(src.provisioner.Status.AMIs) == 0,
		anyZone:  s.options.Offline && len(src.provisioner.Status.Subnets) == 0,
		furthest: -1,
		obstacle: "the catalog of instance types has not been loaded",
	}
	b.set = &cluster.OfferingSet{
		Labels:         b.rules.labels,
		CustomLabels:   b.rules.customLabels,
		Taints:         v1alpha1.CoreTaints(src.provisioner.Spec.Taints),
		MinValues:      b.rules.minValues,
		Disks:          src.disks(),
		PlacementGroup: src.placementGroup(),
	}
	b.offerComputeType()
	if b.rules.conflict != "" {
		return b.set, b.rules.conflict
	}
	s.offerings = s.offerings[:0]
	windows := catalog.IsWindows(src.provisioner.Spec.Provider)
	for _, listed := range s.catalog.Types {
		for _, tenancy := range b.rules.tenancies {
			if t := s.priced(listed, tenancy, windows); b.admits(t) {
				b.addOfferings(t)
			}
		}
	}
	b.set.Offerings = append([]cluster.Offering(nil), s.offerings...)
	allowGrowth(b.set)
	switch provisioner := src.provisioner; {
	case len(b.set.Offerings) > 0:
		return b.set, ""
	case len(provisioner.Spec.Provider.CapacityReservationSelectorTerms) > 0 && len(provisioner.Status.CapacityReservations) == 0:
		return b.set, b.obstacle + ", and no capacity reservation that it selects is known to be active"
	case lo.FromPtr(b.set.PlacementGroup).Zone != "":
		return b.set, b.obstacle + ", and its cluster placement group is in " + b.set.PlacementGroup.Zone
	default:
		return b.set, b.obstacle
	}
}

// The tests that follow the requirements on the type, in their order.
const (
	stageOptIn = iota
	stageIPv6
	stageInterfaces
	stagePlacementGroup
	stageImage
	stageSettings
	stageZones
	stageOfferings
)

// stop records that a type failed at this stage.
func (b *offeringBuilder) stop(stage int, why string) {
	if b.isFurthest(stage) {
		b.furthest = len(b.rules.types) + stage
		b.obstacle = why
	}
}

// isFurthest reports whether no type has reached this stage before.
func (b *offeringBuilder) isFurthest(stage int) bool { return len(b.rules.types)+stage > b.furthest }

// stopAtRule is stop for a requirement. It builds the message only when it is needed, since most types end here.
func (b *offeringBuilder) stopAtRule(stage int, rule fmt.Stringer) {
	if !b.isFurthest(stage) {
		return
	}
	why := "no instance type meets its requirement " + rule.String()
	if len(b.rules.types)+stage > 0 {
		why += " as well as the others"
	}
	b.stop(stage, why)
}

func (b *offeringBuilder) admits(t *catalog.InstanceType) bool {
	if count := countPassed(b.rules.types, t); count < len(b.rules.types) {
		b.stopAtRule(count-len(b.rules.types), &b.rules.types[count])
		return false
	}
	status := &b.source.provisioner.Status
	_, hasImage := catalog.ImageFor(t, status.AMIs)
	switch {
	case !b.rules.optsIn(t):
		b.stop(stageOptIn, "only burstable, bare-metal and accelerator types meet its requirements, "+
			"and they must be named by category, family or type")
	case status.IPv6 && !t.Nitro():
		b.stop(stageIPv6, "no instance type that meets its requirements can run in an IPv6 cluster")
	case !t.TakesInterfaces(b.source.provisioner.Spec.Provider.NetworkInterfaces):
		b.stop(stageInterfaces, "no instance type that meets its requirements can take its provider.networkInterfaces")
	case b.set.PlacementGroup.Is(v1alpha1.PlacementCluster) && !t.Clusters():
		b.stop(stagePlacementGroup, "no instance type that meets its requirements can run in a cluster placement group")
	case !hasImage && !b.anyImage, !t.Boots(b.source.provisioner.Spec.Provider.AMIFamily):
		b.stop(stageImage, "none of its images suits an instance type that meets its requirements")
	default:
		return b.supports(t)
	}
	return false
}

func (b *offeringBuilder) supports(t *catalog.InstanceType) bool {
	err := catalog.CheckSupport(t, b.source.setup())
	if err != nil {
		b.stop(stageSettings, "no instance type that meets its requirements suits "+err.Error())
	}
	return err == nil
}

func (b *offeringBuilder) addOfferings(t *catalog.InstanceType) {
	b.stop(stageZones, "no instance type that meets its requirements is offered in the zones of its subnets")
	var sized *cluster.TypeCapacity
	add := func(offering cluster.Offering) {
		b.candidate = offering
		if !b.allows(&b.candidate) || !b.sellsWithTenancy(t, offering.CapacityType) {
			return
		}
		if sized == nil {
			sized = b.typeCapacity(t)
		}
		offering.TypeCapacity = sized
		priced := b.price(&offering)
		if priced {
			b.applyShortages(&offering)
			b.state.offerings = append(b.state.offerings, offering)
		}
	}
	for _, zone := range t.Zones {
		if len(b.subnets[zone]) == 0 && !b.anyZone {
			continue
		}
		if group := b.set.PlacementGroup; group != nil && group.Zone != "" && group.Zone != zone {
			continue
		}
		zoneID := lo.FirstOrEmpty(b.subnets[zone]).ZoneID
		for _, capacityType := range b.capacityTypes(t) {
			add(cluster.Offering{Zone: zone, ZoneID: zoneID, CapacityType: capacityType})
		}
		for _, reservation := range b.source.provisioner.Status.CapacityReservations {
			if reservation.InstanceType == t.Name && reservation.Zone == zone && reservation.Dedicated == t.Dedicated {
				add(cluster.Offering{
					Zone: zone, ZoneID: zoneID, CapacityType: v1alpha1.Reserved,
					Reservation: reservation.ID, ReservationType: reservation.Type,
				})
			}
		}
	}
}

// capacityTypes puts first the one that should win a tie in price. Spot that is priced as on-demand would really cost
// less.
func (b *offeringBuilder) capacityTypes(t *catalog.InstanceType) [2]v1alpha1.CapacityType {
	if b.borrowsSpotPrice(t) {
		return [...]v1alpha1.CapacityType{v1alpha1.Spot, v1alpha1.OnDemand}
	}
	return [...]v1alpha1.CapacityType{v1alpha1.OnDemand, v1alpha1.Spot}
}

func (b *offeringBuilder) borrowsSpotPrice(t *catalog.InstanceType) bool {
	return b.state.options.Offline && len(t.Spot) == 0
}

func (b *offeringBuilder) allows(offering *cluster.Offering) bool {
	count := countPassed(b.rules.offerings, offering)
	if count < len(b.rules.offerings) {
		b.stopAtRule(stageOfferings+count, &b.rules.offerings[count])
	}
	return count == len(b.rules.offerings)
}

// sellsWithTenancy reports whether AWS sells a type in one way with the tenancy that it has.
func (b *offeringBuilder) sellsWithTenancy(t *catalog.InstanceType, capacityType v1alpha1.CapacityType) bool {
	stage := stageOfferings + len(b.rules.offerings)
	switch {
	case !t.Dedicated:
	case !t.CanBeDedicated():
		b.stop(stage, "no instance type that meets its requirements can have dedicated tenancy")
		return false
	case capacityType == v1alpha1.Spot && !b.state.catalog.HasDedicatedSpot(t):
		b.stop(stage, "AWS sells dedicated spot instances only as bare metal and in a family's largest size, "+
			"and none of those meets its requirements")
		return false
	}
	return true
}

// price fills in the offering's price and cost, and reports whether they are known.
func (b *offeringBuilder) price(offering *cluster.Offering) bool {
	list := cluster.ListPrice(offering.Type, offering.Zone, offering.CapacityType)
	if b.borrowsSpotPrice(offering.Type) {
		list = offering.Type.OnDemand
	}
	offering.ListPrice = list
	offering.Price, offering.Cost = b.source.costs.Quote(list, offering.CapacityType, offering.Disk.GiB, func() labels.Set {
		return b.set.NodeLabels(offering)
	})
	offering.Cost += offering.Price * b.state.spot.risk.PremiumOf(offering)
	// An adjustment can supply a missing price, but a spot capacity pool without a price does not exist.
	// A reservation is paid for already, and some types that are sold only in Capacity Blocks have no list price.
	if list > 0 || offering.Reservation != "" || (offering.Price > 0 && offering.CapacityType != v1alpha1.Spot) {
		return true
	}
	b.stop(stageOfferings+len(b.rules.offerings), "no instance type that meets its requirements has a known price")
	return false
}

func (b *offeringBuilder) typeCapacity(t *catalog.InstanceType) *cluster.TypeCapacity {
	setup := b.source.setup()
	predictor := b.source.learned.Predictor
	sized := &cluster.TypeCapacity{Type: t, Labels: b.state.labelsOf(t), Disk: b.diskOf(t), Overhead: predictor.Overhead(t)}
	sized.Labels = b.source.withAutoModeLabels(sized.Labels)
	if late := predictor.Labels(t); late != nil {
		sized.Labels = labels.Merge(late, sized.Labels)
	}
	setup.DiskGiB, setup.PodENIs = sized.Disk.GiB, b.state.podENIs
	sized.Capacity = b.source.counted(t, setup)
	sized.Allocatable = predictor.Allocatable(t, setup)
	sized.VolumeLimits = predictor.VolumeLimits(t, setup)
	if !b.rules.namesTypes() {
		for _, device := range t.Accelerators().Max(sized.Allocatable).Extended {
			if learning.IsOfAccelerator(string(device.Name), t) {
				sized.OnlyForResources = append(sized.OnlyForResources, device.Name)
			}
		}
	}
	b.addDevices(sized)
	sized.OnlyByName = b.rules.leavesUnnamed(t)
	sized.OnlyIfDedicatedAsked = t.Dedicated && len(b.rules.tenancies) > 1
	sized.Oversized = t.VCPU > cluster.MaxVCPUs && len(sized.OnlyForResources) == 0 && !b.rules.anyOnType(cluster.NamesSize)
	return sized
}

// offeringLabelReaders give the labels that differ between the offerings of one type.
var offeringLabelReaders = map[string]func(*cluster.Offering) string{
	corev1.LabelTopologyZone:          func(o *cluster.Offering) string { return o.Zone },
	v1alpha1.LabelZoneID:              func(o *cluster.Offering) string { return o.ZoneID },
	v1alpha1.LabelCapacityType:        func(o *cluster.Offering) string { return string(o.CapacityType) },
	v1alpha1.LabelCapacityReservation: func(o *cluster.Offering) string { return o.Reservation },

	v1alpha1.LabelReservationType:          (*cluster.Offering).ReservationTypeLabel,
	v1alpha1.LabelReservationInterruptible: (*cluster.Offering).InterruptibleLabel,
}
