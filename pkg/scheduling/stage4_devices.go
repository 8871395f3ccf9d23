package scheduling

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// The packer only counts devices, so different claims may turn out to want the same ones. Here the allocator gives each packed node's
// pods their devices, in the order in which a later plan will.

// trimToDevices puts back the pods that get no devices, and drops the candidates that would not serve the rest alike.
func (n *newNode) trimToDevices(p *problem) {
	if !slices.ContainsFunc(n.queues, func(q *podQueue) bool { return q.group.devices != nil }) {
		return
	}
	machine := n.machine
	offeringOf := func(c v1alpha1.Candidate) *cluster.Offering {
		own := machine.Offering
		return cmp.Or(machine.Source.Find(c.InstanceType, lo.FirstOrEmpty(c.Zones), own.CapacityType, own.Type.Tenancy()), own)
	}
	// Under minValues no candidate can be spared.
	required := machine.Candidates[:1]
	if len(machine.Source.MinValues) > 0 {
		required = machine.Candidates
	}
	for _, candidate := range required {
		for i, _ := n.allocate(p, offeringOf(candidate)); i >= 0; i, _ = n.allocate(p, offeringOf(candidate)) {
			n.putBackLeastImportant([]int{i}).lacksDevices = true
		}
	}
	_, planned := n.allocate(p, machine.Offering)
	machine.Candidates = lo.Filter(machine.Candidates, func(c v1alpha1.Candidate, at int) bool {
		if at < len(required) || offeringOf(c).Devices == machine.Offering.Devices {
			return true
		}
		refused, drivers := n.allocate(p, offeringOf(c))
		return refused < 0 && slices.Equal(drivers, planned)
	})
}

// allocate returns the index of the first pod that gets no devices on an offering, or else -1 and the drivers of those that they get.
func (n *newNode) allocate(p *problem, offering *cluster.Offering) (refused int, drivers []string) {
	order := lo.Filter(lo.Range(len(n.queues)), func(i, _ int) bool { return n.queues[i].group.devices != nil })
	slices.SortStableFunc(order, func(a, b int) int { return n.queues[a].group.devices.order - n.queues[b].group.devices.order })
	room := p.snapshot.ResourceClaims.NewRoom(offering.TypeCapacity, n.machine.Daemons)
	for _, i := range order {
		var refusal *cluster.DeviceRefusal
		if room, refusal = room.Take(p.state.DeviceNeeds(n.machine.Pods[i])); refusal != nil {
			return i, nil
		}
		for _, result := range room.Taken {
			drivers = append(drivers, result.Driver)
		}
	}
	slices.Sort(drivers)
	return -1, slices.Compact(drivers)
}

// DeviceDrivers returns the drivers whose devices the machine's pods and spare room are to get, sorted.
func (m *Machine) DeviceDrivers() []string {
	if m.claims == nil {
		return nil
	}
	return m.claims.Drivers(m.claims.NewRoom(m.Offering.TypeCapacity, m.Daemons), slices.Concat(m.Pods, m.Spare)...)
}
