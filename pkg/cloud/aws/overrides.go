package aws

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

const (
	// usualTemplates bounds the calls that a fleet's first launch makes. The dearest candidates lose out.
	usualTemplates = 8
	// mostTemplates is EC2's limit, which applies when minValues promises every candidate.
	mostTemplates = 50
)

// poolGroup holds the pools that can share a launch template.
type poolGroup struct {
	image v1alpha1.AMI
	// example is any of its types: they all get the same user data.
	example *catalog.InstanceType
	pools   []v1alpha1.FleetOverride
}

// groupKey is all that makes one type's template differ from another's.
type groupKey struct {
	image            string
	maxPods          int
	reservedMilliCPU int64
}

// groupPools lists what the order may launch, in the order of its candidates, with one subnet per pool.
func (p *Provider) groupPools(order cloud.Order) []*poolGroup {
	status := order.Provisioner.Status
	setup := catalog.Setup{Kubelet: order.Spec.Kubelet, Provider: order.Provisioner.Spec.Provider, IPv6: status.IPv6}
	subnets := p.chooseSubnets(order, setup)
	limit := lo.Ternary(slices.ContainsFunc(order.Provisioner.Spec.Requirements,
		func(r v1alpha1.Requirement) bool { return r.MinValues > 1 }), mostTemplates, usualTemplates)

	var groups []*poolGroup
	byKey := map[groupKey]*poolGroup{}
	taken := map[[2]string]bool{}
	for _, candidate := range order.Spec.Candidates {
		t := order.Catalog.Type(candidate.InstanceType)
		if t == nil || overQuota(order, t) {
			continue
		}
		image, suited := catalog.ImageFor(t, status.AMIs)
		key := keyOf(t, image, setup)
		if !suited || (byKey[key] == nil && len(groups) == limit) {
			continue
		}
		for _, zone := range candidate.Zones {
			pool := v1alpha1.FleetOverride{InstanceType: t.Name, Zone: zone, SubnetID: subnets[zone], Priority: int32(len(taken))}
			if pool.SubnetID == "" || taken[[2]string{t.Name, zone}] || short(order, t, pool) {
				continue
			}
			taken[[2]string{t.Name, zone}] = true
			if byKey[key] == nil {
				byKey[key] = &poolGroup{image: image, example: t}
				groups = append(groups, byKey[key])
			}
			byKey[key].pools = append(byKey[key].pools, pool)
		}
	}
	return groups
}

func keyOf(t *catalog.InstanceType, image v1alpha1.AMI, setup catalog.Setup) groupKey {
	if setup.Provider.AMIFamily == v1alpha1.Custom {
		return groupKey{image: image.ID}
	}
	reserved := catalog.KubeReserved(t, setup)
	return groupKey{image.ID, catalog.MaxPods(t, setup), reserved.Cpu().MilliValue()}
}

// chooseSubnets returns a subnet for each zone that has one that is not short.
func (p *Provider) chooseSubnets(order cloud.Order, setup catalog.Setup) map[string]string {
	usable := lo.Reject(order.Provisioner.Status.Subnets, func(subnet v1alpha1.Subnet, _ int) bool {
		return short(order, nil, v1alpha1.FleetOverride{Zone: subnet.Zone, SubnetID: subnet.ID})
	})
	perNode := 1
	if planned := order.Catalog.Type(lo.FirstOrEmpty(order.Spec.Candidates).InstanceType); planned != nil && !setup.IPv6 {
		perNode = catalog.MaxPods(planned, setup)
	}
	return p.addresses.choose(p.clock.Now(), keepingTo(order.Spec.Subnet, usable), order.BatchID, order.Size, perNode)
}

// short reports whether a shortage covers the pool. Without a type, it must cover every type.
func short(order cloud.Order, t *catalog.InstanceType, pool v1alpha1.FleetOverride) bool {
	launch := cluster.Scope{
		CapacityType: order.Spec.CapacityType, Zone: pool.Zone, Subnet: pool.SubnetID,
		Reservation: order.Spec.CapacityReservation, Provisioner: order.Provisioner.Name,
	}
	if t != nil {
		launch.InstanceType = t.Name
	}
	return slices.ContainsFunc(order.Shortages, func(shortage cluster.Shortage) bool { return shortage.Scope.Covers(launch) })
}

// overQuota reports whether EC2 is known to refuse even one instance of a type.
func overQuota(order cloud.Order, t *catalog.InstanceType) bool {
	return slices.ContainsFunc(order.Quotas, func(quota cluster.Quota) bool {
		return !quota.RetryDue && quota.Covers(order.Spec.CapacityType, t) && quota.Launched+t.VCPU > quota.Limit
	})
}
