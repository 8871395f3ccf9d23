package aws

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

const (
	// defaultTemplateLimit bounds the calls that a fleet's first launch makes. The most expensive candidates are left
	// out.
	defaultTemplateLimit = 8
	// maxTemplates is EC2's limit, which applies when minValues promises every candidate.
	maxTemplates = 50
)

// templateGroup holds the overrides that can share a launch template. An override is one instance type in one subnet.
type templateGroup struct {
	image v1alpha1.AMI
	// example is any of its types: they all get the same user data.
	example   *catalog.InstanceType
	overrides []v1alpha1.FleetOverride
}

// templateKey holds everything that makes one type's launch template differ from another's.
type templateKey struct {
	image   string
	maxPods int
	// kube and system are the reservations, which an expression can make differ in any way.
	kube, system reservation
	localDisks   bool
	// interfaces and efas together tell apart the results of catalog.InterfacesOf.
	interfaces, efas int
}

type reservation struct{ milliCPU, memory int64 }

// groupOverrides returns the types and subnets that the request may launch, in the order of its candidates, grouped by
// launch template.
func (p *Provider) groupOverrides(wanted cloud.LaunchRequest) []*templateGroup {
	status := wanted.Provisioner.Status
	setup := catalog.Setup{Kubelet: wanted.Spec.Kubelet, Provider: wanted.Provisioner.Spec.Provider, IPv6: status.IPv6}
	setup.EFA = wanted.Spec.EFA
	subnets := p.chooseSubnets(wanted, setup)
	limit := defaultTemplateLimit
	if slices.ContainsFunc(wanted.Provisioner.Spec.Requirements, func(r v1alpha1.Requirement) bool { return r.MinValues > 1 }) {
		limit = maxTemplates
	}

	var groups []*templateGroup
	byKey := map[templateKey]*templateGroup{}
	taken := map[[2]string]bool{}
	for _, candidate := range wanted.Spec.Candidates {
		t := wanted.Catalog.Type(candidate.InstanceType)
		if t == nil || overQuota(wanted, t) {
			continue
		}
		image, suited := catalog.ImageFor(t, status.AMIs)
		key := keyOf(t, image, setup)
		if !suited || (byKey[key] == nil && len(groups) == limit) {
			continue
		}
		for _, zone := range candidate.Zones {
			override := v1alpha1.FleetOverride{InstanceType: t.Name, Zone: zone, SubnetID: subnets[zone], Priority: int32(len(taken))}
			if override.SubnetID == "" || taken[[2]string{t.Name, zone}] || inShortage(wanted, t, override) {
				continue
			}
			taken[[2]string{t.Name, zone}] = true
			if byKey[key] == nil {
				byKey[key] = &templateGroup{image: image, example: t}
				groups = append(groups, byKey[key])
			}
			byKey[key].overrides = append(byKey[key].overrides, override)
		}
	}
	return groups
}

// prioritizeByRisk orders a spot request's overrides by their price with its risk premium, if the lowest price is then not the
// first, and reports whether it did. Otherwise EC2 is left to weigh price and capacity, for which it takes no priorities.
func prioritizeByRisk(wanted cloud.LaunchRequest, groups []*templateGroup) bool {
	type ranked struct {
		override    *v1alpha1.FleetOverride
		price, cost float64
	}
	var all []ranked
	for _, group := range groups {
		for i, override := range group.overrides {
			t := wanted.Catalog.TypeOn(override.InstanceType, wanted.Spec.Labels)
			price := cmp.Or(t.Spot[override.Zone], t.OnDemand)
			all = append(all, ranked{&group.overrides[i], price, price * (1 + wanted.SpotRisk.Premium(t, override.Zone, v1alpha1.Spot))})
		}
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(a.cost, b.cost) })
	if !slices.ContainsFunc(all, func(r ranked) bool { return r.price <= all[0].price && r.cost > all[0].cost }) {
		return false
	}
	for priority, r := range all {
		r.override.Priority = int32(priority)
	}
	return true
}

func keyOf(t *catalog.InstanceType, image v1alpha1.AMI, setup catalog.Setup) templateKey {
	interfaces, efas := len(catalog.InterfacesOf(t, setup)), catalog.EFAsOf(t, setup)
	if catalog.FamilyOf(setup.Provider.AMIFamily).UserData == catalog.VerbatimUserData {
		return templateKey{image: image.ID, interfaces: interfaces, efas: efas}
	}
	kubelet := catalog.KubeletFor(t, setup)
	kube, system := catalog.ResourcesOf(kubelet.KubeReserved), catalog.ResourcesOf(kubelet.SystemReserved)
	return templateKey{
		image: image.ID, maxPods: int(*kubelet.MaxPods), localDisks: joinsLocalDisks(setup.Provider, t), interfaces: interfaces, efas: efas,
		kube: reservation{kube.MilliCPU, kube.Memory}, system: reservation{system.MilliCPU, system.Memory},
	}
}

// chooseSubnets picks one subnet in each zone, among those that no shortage or zonal shift covers.
func (p *Provider) chooseSubnets(wanted cloud.LaunchRequest, setup catalog.Setup) map[string]string {
	usable := lo.Reject(wanted.Provisioner.Status.Subnets, func(subnet v1alpha1.Subnet, _ int) bool {
		return wanted.ZonalShifts.Of(subnet.Zone, subnet.ZoneID) != nil ||
			inShortage(wanted, nil, v1alpha1.FleetOverride{Zone: subnet.Zone, SubnetID: subnet.ID})
	})
	perNode := 1
	if planned := wanted.Catalog.Type(lo.FirstOrEmpty(wanted.Spec.Candidates).InstanceType); planned != nil && !setup.IPv6 {
		perNode = catalog.MaxPods(planned, setup)
	}
	return p.addresses.choose(p.clock.Now(), preferSubnet(wanted.Spec.Subnet, usable), wanted.BatchID, wanted.Size, perNode)
}

// inShortage reports whether a shortage covers the override. Without a type, it must cover every type.
func inShortage(wanted cloud.LaunchRequest, t *catalog.InstanceType, override v1alpha1.FleetOverride) bool {
	launch := cluster.Scope{
		CapacityType: wanted.Spec.CapacityType, Zone: override.Zone, Subnet: override.SubnetID,
		Reservation: wanted.Spec.CapacityReservation, Provisioner: wanted.Provisioner.Name, Tenancy: v1alpha1.TenancyOf(wanted.Spec.Labels),
	}
	if t != nil {
		launch.InstanceType = t.Name
	}
	return slices.ContainsFunc(wanted.Shortages, func(shortage cluster.Shortage) bool { return shortage.Scope.Covers(launch) })
}

// overQuota reports whether EC2 is known to refuse even one instance of a type.
func overQuota(wanted cloud.LaunchRequest, t *catalog.InstanceType) bool {
	return slices.ContainsFunc(wanted.Quotas, func(quota cluster.Quota) bool {
		return !quota.RetryDue && quota.Covers(wanted.Spec.CapacityType, t) && quota.Launched+t.VCPU > quota.Limit
	})
}
