package aws

import (
	"maps"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
)

// claimLifetime is how long a node takes to boot and take its addresses, and EC2's count to show it.
const claimLifetime = 3 * time.Minute

// addressBook estimates the subnets' free addresses. Its zero value is empty.
type addressBook struct {
	mu sync.Mutex
	// reported is what EC2 last said, by subnet.
	reported map[string]int
	// podSubnets are those in which the VPC CNI finds further addresses.
	podSubnets []types.Subnet
	// claims holds the launches that EC2's figures do not show yet, by batch.
	claims map[string]claim
}

type claim struct {
	// nodes is by subnet. Until the outcome is known, the whole batch counts in each one that it may use.
	nodes   map[string]int
	perNode int
	expires time.Time
}

func (b *addressBook) observe(subnet string, free int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.reported == nil {
		b.reported = map[string]int{}
	}
	b.reported[subnet] = free
}

func (b *addressBook) observePodSubnets(subnets []types.Subnet) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.podSubnets = subnets
}

// furtherFor counts the addresses that a node's pods can get outside its own subnet.
func (b *addressBook) furtherFor(own v1alpha1.Subnet) int {
	further := 0
	for _, subnet := range b.podSubnets {
		if lo.FromPtr(subnet.AvailabilityZone) == own.Zone && lo.FromPtr(subnet.SubnetId) != own.ID {
			further += int(lo.FromPtr(subnet.AvailableIpAddressCount))
		}
	}
	return further
}

// FreeAddresses returns the IPv4 addresses that are free for the nodes of each subnet, by id, as Resolve last found them.
func (p *Provider) FreeAddresses(subnets []v1alpha1.Subnet) map[string]int {
	p.addresses.mu.Lock()
	defer p.addresses.mu.Unlock()
	free := map[string]int{}
	for _, subnet := range subnets {
		if count, known := p.addresses.reported[subnet.ID]; known {
			if count > 0 { // The node's own address must come from its subnet.
				count += p.addresses.furtherFor(subnet)
			}
			free[subnet.ID] = count
		}
	}
	return free
}

// keepingTo leaves out the other subnets in the zone of the planned one, if that is among them.
func keepingTo(planned string, subnets []v1alpha1.Subnet) []v1alpha1.Subnet {
	own, found := lo.Find(subnets, func(subnet v1alpha1.Subnet) bool { return subnet.ID == planned })
	return lo.Reject(subnets, func(subnet v1alpha1.Subnet, _ int) bool {
		return found && subnet.Zone == own.Zone && subnet.ID != own.ID
	})
}

// choose picks the subnet with the most room in each zone, and claims room there for a batch.
func (b *addressBook) choose(now time.Time, subnets []v1alpha1.Subnet, batch string, nodes, perNode int) map[string]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.claims, func(_ string, c claim) bool { return now.After(c.expires) })
	byZone := map[string]string{}
	for _, subnet := range subnets {
		if best, chosen := byZone[subnet.Zone]; !chosen || b.free(subnet.ID) > b.free(best) {
			byZone[subnet.Zone] = subnet.ID
		}
	}
	claimed := claim{nodes: map[string]int{}, perNode: perNode, expires: now.Add(claimLifetime)}
	for _, subnet := range byZone {
		claimed.nodes[subnet] = nodes
	}
	if b.claims == nil {
		b.claims = map[string]claim{}
	}
	b.claims[batch] = claimed
	return byZone
}

func (b *addressBook) free(subnet string) int {
	free := b.reported[subnet]
	for _, c := range b.claims {
		free -= c.nodes[subnet] * c.perNode
	}
	return free
}

// settle narrows a batch's claim to where its instances went.
func (b *addressBook) settle(batch string, instances []cloud.Instance) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if claimed, found := b.claims[batch]; found {
		clear(claimed.nodes)
		for _, instance := range instances {
			claimed.nodes[instance.SubnetID]++
		}
	}
}
